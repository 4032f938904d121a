"""A composite kernel as a graph of operators on named tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from akgfix.ir.dtypes import DType
from akgfix.ir.sizes import (
    Extent,
    Size,
    all_known,
    always_equal,
    known,
    may_differ,
    product,
    symbols_in,
    unbound,
)
from akgfix.ir.where import Whereabouts, whereabouts

Shape = tuple[Extent, ...]
StaticShape = tuple[int, ...]
DEFAULT_FORMAT = "DefaultFormat"
NZ = "FRACTAL_NZ"
PRODUCT_FEATURE = "avx"  # what AKG assumes for a matrix product on a CPU, if the file names none


@dataclass(frozen=True, slots=True)
class Tensor:
    """A dense row-major tensor, or a scalar constant when it has a `value`."""

    name: str
    shape: Shape  # never (): a scalar is (1,)
    dtype: DType
    format: str = field(default=DEFAULT_FORMAT, compare=False)
    value: float | Size | None = None
    rank0: bool = field(default=False, compare=False)  # its source spells the shape []
    # Its source names no format. AKG then compiles some kernels that it otherwise aborts on.
    formatless: bool = field(default=False, compare=False)

    @property
    def static_shape(self) -> StaticShape:
        """Raises UnboundError if it holds a symbol, as do the other static properties."""
        return all_known(self.shape)

    @property
    def size(self) -> Extent:
        return product(self.shape)

    @property
    def static_size(self) -> int:
        return known(self.size)

    @property
    def nbytes(self) -> Extent:
        return self.size * self.dtype.size

    @property
    def static_nbytes(self) -> int:
        return known(self.nbytes)

    @property
    def static_value(self) -> float | None:
        return known(self.value) if isinstance(self.value, Size) else self.value

    @property
    def is_constant(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        return f"{self.name} {self.dtype}{list(self.shape)}"


@dataclass(frozen=True, slots=True)
class Spelling:
    """How a file wrote an operator. It has no effect on values; the writer follows it."""

    groups: tuple[int, ...] = ()  # operands per `input_desc` group
    attr_operands: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # version 2
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Op:
    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    feature: str = PRODUCT_FEATURE  # the kernel's, which fixes the layout of packed operands
    spelling: Spelling = field(default_factory=Spelling, compare=False)

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def is_assignment(self) -> bool:
        return self.name in ("Assign", "InplaceAssign")

    @property
    def has_fake_output(self) -> bool:
        """Its result takes an argument slot that is never written."""
        if self.name == "Assign":  # MindSpore's optimizers declare it as [1], whatever they assign
            return always_equal(self.output.shape, (1,)) and may_differ(self.inputs[0].shape, (1,))
        return self.name == "InplaceAssign" and bool(self.attrs.get("fake_output"))


@dataclass(frozen=True, slots=True)
class Kernel:
    name: str
    process: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    ops: tuple[Op, ...]
    version: int = 0
    target_info: Mapping[str, Any] = field(default_factory=dict)
    segments: tuple[tuple[str, ...], ...] = ()  # output names of each `parallel_fusion` group
    stitched: tuple[str, ...] = ()  # tensors after which `buffer_stitch` cuts the graph
    extra: Mapping[str, Any] = field(default_factory=dict, compare=False)  # kept for the writer
    weights: Mapping[str, Any] = field(
        default_factory=dict, compare=False
    )  # an ONNX model's own inputs
    # The source's other names for extents, each with what it has turned out to be.
    aliases: Mapping[str, Extent] = field(default_factory=dict, compare=False)
    in_graphs: Whereabouts | None = field(default=None, compare=False)  # by MindSpore's dumps

    @property
    def where(self) -> Whereabouts:
        scopes = (str(op.spelling.extra.get("ptr_address", "")) for op in self.ops)
        return self.in_graphs or whereabouts(scopes)

    @property
    def symbols(self) -> tuple[str, ...]:
        """The extents that are unbound, in order of appearance."""
        tensors = (*self.inputs, *(tensor for op in self.ops for tensor in op.outputs))
        return symbols_in(extent for tensor in tensors for extent in tensor.shape)

    @property
    def real_outputs(self) -> tuple[Tensor, ...]:
        fake = {op.output.name for op in self.ops if op.has_fake_output}
        return tuple(tensor for tensor in self.outputs if tensor.name not in fake)


def require_static(kernel: Kernel, who: str) -> None:
    if symbols := kernel.symbols:
        raise unbound(f"{who} needs static shapes", symbols)


def producers(ops: Iterable[Op]) -> dict[str, int]:
    """The position of the operator that defines each tensor."""
    return {tensor.name: n for n, op in enumerate(ops) for tensor in op.outputs}


def ancestors(ops: tuple[Op, ...], defined: Mapping[str, int], names: Iterable[str]) -> set[int]:
    """Positions of the operators that `names` are computed from; `defined` is `producers(ops)`."""
    found: set[int] = set()
    pending = list(names)
    while pending:
        position = defined.get(pending.pop())
        if position is not None and position not in found:
            found.add(position)
            pending += [t.name for t in ops[position].inputs if not t.is_constant]
    return found


class Names:
    """Hands out names that differ from those taken so far."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._count: dict[str, int] = {}

    @classmethod
    def of(cls, kernel: Kernel) -> Names:
        used = (t.name for op in kernel.ops for t in (*op.inputs, *op.outputs))
        return cls([*(t.name for t in kernel.inputs), *used])

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._count[stem] = self._count.get(stem, 1) + 1
            name = f"{stem}_{self._count[stem]}"
        self._taken.add(name)
        return name
