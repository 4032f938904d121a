"""Cut a kernel into small ones that compute pieces of its results.

The code under test runs whole. Only the reference goes slab by slab, which bounds its memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from akgfix.ir.components import components
from akgfix.ir.graph import Kernel, Op, Tensor
from akgfix.ir.sizes import may_differ
from akgfix.ops import OPERATORS
from akgfix.ops.pointwise import operand_shapes
from akgfix.poly.resize import Axis, axes_of, resized, tensors_of
from akgfix.testing.marks import may_trap

Where = Mapping[str, tuple[slice, ...]]  # of each argument, the piece that a slab has
_SLAB = 1 << 18  # elements of its largest tensor, where the kernel allows
_SAMPLE = 1 << 13
_SHORTEST_ROW = 160  # elements: some of the widest vectors, and a tail
_LOCAL = (
    "elementwise",
    "broadcast",
    "reshape",
    "transpose",
    "reduction",
    "contraction",
    "assignment",
)


@dataclass(frozen=True, eq=False)
class Cut:
    """`slab` is `whole` with fewer units along some axes."""

    whole: Kernel
    slab: Kernel
    units: Mapping[Axis, int]

    @property
    def last(self) -> Where:
        return self._at([axis.unit - units for axis, units in self.units.items()])

    def places(self) -> Iterator[Where]:
        """They cover the whole. Along each axis the last may overlap the one before it."""
        starts = (
            [*range(0, axis.unit - units, units), axis.unit - units]
            for axis, units in self.units.items()
        )
        return (self._at(list(point)) for point in product(*starts))

    def _at(self, starts: list[int]) -> Where:
        arguments = (*self.whole.inputs, *self.whole.outputs)
        found = {t.name: [slice(0, extent) for extent in t.static_shape] for t in arguments}
        for (axis, units), start in zip(self.units.items(), starts, strict=True):
            for name, n in axis.dimensions:
                if name in found:
                    step = found[name][n].stop // axis.unit
                    found[name][n] = slice(start * step, (start + units) * step)
        return {name: tuple(slices) for name, slices in found.items()}


@dataclass(frozen=True, eq=False)
class Component:
    """Operators that share no tensor with any others."""

    kernel: Kernel
    cover: Cut  # for inputs on which every element is compared
    sample: Cut  # for the further sets, which fill its last slab alone


def parts_of(kernel: Kernel) -> list[Component]:
    links = [(t.name, op.output.name) for op in kernel.ops for t in _tensors(op)]
    groups = components(tensors_of(kernel), links)
    group_of = {name: number for number, group in enumerate(groups) for name in group}
    pieces: list[tuple[list[Tensor], list[Tensor], list[Op]]] = [([], [], []) for _ in groups]
    for side, tensors in enumerate((kernel.inputs, kernel.outputs)):
        for tensor in tensors:
            pieces[group_of[tensor.name]][side].append(tensor)  # type: ignore[arg-type]
    for op in kernel.ops:
        pieces[group_of[op.output.name]][2].append(op)
    kernels = (
        replace(
            kernel, inputs=tuple(ins), outputs=tuple(outs), ops=tuple(ops), segments=(), stitched=()
        )
        for ins, outs, ops in pieces
    )
    return [Component(one, _cut(one, _SLAB), _cut(one, _SAMPLE)) for one in kernels]


def _tensors(op: Op) -> list[Tensor]:
    return [tensor for tensor in (*op.inputs, *op.outputs) if not tensor.is_constant]


def _cut(kernel: Kernel, most: int) -> Cut:
    tensors = tensors_of(kernel)
    sizes = {name: tensor.static_size for name, tensor in tensors.items()}
    # A trap is looked for in the slab, so there must be no other elements.
    if max(sizes.values()) <= most or any(map(may_trap, kernel.ops)):
        return Cut(kernel, kernel, {})
    units: dict[Axis, int] = {}
    for axis in sorted(_free_axes(kernel), key=lambda axis: -_inner(axis, tensors)):
        names = [name for name, _ in axis.dimensions]
        fitting = axis.unit * most // max(1, *(sizes[name] for name in names))
        # It saves nothing to go below the tensors that the axis does not cut.
        others = max((size for name, size in sizes.items() if name not in names), default=0)
        fitting = max(
            fitting,
            min(axis.unit * others // max(1, *(sizes[name] for name in names)), _SHORTEST_ROW),
        )
        wanted = max(fitting, 2, -(-_SHORTEST_ROW // _inner(axis, tensors)))
        if wanted < axis.unit:
            units[axis] = wanted
            sizes.update({name: sizes[name] // axis.unit * wanted for name in names})
    slab = resized(kernel, units) if units else None
    return Cut(kernel, slab, units) if slab else Cut(kernel, kernel, {})


def _inner(axis: Axis, tensors: Mapping[str, Tensor]) -> int:
    """The elements that lie side by side for each unit of the axis, in its largest tensor."""
    name, n = max(axis.dimensions, key=lambda dimension: tensors[dimension[0]].size)
    return max(math.prod(tensors[name].static_shape[n:]) // axis.unit, 1)


def _free_axes(kernel: Kernel) -> Iterator[Axis]:
    """Those along which no operator mixes elements."""
    for axis in axes_of(kernel):
        names = {name for name, _ in axis.dimensions}
        if len(names) == len(axis.dimensions) and all(_keeps(op, names) for op in kernel.ops):
            yield axis


def _keeps(op: Op, names: set[str]) -> bool:
    if names.isdisjoint(tensor.name for tensor in _tensors(op)):
        return True
    family = OPERATORS[op.name].family
    stored = [tensor.shape for tensor in op.inputs]
    if family == "elementwise" and any(map(may_differ, operand_shapes(op), stored)):
        return False
    return family in _LOCAL and (op.is_assignment or op.output.name in names)
