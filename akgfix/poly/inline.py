"""Lower the stored values of a flow to stores, with all other values inlined into them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Const, Coordinate, Expr, Load, Rewriter, call, cast, number, select, walk
from akgfix.ir.graph import Names, Op, Shape, Tensor
from akgfix.ir.index import Guard, Index, Point, tighten
from akgfix.ir.store import Store
from akgfix.ops import OPERATORS
from akgfix.ops.base import pointwise
from akgfix.poly.dataflow import Flow
from akgfix.poly.program import Thinning

# A value that is wanted at more places than this, or through a longer subscript, is stored.
# Chains of slices or of transposes would otherwise grow exponentially.
_MOST_COPIES = 32
_LONGEST_SUBSCRIPT = 48
_MOST_CROWDED, _FEW_COPIES = 16, 6  # such values, past which the limit is the lower one
_LONG_CHAIN, _FEW_SOURCES = 3, 4  # the same, for `_crossroads`


def buffer_of(tensor: Tensor) -> Tensor:
    if tensor.dtype.kind != "complex":
        return tensor
    return replace(tensor, shape=(*tensor.shape, 2), dtype=tensor.dtype.real)


@dataclass(frozen=True, slots=True)
class _Reader:
    op: Op
    names: Names
    guard: Guard = ()  # of the load that the operator is inlined into
    part: Index | None = None  # of a complex number, for an operator that treats both alike

    def __call__(self, operand: int, point: Sequence[Any], guard: Guard = ()) -> Expr:
        tensor, point = self.op.inputs[operand], tuple(point)
        is_complex = tensor.dtype.kind == "complex"
        if is_complex and self.part is not None:
            point += (self.part,)
        if tensor.value is None:
            return Load(buffer_of(tensor), point, tighten(self.guard + guard))
        value = number(tensor.value, tensor.dtype.real)
        if is_complex:
            return select(call("eq", Coordinate(point[-1]), 0), value, Const(0, value.dtype))
        return value

    def result(self, number: int = 0) -> Tensor:
        return buffer_of(self.op.outputs[number])

    def scratch(self, name: str, shape: Shape, dtype: DType) -> Tensor:
        return Tensor(self.names.fresh(f"{self.op.output.name}_{name}"), shape, dtype)


def _crossroads(flow: Flow, stored: set[str], most: int) -> dict[str, int]:
    """The values that have several readers, and are made from more than `most` stored ones.

    In a chain of reductions, each would otherwise read the results of all before it. The readers
    depend on those results either way, so the filters stay as they are. Each comes with the length
    of the longest chain of such values that ends in it.
    """
    if len(stored) <= most:
        return {}
    readers = Counter(name for op in flow.ops for name in {t.name for t in op.inputs})
    found, sources = dict[str, int](), dict[str, set[str]]()
    for op in flow.ops:
        inputs = (tensor.name for tensor in op.inputs if not tensor.is_constant)
        upstream = set[str]().union(*(sources.get(name, ()) for name in inputs))
        for name in (tensor.name for tensor in op.outputs):
            if len(upstream) > most and readers[name] > 1:
                found[name] = 1 + max(found.get(source, 0) for source in upstream)
            is_stored = name in stored or name in found
            sources[name] = {name} if is_stored else set(islice(upstream, most + 1))
    return found


class _CrowdedError(Exception):
    """Value after value is wanted at too many places, as in a chain of stencils."""


def lower(
    flow: Flow, stored: set[str], names: Names, thinning: Thinning = Thinning.ALL
) -> list[list[Store]]:
    """The stores of each operator that is needed, in the operators' order.

    In a crowded chain, each value would be inlined many times and stored as well. If that is
    thinned, one value in every few is stored, and only that.
    """
    crossroads = _crossroads(flow, stored, _FEW_SOURCES) if thinning is Thinning.ALL else {}
    if max(crossroads.values(), default=0) < _LONG_CHAIN:
        crossroads = _crossroads(flow, stored, _MOST_COPIES)
    stored = stored | crossroads.keys()
    most_crowded = len(flow.ops) if thinning is Thinning.NONE else _MOST_CROWDED
    try:
        return _lowered(flow, stored, names, most_crowded)
    except _CrowdedError:
        return _lowered(flow, _thinned(flow, stored), names, len(flow.ops))


def _element(op: Op, names: Names, point: Point, guard: Guard = ()) -> Expr:
    entry, part = OPERATORS[op.name], None
    if entry.complex == "whole" and op.output.dtype.kind == "complex":
        point, part = point[:-1], point[-1]
    assert entry.element
    return cast(entry.element(op, point, _Reader(op, names, guard, part)), op.output.dtype.real)


def _stores(op: Op, names: Names) -> Sequence[Store]:
    if explicit := OPERATORS[op.name].stores:
        return explicit(op, _Reader(op, names))
    return [pointwise(buffer_of(op.output), lambda at: _element(op, names, at))]


def _is_long(load: Load) -> bool:
    return sum(index.size for index in load.point + load.guard) > _LONGEST_SUBSCRIPT


def _thinned(flow: Flow, stored: set[str]) -> set[str]:
    """Going back from the results, a value is stored once it is wanted at several places."""
    stored, names = set(stored), Names(())
    wanted: dict[str, dict[tuple[Point, Guard], Load]] = {}
    for op in reversed(flow.ops):
        places = wanted.pop(op.output.name, {}).values()
        if len(places) > _FEW_COPIES or any(map(_is_long, places)):
            stored.add(op.output.name)
        if op.output.name in stored:
            roots = [root for store in _stores(op, names) for root in store.roots]
        else:
            roots = [_element(op, names, load.point, load.guard) for load in places]
        for load in (node for node in walk(roots) if isinstance(node, Load)):
            wanted.setdefault(load.tensor.name, {})[load.point, load.guard] = load
    return stored


def _lowered(flow: Flow, stored: set[str], names: Names, most_crowded: int) -> list[list[Store]]:
    producer = {tensor.name: op for op in flow.ops for tensor in op.outputs}
    needed = {value.name for _, value in flow.deliveries}
    copies: Counter[str] = Counter()
    crowded: set[str] = set()

    def expand(load: Load) -> Expr | None:
        name = load.tensor.name
        if name not in producer:
            return None
        copies[name] += 1
        if name not in stored and copies[name] > _MOST_COPIES:
            crowded.add(name)
            if len(crowded) > most_crowded:
                raise _CrowdedError
        if name in stored or name in crowded or _is_long(load):
            needed.add(name)
            return None
        return _element(producer[name], names, load.point, load.guard)

    rewriter = Rewriter(expand)
    # Each of these adds to `needed` before the one before it is looked at.
    wanted = (op for op in reversed(flow.ops) if any(t.name in needed for t in op.outputs))
    return [[store.rewritten(rewriter) for store in _stores(op, names)] for op in wanted][::-1]
