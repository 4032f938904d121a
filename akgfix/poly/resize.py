"""The same kernel on smaller shapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from akgfix.formats.reader import validate
from akgfix.ir.components import components
from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Expr, Load
from akgfix.ir.graph import Kernel, Op, Shape, Tensor
from akgfix.ir.index import ZERO, Guard, Point, Var
from akgfix.ir.sizes import always_equal, may_differ
from akgfix.ops import OPERATORS, overwritten
from akgfix.ops.base import pointwise
from akgfix.support.errors import AkgfixError

Dimension = tuple[str, int]  # (tensor, axis)
_FIXED: Dimension = ("", -1)


@dataclass(frozen=True, slots=True)
class Axis:
    """Dimensions that can only be scaled together. Each is a multiple of `unit`."""

    dimensions: tuple[Dimension, ...]
    unit: int


@dataclass
class _Recorder:
    """Reads nothing, and notes where an operator subscripts its tensors."""

    op: Op
    uses: list[tuple[Tensor, Point]] = field(default_factory=list)

    def __call__(self, operand: int, point: Sequence[Any], guard: Guard = ()) -> Expr:
        tensor = self.op.inputs[operand]
        self.uses.append((tensor, tuple(point)))
        return Load(replace(tensor, dtype=tensor.dtype.real), tuple(point))

    def result(self, number: int = 0) -> Tensor:
        return (*self.op.outputs, *overwritten(self.op))[number]

    def scratch(self, name: str, shape: Shape, dtype: DType) -> Tensor:
        return Tensor(f"\0{self.op.output.name} {name}", shape, dtype)


def _links(number: int, op: Op) -> Iterator[tuple[Dimension, Dimension]]:
    entry, read = OPERATORS[op.name], _Recorder(op)
    if op.is_assignment:
        for a, b in (op.inputs[:2], (op.inputs[-1], op.output)):
            yield from (((a.name, n), (b.name, n)) for n in range(len(b.shape)))
        return
    if op.attrs.get("pack_b") and entry.family == "contraction":
        # The panels are cut from the columns, which so stay. The other axes scale as usual.
        columns = len(op.output.shape) - 1
        yield (op.output.name, columns), _FIXED
        yield from _links(number, replace(op, attrs={**op.attrs, "pack_b": False}))
        return
    if entry.family == "reshape":
        yield from _reshape_links(op.inputs[0], op.output)
        return
    if entry.stores:
        stores = entry.stores(op, read)
    else:
        real_shape = (*op.output.shape, 2) if op.name == "Complex" else op.output.shape
        element = entry.element
        assert element
        stores = [pointwise(replace(op.output, shape=real_shape), lambda at: element(op, at, read))]
    uses = [*read.uses, *((store.tensor, store.point) for store in stores)]
    if op.name == "Custom":
        uses += [(load.tensor, load.point) for store in stores for load in store.loads()]
        if any(store.where for store in stores):  # its conditions may spell extents out
            uses += [(t, (ZERO,) * len(t.shape)) for t in (*op.inputs, *op.outputs)]
    for tensor, point in uses:
        for axis, (index, extent) in enumerate(zip(point, tensor.shape, strict=False)):
            loops = [atom for atom in index.atoms() if isinstance(atom, Var)]
            whole = index.variable is not None and always_equal(index.variable.extent, extent)
            if not whole and (extent > 1 or loops):
                yield (tensor.name, axis), _FIXED
            for loop in loops:
                yield (tensor.name, axis), (f"\0{number} {loop.name}", loop.static_extent)


def _reshape_links(a: Tensor, b: Tensor) -> Iterator[tuple[Dimension, Dimension]]:
    """In each run of axes that regroups the same elements, only the two outermost can scale."""
    left, right = ([(t.name, n, e) for n, e in enumerate(t.static_shape) if e != 1] for t in (a, b))
    while left and right:
        (_, i, ours), (_, j, theirs) = left.pop(0), right.pop(0)
        yield (a.name, i), (b.name, j)
        while ours != theirs and (side := left if ours < theirs else right):
            name, axis, extent = side.pop(0)
            ours, theirs = (ours * extent, theirs) if side is left else (ours, theirs * extent)
            yield (name, axis), _FIXED


def tensors_of(kernel: Kernel) -> dict[str, Tensor]:
    return {t.name: t for t in (*kernel.inputs, *(t for op in kernel.ops for t in op.outputs))}


def axes_of(kernel: Kernel) -> list[Axis]:
    tensors = tensors_of(kernel)
    extents = {(t.name, n): e for t in tensors.values() for n, e in enumerate(t.shape) if e > 1}
    links = [link for number, op in enumerate(kernel.ops) for link in _links(number, op)]
    nodes = dict.fromkeys([*extents, *(node for link in links for node in link)])
    axes = []
    for group in components(nodes, links):
        dimensions = tuple(node for node in group if node in extents)
        if dimensions and _FIXED not in group:
            axes.append(Axis(dimensions, math.gcd(*(extents[node] for node in dimensions))))
    return axes


def resized(kernel: Kernel, units: Mapping[Axis, int]) -> Kernel | None:
    """The kernel with new units for some axes, or None if that is no valid kernel."""
    scales = {d: (unit, axis.unit) for axis, unit in units.items() for d in axis.dimensions}

    def scaled(tensor: Tensor) -> Tensor:
        ratios = (scales.get((tensor.name, n), (1, 1)) for n in range(len(tensor.shape)))
        shape = tuple(e * new // old for e, (new, old) in zip(tensor.shape, ratios, strict=True))
        return tensor if tensor.is_constant else replace(tensor, shape=shape)

    result = retyped(kernel, scaled)
    return result if result and _fixed_by_scripts(result).isdisjoint(scales) else None


def _fixed_by_scripts(kernel: Kernel) -> set[Dimension]:
    """A Custom op's loop that spells its extent out no longer covers an axis that was resized."""
    links = (link for op in kernel.ops if op.name == "Custom" for link in _links(0, op))
    return {dimension for dimension, other in links if other == _FIXED}


def retyped(kernel: Kernel, change: Callable[[Tensor], Tensor]) -> Kernel | None:
    """Change every tensor, and the attrs that repeat a result's shape or dtype."""
    operators = []
    for op in kernel.ops:
        outputs, attrs = tuple(map(change, op.outputs)), dict(op.attrs)
        if "shape" in attrs and may_differ(outputs[0].shape, op.output.shape):
            attrs["shape"] = list(outputs[0].shape)
        if "dst_type" in attrs and outputs[0].dtype != op.output.dtype:
            attrs["dst_type"] = outputs[0].dtype.name
        operators.append(
            replace(op, inputs=tuple(map(change, op.inputs)), outputs=outputs, attrs=attrs)
        )
    inputs, outputs = tuple(map(change, kernel.inputs)), tuple(map(change, kernel.outputs))
    changed = replace(kernel, inputs=inputs, outputs=outputs, ops=tuple(operators))
    try:
        validate(changed)
    except AkgfixError:
        return None
    return changed
