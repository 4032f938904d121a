"""Look for inputs on which two terms really differ, by trying values that are likely to tell."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import BOOL, DType
from akgfix.ir.expr import Const, Expr, Load, walk
from akgfix.ir.sizes import known, product
from akgfix.ops.base import EPSILON
from akgfix.prove.arithmetic.algebra import as_written
from akgfix.prove.arithmetic.evaluate import Evaluation, Outcome, Place
from akgfix.prove.arithmetic.primitives import rounded
from akgfix.prove.arithmetic.table import is_vector_function
from akgfix.prove.arithmetic.terms import Terms, address_of, is_fold, outside_folds

_SETS, _FEWEST_SETS = 2048, 32
_MOST_TERMS = 1 << 20  # in the folds of one element, over all sets
_PLAIN = (1, 2, 3, 0.5, 1.5, 4, 5, 6, 0.25, 7, 0, -1, -2, -3, -0.5, -1.5, -6, 0)
_MOST_RESET, _MODERATE = 24, 300
_POSITIVE = 10  # of those


@dataclass(frozen=True, slots=True)
class Example:
    """Values of the inputs, and what the two terms give for them."""

    inputs: Mapping[Place, float]
    expected: float
    actual: float


class Search:
    """The terms are of one element: their addresses are constant, except in the bodies of folds.

    All elements of an input in `uniform` get one value.
    """

    def __init__(
        self, terms: Terms, specified: Expr, code: Expr, uniform: Collection[str] = ()
    ) -> None:
        self.terms, self.specified, self.code = terms, specified, code
        nodes = list(walk([specified, code]))
        work = sum(
            known(product(loop.extent for loop in terms.partition_of(node).reduced))
            for node in nodes
            if is_fold(node)
        )
        loads = [n for n in nodes if isinstance(n, Load) and n.tensor.name not in terms.partitions]
        self._dtypes = {load.tensor.name: load.dtype for load in loads}
        spots = list(dict.fromkeys(self._spots([specified, code], {})))
        bodies = walk(node.args[0] for node in nodes if is_fold(node))
        in_folds = {node.tensor.name for node in bodies if isinstance(node, Load)}
        is_stalling = any(is_fold(node) and node.function == "half_sum" for node in nodes)
        if is_stalling or work * _FEWEST_SETS > _MOST_TERMS:
            uniform = {*uniform, *in_folds}
        self.places: list[Place] = [spot for spot in spots if spot[0] not in uniform]
        self.places += [(name, None) for name in self._dtypes if name in {*in_folds, *uniform}]
        varies = Evaluation(terms, dict.fromkeys(self.places)).varies
        is_listed = any(varies(node.args[0]) for node in nodes if is_fold(node))
        self._sets = min(_SETS, _MOST_TERMS // work) if is_listed else _SETS
        self._has_vector_function = any(map(is_vector_function, nodes))
        self._as_written = as_written([specified, code])
        self._constants = sorted(
            {float(n.value) for n in nodes if isinstance(n, Const) and math.isfinite(n.value)}
        )

    def _spots(self, roots: Sequence[Expr], point: Mapping[str, int]) -> Iterator[Place]:
        """The elements that are read outside folds, and by the first term of each fold."""
        for node in (node for root in roots for node in outside_folds(root)):
            if isinstance(node, Load) and node.tensor.name not in self.terms.partitions:
                yield node.tensor.name, address_of(node).at(point)
            elif is_fold(node) and isinstance(element := node.args[1], Load):
                partition, at = self.terms.partition_of(node), address_of(element).at(point)
                steps = ((loop, partition.address.step(loop.name)) for loop in partition.loops)
                first = {v.name: at // known(step) % v.static_extent for v, step in steps if step}
                yield from self._spots(node.args[:1], first)

    def ordinary(self) -> Example | None:
        """The reference meets only finite numbers on it."""
        draws = (self._drawn(kind) for kind in ("plain", "landmarks", "any", "mixed"))
        return next(filter(None, (self.among(inputs, False) for inputs in draws)), None)

    def not_finite(self) -> Example | None:
        """The reference is ordinary on it, and the code gives an infinity or a NaN."""
        inputs = self._drawn("moderate")
        got = Evaluation(self.terms, inputs, is_code=True).of(self.code).value if self._sets else 0
        rows = np.flatnonzero(~np.isfinite(got))
        return self.among({p: x[rows] for p, x in inputs.items()}, False) if rows.size else None

    def special(self) -> Example | None:
        return self.among(self._drawn("special"), True)

    def among(self, inputs: Mapping[Place, Array], special: bool) -> Example | None:
        """The set with the grossest difference. Each array has a row for each set.

        It has 1 in each place where that shows as much, and inputs that are all 1 come last.
        """
        found = self._best(inputs, special) if self._sets else None
        places = list(inputs)
        if self._has_vector_function:
            # Only the first elements surely meet AKG's own function, and not a tail's.
            places.sort(key=lambda place: place[1] is not None)
        for place in places[:_MOST_RESET] if found else ():
            assert found
            gap, example = found
            if example.inputs[place] != 1:
                plainer = self.as_arrays({**example.inputs, place: 1})
                other = self._best(plainer, special)
                found = other if other and other[0] > gap * 0.9 else found
        if not found:
            return None
        values = found[1].inputs
        telling = {name for (name, _), value in values.items() if value != 1}
        order = sorted(
            values, key=lambda place: (place[0] not in telling, place[0], place[1] is None)
        )
        inputs = {place: values[place] for place in order}
        return replace(found[1], inputs=inputs)

    def as_arrays(self, values: Mapping[Place, float]) -> dict[Place, Array]:
        """One set of inputs."""
        known = (place for place in values if place[0] in self._dtypes)
        return {p: rounded(np.full((1, 1), values[p]), self._dtypes[p[0]]) for p in known}

    def _best(self, inputs: Mapping[Place, Array], special: bool) -> tuple[float, Example] | None:
        exact = Evaluation(self.terms, inputs, self._as_written)
        wanted = exact.of(self.specified)
        plain, fused = (replace(exact, is_code=True, fuses=f).of(self.code) for f in (False, True))
        gaps = np.minimum(*(_gap(wanted, got, self.code.dtype) for got in (plain, fused)))
        gaps = np.where(wanted.special == special, gaps, 0)
        if not gaps.any():
            return None
        best = int(np.argmax(np.round(gaps, 1) + (gaps > 0) + gaps * (gaps < 0.05)))

        def at(values: Array) -> float:
            number: float = values[min(best, len(values) - 1), 0].item()
            return number

        values = {place: at(column) for place, column in inputs.items()}
        return at(gaps), Example(values, at(wanted.value), at(plain.value))

    def depends_on(self, source: str) -> bool:
        """Other values in this input alone are seen to change the specified term."""
        for kind in ("plain", "mixed") if self._sets else ():
            first, other = self._drawn(kind), self._drawn(kind, 1)
            second = {p: (other if p[0] == source else first)[p] for p in first}
            a, b = (Evaluation(self.terms, x).of(self.specified) for x in (first, second))
            if np.any((_gap(a, b, self.specified.dtype) > 0) & ~np.asarray(a.special | b.special)):
                return True
        return False

    def _drawn(self, kind: str, seed: int = 0) -> dict[Place, Array]:
        random, count = np.random.default_rng(seed), self._sets
        # Roots and logarithms need whole sets of positive values.
        is_positive = random.random(count) < 0.4
        inputs = {}
        for place in self.places:
            dtype = self._dtypes[place[0]]
            values = random.choice(_PLAIN, count)
            values = np.where(is_positive, random.choice(_PLAIN[:_POSITIVE], count), values)
            for pool, share in self._pools(kind, dtype, random):
                drawn = random.choice(pool, count)
                drawn = np.where(is_positive & (kind != "special"), np.abs(drawn), drawn)
                values = np.where(random.random(count) < share, drawn, values)
            if dtype == BOOL:
                values = random.random(count) < 0.5
            elif dtype.is_integer:
                values = np.clip(np.nan_to_num(values), dtype.lowest, min(dtype.highest, 2**53))
            inputs[place] = rounded(values, dtype).reshape(-1, 1)
        return inputs

    def _pools(self, kind: str, dtype: DType, random: Array) -> Iterator[tuple[Array, float]]:
        """Further values, each lot with the share of the inputs that get one of them."""
        few = max(1 / len(self.places), 0.3)
        if kind in ("any", "mixed"):
            sizes = 10 ** random.uniform(-9 if dtype.is_float else 0, 5, 4096)
            yield sizes * random.choice([-1, 1], 4096), few
            yield random.uniform(-3, 3, 4096), 0.7 if kind == "any" else 0.1
        if kind in ("landmarks", "mixed"):
            yield np.arange(1, 10) / 10, 0.1
            yield np.arange(-8, 256), 0.1 if len(self.places) > 1 else 0.5
            yield self._landmarks(dtype), min(few, 0.7)
            yield np.zeros(1), 0.2 if len(self.places) > 1 else 0.01
        if kind == "moderate":  # with larger values, nearly any regrouping overflows
            landmarks = self._landmarks(dtype)
            yield landmarks[np.abs(landmarks) <= _MODERATE], min(few, 0.7)
            yield np.array([_MODERATE, -_MODERATE]), 0.2
        if kind == "special" and dtype.is_float:
            yield np.array([np.inf, -np.inf, np.nan, 0, _MODERATE, -_MODERATE]), few

    def _landmarks(self, dtype: DType) -> Array:
        """Each constant, its neighbours, and what it turns into whole numbers."""
        constants = np.array([0.0, *self._constants])
        with np.errstate(all="ignore"):
            eps = EPSILON.get(dtype.name, 0)
            inverses = [float(f"{1 / value:.5e}") for value in constants if value]
            near = [constants * factor for factor in (1, 1, 1, -1, 0.5, 2, 1 + eps, 1 - eps)]
            multiples = np.outer([*constants, *inverses], [1, 2, 3, 5, 7]).ravel()
            values = np.concatenate([*near, constants - 1, constants + 1, multiples])
            return values[np.isfinite(rounded(values, dtype))]


def _gap(wanted: Outcome, got: Outcome, dtype: DType) -> Array:
    """Between 0 and 1, by how gross the difference is. It is 0 where rounding may explain it."""
    a, b = wanted.value, got.value
    is_known = ~np.asarray(wanted.open | got.open) & np.isfinite(wanted.slack + got.slack)
    if not dtype.is_float:
        return np.where(is_known & (a != b), 1.0, 0)
    with np.errstate(all="ignore"):
        size = np.maximum(np.abs(a), np.abs(b))
        last = 0.4 * EPSILON[dtype.name] if dtype.size == 2 else 16 * EPSILON["float32"]
        allowed = 2 * (wanted.slack + got.slack) + last * size
        gap = np.where(np.abs(a - b) > allowed, np.minimum(np.abs(a - b) / size, 1), 0)
    is_alike = (a == b) | ((a != a) & (b != b))
    # A finite value that is wrong is the better example, as no overflow can be behind it.
    return np.where(is_known & ~is_alike, np.where(np.isfinite(size), gap, 0.06), 0)
