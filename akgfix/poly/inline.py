"""Lower the stored values of a flow to stores, with all other values inlined into them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Const, Coordinate, Expr, Load, Rewriter, call, cast, number, select
from akgfix.ir.graph import Names, Op, Shape, Tensor
from akgfix.ir.index import Guard, Index, Point, tighten
from akgfix.ir.store import Store
from akgfix.ops import OPERATORS
from akgfix.ops.base import pointwise
from akgfix.poly.dataflow import Flow

# A value that is wanted at more places than this, or through a longer subscript, is stored.
# Chains of slices or of transposes would otherwise grow exponentially.
_MOST_COPIES = 32
_LONGEST_SUBSCRIPT = 48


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


def _with_crossroads(flow: Flow, stored: set[str]) -> set[str]:
    """Also store a value that has several readers, and is made from very many stored ones.

    In a chain of reductions, each would otherwise read the results of all before it. The readers
    depend on those results either way, so the filters stay as they are.
    """
    readers = Counter(name for op in flow.ops for name in {t.name for t in op.inputs})
    stored, sources = set(stored), dict[str, set[str]]()
    for op in flow.ops:
        upstream = set[str]().union(
            *(sources.get(t.name, ()) for t in op.inputs if not t.is_constant)
        )
        for name in (tensor.name for tensor in op.outputs):
            if len(upstream) > _MOST_COPIES and readers[name] > 1:
                stored.add(name)
            sources[name] = {name} if name in stored else set(islice(upstream, _MOST_COPIES + 1))
    return stored


def lower(flow: Flow, stored: set[str], names: Names) -> list[list[Store]]:
    """The stores of each operator that is needed, in the operators' order."""
    producer = {tensor.name: op for op in flow.ops for tensor in op.outputs}
    needed = {value.name for _, value in flow.deliveries}
    stored = _with_crossroads(flow, stored)
    copies: Counter[str] = Counter()

    def element(op: Op, point: Point, guard: Guard = ()) -> Expr:
        entry, part = OPERATORS[op.name], None
        if entry.complex == "whole" and op.output.dtype.kind == "complex":
            point, part = point[:-1], point[-1]
        assert entry.element
        value = entry.element(op, point, _Reader(op, names, guard, part))
        return cast(value, op.output.dtype.real)

    def expand(load: Load) -> Expr | None:
        name = load.tensor.name
        if name not in producer:
            return None
        copies[name] += 1
        length = sum(index.size for index in load.point + load.guard)
        if name in stored or copies[name] > _MOST_COPIES or length > _LONGEST_SUBSCRIPT:
            needed.add(name)
            return None
        return element(producer[name], load.point, load.guard)

    rewriter = Rewriter(expand)
    lowered = []
    for op in reversed(flow.ops):
        if any(tensor.name in needed for tensor in op.outputs):
            explicit = OPERATORS[op.name].stores
            if explicit:
                stores = explicit(op, _Reader(op, names))
            else:
                stores = [pointwise(buffer_of(op.output), lambda at, op=op: element(op, at))]  # type: ignore[misc]
            lowered.append([store.rewritten(rewriter) for store in stores])
    return lowered[::-1]
