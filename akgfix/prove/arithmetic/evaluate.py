"""Work out a term for many sets of inputs at once, with how far rounding may have moved it.

Arrays have a row for each set, and a column for each point of the loops of the folds around.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import or_

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT16, FLOAT32, FLOAT64, DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, walk
from akgfix.ir.sizes import known
from akgfix.ops.base import EPSILON, normal_range
from akgfix.ops.reduction import sum_error
from akgfix.prove.arithmetic.primitives import DETERMINED, is_undefined, rounded, unrounded
from akgfix.prove.arithmetic.table import CPU_EXP, CPU_TANH, SEVEN_DIGITS, SIX_DIGITS
from akgfix.prove.arithmetic.terms import FOLDS, Terms, address_of, is_fold, is_step

Place = tuple[str, int | None]  # an element of an input; or with None, all its other elements
Points = Mapping[str, Array]
_REDUCTIONS = {"add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}


@dataclass(frozen=True, slots=True)
class Outcome:
    value: Array
    slack: Array = 0.0  # how far it may be from the exact value; infinite where that is not known
    special: Array = False  # an infinity or a NaN is met on the way to it
    open: Array = False  # machines differ on it, or C leaves it undefined
    determined: bool = True  # every machine gives these very bits


@dataclass(frozen=True)
class Evaluation:
    terms: Terms
    inputs: Mapping[Place, Array]
    as_written: frozenset[Expr] = frozenset()  # nodes whose rounding is a part of their meaning
    is_code: bool = False  # it does what it says, even where its rounding decides a step
    fuses: bool = False  # a product is not rounded before it is added

    def of(self, root: Expr, points: Points | None = None) -> Outcome:
        done: dict[Expr, Outcome] = {}
        with np.errstate(all="ignore"):
            for node in _operands_first(root):
                done[node] = _flagged(self._node(node, done, points or {}), node.dtype)
        return done[root]

    def _node(self, node: Expr, done: Mapping[Expr, Outcome], points: Points) -> Outcome:
        if isinstance(node, Const):
            is_cut = self.is_code and node.dtype.is_float and node.dtype.size > 2
            is_cut = is_cut and rounded(float(f"{node.value:.4e}"), node.dtype) != node.value
            slack = SEVEN_DIGITS * abs(node.value) if is_cut else 0.0
            return Outcome(rounded(np.full((1, 1), node.value), node.dtype), slack)
        if isinstance(node, Coordinate):
            return Outcome(rounded(np.reshape(node.index.at(points), (1, -1)), node.dtype))
        if isinstance(node, Load):
            return Outcome(self._loaded(node, points))
        if is_fold(node):
            return self._folded(node, points)
        operands = [done[arg] for arg in node.args]
        if node.function == "unsure":  # a constant of which only six digits are known
            slack = SIX_DIGITS * np.abs(operands[0].value)
            return replace(operands[0], slack=slack, determined=False)
        if self.fuses and node.function == "add":
            operands = [_fused(arg, done) for arg in node.args]
        return self._called(node, operands)

    def _loaded(self, node: Load, points: Points) -> Array:
        name, address = node.tensor.name, np.reshape(address_of(node).at(points), (1, -1))
        if address.size == 1 and (name, address.item()) in self.inputs:
            return self.inputs[name, address.item()]
        value: Array = self.inputs[name, None]
        for (source, spot), own in self.inputs.items():
            if source == name and spot is not None:
                value = np.where(address == spot, own, value)
        return value

    def _called(self, node: Call, operands: Sequence[Outcome]) -> Outcome:
        function, dtype, values = node.function, node.dtype, [x.value for x in operands]
        wide = unrounded(function, values)
        value = rounded(wide, dtype)
        determined = all(x.determined for x in operands)
        if function == "select":
            test, a, b = operands
            chosen = np.where(test.slack > 0, np.inf, np.where(test.value, a.slack, b.slack))
            special = test.special | np.where(test.value, a.special, b.special)
            is_open = test.open | np.where(test.value, a.open, b.open)
            return Outcome(value, chosen, special, is_open, determined)
        if is_step(node) and self.is_code and determined:
            slack: Array = 0.0
        else:
            slack = _moved(node, operands, value)
        if dtype.is_float and function != "cast" and node not in self.as_written:
            slack = slack + _own_error(node, values[0], wide, value)
        special = reduce(or_, (x.special for x in operands))
        is_open = reduce(or_, (x.open for x in operands), is_undefined(node, values))
        return Outcome(value, slack, special, is_open, determined and function in DETERMINED)

    def _folded(self, node: Call, points: Points) -> Outcome:
        partition, body, element = self.terms.partition_of(node), *node.args[:2]
        assert isinstance(element, Load)
        shape = [loop.static_extent for loop in partition.reduced]
        if not self.varies(body):
            return _combined(node, self.of(body), 1, math.prod(shape))
        wanted = np.reshape(address_of(element).at(points), -1)
        elements, places = np.unique(wanted, return_inverse=True)
        which, *inner = (axis.ravel() for axis in np.indices([len(elements), *shape]))
        at = dict(zip((loop.name for loop in partition.reduced), inner, strict=True))
        for loop in set(partition.loops) - set(partition.reduced):
            stride = known(partition.address.step(loop.name) or 1)
            at[loop.name] = elements[which] // stride % loop.static_extent
        each = _combined(node, self.of(body, at), len(elements), 1, math.prod(shape))
        arrays = (x[:, places] for x in (each.value, each.slack, each.special, each.open))
        return Outcome(*arrays, determined=each.determined)  # type: ignore[misc]

    def varies(self, body: Expr) -> bool:
        """The terms of a fold may differ from each other."""
        spotted = {name for name, spot in self.inputs if spot is not None}
        return any(
            isinstance(node, Coordinate) or (isinstance(node, Load) and node.tensor.name in spotted)
            for node in walk([body])
        )


def _operands_first(root: Expr) -> list[Expr]:
    """A fold has no operands here, as it works out its body at other points."""
    order: dict[Expr, None] = {}
    pending = [root]
    while pending:
        node = pending[-1]
        args = node.args if isinstance(node, Call) and not is_fold(node) else ()
        if missing := [arg for arg in args if arg not in order]:
            pending += missing
        else:
            order[pending.pop()] = None
    return list(order)


def _flagged(outcome: Outcome, dtype: DType) -> Outcome:
    if not dtype.is_float:
        return outcome
    size, is_finite = np.abs(outcome.value), np.isfinite(outcome.value)
    is_flushed = (size > 0) & (size < normal_range(dtype)[0]) & (dtype != FLOAT16)
    slack = np.where(is_finite, np.nan_to_num(outcome.slack, nan=np.inf, posinf=np.inf), 0)
    return replace(
        outcome, slack=slack, special=outcome.special | ~is_finite, open=outcome.open | is_flushed
    )


def _fused(node: Expr, done: Mapping[Expr, Outcome]) -> Outcome:
    match node:
        case Call("mul", (a, b)):
            return replace(done[node], value=done[a].value * done[b].value)
        case Call("neg", (Call("mul") as inner,)):
            return replace(done[node], value=-_fused(inner, done).value)
    return done[node]


def _moved(node: Call, operands: Sequence[Outcome], value: Array) -> Array:
    """How far the result moves with its operands, each anywhere within its slack."""
    if not any(np.any(x.slack) for x in operands):
        return 0.0
    if not all(arg.dtype.is_float for arg in node.args):
        return np.where(reduce(or_, (x.slack > 0 for x in operands)), np.inf, 0.0)
    if len(operands) == 2 and not node.dtype.is_float:
        a, b = operands
        reach = a.slack + b.slack
        is_near = (reach > 0) & (np.abs(a.value - b.value) <= reach)
        return np.where(is_near & (node.args[0] is not node.args[1]), np.inf, 0.0)
    moved: Array = 0.0
    for corner in product(*((x.value - x.slack, x.value + x.slack) for x in operands)):
        there = unrounded(node.function, corner)
        there = rounded(there, node.dtype) if node.function == "cast" else there
        here = value if node.function == "cast" else unrounded(node.function, _values(operands))
        distance = np.abs(there.astype(np.float64) - here)
        moved = np.maximum(moved, np.where(there == here, 0, distance))
    if node.function == "div":
        moved = np.where(operands[1].slack > np.abs(operands[1].value) / 2, np.inf, moved)
    moved = np.where(reduce(or_, (np.isinf(x.slack) for x in operands)), np.inf, moved)
    return np.where(moved == 0, 0.0, np.inf) if is_step(node) else moved


def _values(operands: Sequence[Outcome]) -> list[Array]:
    return [x.value for x in operands]


def _own_error(node: Call, x: Array, wide: Array, value: Array) -> Array:
    function, dtype, size = node.function, node.dtype, np.abs(value)
    eps = EPSILON[dtype.name]
    if dtype == FLOAT16:
        size = np.maximum(size, normal_range(dtype)[0])
    if function in ("rest", "floor_rest"):  # a difference, of x and a multiple of the divisor
        return 8 * EPSILON["float32"] * np.abs(x)
    if function in DETERMINED:
        is_exact = rounded(value, FLOAT32) == value if dtype == FLOAT64 else wide == value
        return np.where(is_exact, 0, eps * size)
    shares = {"cpu_exp": CPU_EXP, "cpu_tanh": CPU_TANH, "fast_exp": 1.2 * eps * np.abs(x)}
    error = (4 * eps + shares.get(function, 0)) * size
    if function in ("fast_sin", "fast_cos"):
        return error + 4 * eps * np.maximum(np.abs(x), 1)
    return error + 4 * eps if function in ("fast_log", "cpu_log", "cpu_tanh") else error


def _combined(node: Call, terms: Outcome, elements: int, copies: int, count: int = 1) -> Outcome:
    """Each of the elements has `count` of the terms, and each of those `copies` times."""
    combine, dtype = FOLDS[node.function], node.dtype
    arrays = np.broadcast_arrays(
        terms.value, terms.slack, terms.special, terms.open, np.empty((1, elements * count))
    )
    values, slacks, special, opens = (x.reshape(len(x), elements, count) for x in arrays[:4])
    total = getattr(np, _REDUCTIONS[combine]).reduce(values, 2)
    slack, is_open = slacks.max(2), opens.any(2)
    if combine == "add":
        total, size = total * copies, np.abs(values).sum(2, np.float64) * copies
        slack = slacks.sum(2) * copies
    elif combine == "mul":
        total, size = total**copies, np.abs(total**copies) * count * copies
        slack = np.where(slack > 0, size * (slacks / np.abs(values)).max(2), 0)
    else:  # where a NaN ends up depends on the order
        is_open = is_open | (total != total)
        return Outcome(total, slack, special.any(2), is_open, terms.determined)
    if not dtype.is_float:
        return Outcome(rounded(total, dtype), slack, special.any(2), is_open | (size > 2**30))
    # Like terms all round the same way in a long chain, unless they are whole and stay exact.
    is_whole = (values == np.floor(values)).all(2) & (size < 2**24)
    chain = np.where(is_whole, 0, count * copies / 2) + sum_error(count * copies)
    slack = slack + EPSILON["float32" if dtype.size < 8 else "float64"] * chain * size
    slack = slack + EPSILON[dtype.name] * np.abs(total)
    is_open = is_open | (np.isfinite(size) & (size > max(normal_range(dtype)[1], 3.4e38)))
    if node.function == "kahan_sum":  # the correction of an infinite total is inf - inf
        is_open = is_open | (np.isinf(total) & ~np.isinf(values).all(2))
        total = np.where(np.isinf(total), np.nan, total)
    if node.function == "half_sum":
        chains = [int(x.value) for x in node.args[2:] if isinstance(x, Const)]
        is_known = math.prod(chains) == count * copies
        is_open = is_open | (values != values[..., :1]).any(2) | (not is_known)
        total = reduce(_added_up, chains, values[..., 0]) if is_known else total
    return Outcome(rounded(total, dtype), slack, special.any(2), is_open, False)


def _added_up(term: Array, times: int) -> Array:
    """One by one in float16, where the total stops growing before it is 4,096 times the term."""
    total = half = term.astype(np.float16)
    for _ in range(min(times, 8192) - 1):
        total = total + half
    return total.astype(np.float64)
