"""One ONNX node while it is translated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from akgfix.formats.builder import Builder
from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DTYPES, DType
from akgfix.ir.graph import Shape, Tensor
from akgfix.ops.base import normal_axis
from akgfix.support.errors import InvalidError, UnsupportedError, require

_NAMES = {"FLOAT": "float32", "DOUBLE": "float64"}


def dtype_of(code: int) -> DType:
    from onnx import TensorProto

    known = code in TensorProto.DataType.values()
    name = TensorProto.DataType.Name(code) if known else str(code)
    if (ours := _NAMES.get(name, name.lower())) not in DTYPES:
        raise UnsupportedError(f"the element type {name} is not supported")
    return DTYPES[ours]


def shape_of(tensor: Tensor) -> Shape:
    """ONNX tells rank 0 from [1]."""
    return () if tensor.rank0 else tensor.shape


@dataclass
class Graph:
    builder: Builder
    opset: int
    tensors: dict[str, Tensor] = field(default_factory=dict)
    known: dict[str, Array] = field(default_factory=dict)  # initializers and constants
    weights: dict[str, Array] = field(default_factory=dict)  # those that became inputs

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            require(name in self.known, f"tensor {name} is not defined")
            array = self.known[name]
            if array.dtype.name not in DTYPES:
                raise UnsupportedError(f"the element type {array.dtype} of {name} is not supported")
            if array.size == 1 and array.dtype.kind != "c":
                value = array.item() if array.dtype.kind in "biu" else float(array.ravel()[0])
                tensor = self.builder.constant(value, array.dtype.name)
                self.tensors[name] = replace(
                    tensor, shape=array.shape or (1,), rank0=not array.ndim
                )
            else:
                self.tensors[name] = self.builder.input(name, array.shape, array.dtype.name)
                self.weights[self.tensors[name].name] = array
        return self.tensors[name]


@dataclass
class Node:
    graph: Graph
    inputs: Sequence[str]
    output: str
    attrs: dict[str, Any]  # those not yet taken

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and bool(self.inputs[position])

    def __getitem__(self, position: int) -> Tensor:
        require(self.has(position), f"input {position} is missing")
        return self.graph.tensor(self.inputs[position])

    @property
    def operands(self) -> list[Tensor]:
        return [self[position] for position in range(max(len(self.inputs), 1))]

    def take(self, name: str, default: Any = None) -> Any:
        value = self.attrs.pop(name, default)
        require(value is not None, f"attribute {name} is missing")
        return value

    def only(self, name: str, value: Any) -> None:
        """An attribute whose other values have no counterpart here."""
        if (given := self.take(name, value)) != value:
            raise UnsupportedError(f"attribute {name} = {given!r} is not supported")

    def static(self, position: int, name: str, default: Any = None) -> list[Any]:
        """An input that must be known now, or the attribute that older opsets have in its place."""
        if not self.has(position):
            return list(np.ravel(self.take(name, default)).tolist())
        if self.inputs[position] not in self.graph.known:
            raise UnsupportedError(
                f"its {name} ({self.inputs[position]}) is only known at run time"
            )
        return list(self.graph.known[self.inputs[position]].ravel().tolist())

    def axis(self, default: int | None, rank: int) -> int:
        axis = self.take("axis", default)
        if not isinstance(axis, int):
            raise InvalidError("attribute axis must be an integer")
        return normal_axis(axis, rank)

    def op(self, operator: str, *operands: Tensor | float, **attrs: Any) -> Tensor:
        """Add an operator. Its result has rank 0 if all its operands have."""
        result = self.graph.builder.op(operator, *operands, name=f"{self.output}_part", **attrs)
        scalars = all(x.rank0 for x in operands if isinstance(x, Tensor))
        return replace(result, rank0=scalars and result.shape == (1,))

    def reshaped(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        if x.shape != (tuple(shape) or (1,)):
            x = self.op("Reshape", x, shape=list(shape) or [1])
        return replace(x, rank0=not shape)

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype == dtype else self.op("Cast", x, dst_type=dtype.name)
