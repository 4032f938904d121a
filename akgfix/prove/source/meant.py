"""What the composite says that each result is made of: elements of inputs, and of reductions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from akgfix.ir.cases import ALWAYS, Cases, both, compared, negated
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, walk
from akgfix.ir.graph import Kernel, Names, Tensor
from akgfix.ir.index import Guard, Index, Var, constant, point_of, ravel, tighten, unravel
from akgfix.ir.sizes import known, product
from akgfix.ir.store import Store
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import Arguments
from akgfix.poly.dataflow import flow_of
from akgfix.poly.inline import buffer_of, lower
from akgfix.prove.verdict import Cause, UnknownError
from akgfix.support.limits import within

POSITION = "an index"  # the source of an index that is used as a value
_MOST_OPERANDS = 4096
_NEVER_CANCEL = ("max", "min", "larger", "smaller")
_UNITS = {"add": (0,), "sub": (0,), "mul": (0, 1), "div": (1,), "quotient": (1,), "pow": (1,)}
_RELATIONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Need(IntEnum):
    """Whether AKG's code must read an operand, once that has simplified the arithmetic."""

    NONE = 0  # as in x * 0 and x - x
    LIKELY = 1  # it may cancel, as in (x + y) - x
    CERTAIN = 2


@dataclass(frozen=True, slots=True)
class Operand:
    source: str  # an input, a fold, or POSITION
    address: Index
    guard: Guard = ()
    need: Need = Need.CERTAIN


Operands = tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Definition:
    """Each point of the loops gives a value from its operands, for the element at `address`."""

    loops: tuple[Var, ...]
    address: Index
    operands: Operands
    combine: str | None = None  # set for a fold, where the points of one element are its terms
    computes: bool = False  # it does more than move its operands

    def at(self, offset: Index) -> Definition:
        """At the point with that row-major number."""
        point = unravel(offset, [loop.extent for loop in self.loops])
        values = dict(zip((loop.name for loop in self.loops), point, strict=True))
        operands = (
            replace(o, address=o.address.substitute(values), guard=_substituted(o.guard, values))
            for o in self.operands
        )
        address = self.address.substitute(values)
        return replace(self, loops=(), address=address, operands=_possible(operands))

    def needing(self, least: Need) -> Definition:
        return replace(self, operands=tuple(o for o in self.operands if o.need >= least))

    def flat(self, count: int) -> Definition:
        """With one loop, so that reshapes cancel."""
        loop = Var("element", count)
        return replace(self.at(loop.index), loops=(loop,))


@dataclass(frozen=True, slots=True)
class Specification:
    results: Mapping[str, Definition]  # by the names of the arguments
    folds: Mapping[str, Definition]  # producers first


def as_it_was(tensor: Tensor) -> Definition:
    loop = Var("element", buffer_of(tensor).size)
    return Definition((loop,), loop.index, (Operand(tensor.name, loop.index),))


def meaning_of(kernel: Kernel, arguments: Arguments) -> Specification:
    names, inputs = Names.of(kernel), {tensor.name for tensor in kernel.inputs}
    flow = flow_of(kernel, names, inputs.__contains__)
    explicit = (t.name for op in flow.ops if OPERATORS[op.name].stores for t in op.outputs)
    stored = {*explicit, *(value.name for _, value in flow.deliveries)}
    definer = _Definer({tensor.name: as_it_was(tensor) for tensor in kernel.inputs})
    for stores in lower(flow, stored, names):
        definer.add(stores)
    slots = (slot.name for slot in arguments.outputs if slot.name in arguments.results)
    results = {
        argument.name if argument.name in inputs else next(slots): definer.known[value.name]
        for argument, value in flow.deliveries
    }
    return Specification(results, definer.folds)


class _Definer:
    def __init__(self, inputs: dict[str, Definition]) -> None:
        self.known = inputs
        self.folds: dict[str, Definition] = {}
        # Folds of the same elements differ only in arithmetic, so they count as one.
        self._alike: dict[object, str] = {}

    def add(self, stores: Sequence[Store]) -> None:
        for store in stores:
            tensor, address = store.tensor, ravel(store.point, store.tensor.shape)
            extents = [loop.extent for loop in store.loops]
            count, in_order = known(product(extents)), ravel(point_of(store.loops), extents)
            is_whole = store.combine or (count, address) == (tensor.static_size, in_order)
            if store.when or address.data or any(_has_data(load) for load in store.loads()):
                raise UnknownError(Cause.DATA, f"data decides what {tensor.name} is made of")
            if store.where or store.time or not is_whole or not tensor.size:
                raise UnknownError(Cause.UNMODELLED, f"{tensor.name} is computed piece by piece")
            definition = Definition(
                store.loops, address, self._operands(store.value), store.combine
            )
            flat = definition.flat(count)
            if store.combine:
                flat = self._folded(tensor, definition, flat)
            self.known[tensor.name] = replace(
                flat, combine=None, computes=self._computes(store.value)
            )

    def _computes(self, value: Expr) -> bool:
        """False where AKG may be left with a copy, as of x * 1 or x + y * 0."""
        if isinstance(value, Load):
            return self.known[value.tensor.name].computes
        calls = (node for node in walk([value]) if isinstance(node, Call))
        return not any(
            (len(set(node.args)) < len(node.args) and node.function != "mul")
            or any(_literal(argument) in _UNITS.get(node.function, ()) for argument in node.args)
            for node in calls
        )

    def _folded(self, tensor: Tensor, fold: Definition, flat: Definition) -> Definition:
        start, result = self.known[tensor.name].operands, as_it_was(tensor)
        if flat.loops == result.loops and flat.address == result.address:  # one term each
            return replace(flat, operands=start + flat.operands)
        key = (flat.loops, flat.address, frozenset(flat.operands), flat.combine)
        name = self._alike.setdefault(key, tensor.name)
        self.folds.setdefault(name, fold)
        return replace(result, operands=(*start, Operand(name, result.address)))

    def _operands(self, root: Expr) -> Operands:
        found: dict[Expr, Operands] = {}
        for node in walk([root]):
            operands: Iterable[Operand] = ()
            if isinstance(node, Load):
                inner = self.known[node.tensor.name].at(ravel(node.point, node.tensor.shape))
                operands = _under((node.guard,), inner.operands)
            elif isinstance(node, Coordinate):
                operands = [Operand(POSITION, node.index)]
            elif isinstance(node, Call):
                operands = _of_call(node, found)
            found[node] = _possible(operands)
            within(len(found[node]), _MOST_OPERANDS, "the number of operands of one element")
        return found[root]


def _has_data(load: Load) -> bool:
    return any(index.data for index in load.point + load.guard)


def _of_call(node: Call, found: Mapping[Expr, Operands]) -> Iterable[Operand]:
    if node.function == "select" and (holds := _condition(node.args[0])) is not None:
        then, otherwise = (found[branch] for branch in node.args[1:])
        return (*_under(holds, then), *_under(negated(holds), otherwise))
    operands = [operand for argument in node.args for operand in found[argument]]
    if node.function in _NEVER_CANCEL or len(node.args) == 1:
        return operands
    values, (first, second, *_) = [_literal(argument) for argument in node.args], node.args
    if (node.function == "mul" and 0 in values) or (node.function == "sub" and first is second):
        return (replace(operand, need=Need.NONE) for operand in operands)
    doubtful = {(o.source, o.address) for o in operands}
    if not any(not found[argument] and _may_absorb(node, argument) for argument in node.args):
        uses = Counter((o.source, o.address) for o in operands)
        doubtful = {key for key in uses if uses[key] > 1 and node.function not in ("mul", "select")}
    return (
        replace(o, need=min(o.need, Need.LIKELY)) if (o.source, o.address) in doubtful else o
        for o in operands
    )


def _literal(node: Expr) -> float | None:
    while isinstance(node, Call) and node.function == "cast":
        node = node.args[0]
    return node.value if isinstance(node, Const) else None


def _may_absorb(node: Call, constant: Expr) -> bool:
    """A constant argument may fix the result, whatever the others are."""
    value = _literal(constant)
    if node.function == "select":
        is_twice = all(isinstance(b, Const) and b.value == value for b in node.args[1:])
        return constant is node.args[0] or is_twice or node.args[1] is node.args[2]
    if node.function in ("mul", "div", "quotient"):
        return not value
    is_arithmetic = node.function in ("add", "sub", "pow", *_RELATIONS) and constant.dtype.is_float
    return not is_arithmetic or (node.function == "pow" and value in (None, 0, 1))


def _condition(node: Expr) -> Cases | None:
    """Where a test holds, if it is about indices alone."""
    if isinstance(node, Const):
        return ALWAYS if node.value else ()
    if isinstance(node, Call) and node.function == "and":
        first, second = map(_condition, node.args)
        return None if first is None or second is None else both(first, second)
    if isinstance(node, Call) and node.function in _RELATIONS:
        a, b = node.args
        if isinstance(a, Coordinate) and isinstance(b, Const):
            return compared(node.function, a.index, constant(int(b.value)))
    return None


def _under(cases: Cases, operands: Operands) -> Iterator[Operand]:
    for guard in cases:
        yield from (replace(o, guard=tighten(guard + o.guard)) if guard else o for o in operands)


def _substituted(guard: Guard, values: Mapping[str, Index]) -> Guard:
    return tighten(index.substitute(values) for index in guard)


def _possible(operands: Iterable[Operand]) -> Operands:
    return tuple(dict.fromkeys(o for o in operands if all(index.high >= 0 for index in o.guard)))
