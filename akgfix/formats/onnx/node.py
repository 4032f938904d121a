"""One ONNX node while it is translated."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from akgfix.formats.builder import Builder
from akgfix.formats.symbols import Symbols
from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DTYPES, FLOAT32, DType
from akgfix.ir.graph import Shape, Tensor
from akgfix.ir.sizes import Extent, Size, always_equal, is_symbolic, may_differ, symbols_in, unbound
from akgfix.ops.base import AS_IN_ONNX, ONNX, normal_axis
from akgfix.support.errors import InvalidError, UnsupportedError, located, require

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


def text_of(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def opset_of(owner: Any) -> int:
    return max((e.version for e in owner.opset_import if e.domain in ("", "ai.onnx")), default=0)


def array_of(tensor: Any) -> Array:
    import onnx

    with located(f"tensor {text_of(tensor.name)}"):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise UnsupportedError("data in an external file is not read")
        dtype_of(tensor.data_type)
        try:
            return onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError) as error:
            raise InvalidError(f"its data does not fit its shape ({error})") from None


def extents_array(values: Any) -> Array:
    """Of int64; or of objects, which stand for that, if some are symbols."""
    array = np.array(values, object)
    try:
        return array if is_symbolic(array.flat) else array.astype(np.int64)
    except OverflowError:
        raise InvalidError("an extent does not fit int64") from None


def _dtype_of_array(array: Array) -> DType:
    return DTYPES["int64" if array.dtype == object else array.dtype.name]


@dataclass
class Graph:
    """The values so far. A function's body, or a branch, has a Graph inside its caller's."""

    builder: Builder
    symbols: Symbols
    opset: int
    functions: Mapping[tuple[str, str, str], Any]  # the model's own
    tensors: ChainMap[str, Tensor] = field(default_factory=ChainMap)
    known: ChainMap[str, Array] = field(default_factory=ChainMap)  # initializers and constants
    initializers: set[str] = field(default_factory=set)
    weights: dict[str, Array] = field(default_factory=dict)  # the values of inputs, unless given
    overridable: dict[str, Tensor] = field(default_factory=dict)  # initializers that are inputs
    # For a value that the kernel computes: the symbols whose binding would make it a constant.
    awaits: dict[str, tuple[str, ...]] = field(default_factory=dict)
    visited: list[None] = field(default_factory=list)  # one for each node

    def add_initializers(self, proto: Any) -> None:
        arrays = {text_of(tensor.name): array_of(tensor) for tensor in proto.initializer}
        self.known.update(arrays)
        self.initializers.update(arrays)

    def add_input(self, tensor: Tensor) -> None:
        if tensor.name in self.known:
            self.overridable[tensor.name] = tensor
        else:
            self.tensors[tensor.name] = self.builder.input(
                tensor.name, shape_of(tensor), tensor.dtype.name
            )

    def is_constant(self, name: str) -> bool:
        """Inside a function, a 16-bit constant may be hidden by its float32 form."""
        if name not in self.known or name in self.overridable:
            return False
        return name not in self.tensors or self.tensors[name].dtype == _dtype_of_array(
            self.known[name]
        )

    def is_weight(self, name: str) -> bool:
        """It stays an input of the kernel, under its own name."""
        array = self.known[name]
        return name in self.initializers and array.size > 1 and array.dtype.kind not in "biu"

    def array(self, name: str) -> Array:
        array = self.known[name]
        if name in self.overridable:  # so that a run can tell if it is given another value
            self.weights[name] = array
        return (
            extents_array(self.symbols.resolved(array.tolist())) if array.dtype == object else array
        )

    def shape(self, name: str) -> Shape:
        return self.known[name].shape if self.is_constant(name) else shape_of(self.tensor(name))

    def dtype(self, name: str) -> DType:
        return (
            _dtype_of_array(self.known[name]) if self.is_constant(name) else self.tensor(name).dtype
        )

    def types(self, names: Sequence[str]) -> dict[str, Any]:
        """For ONNX's inference, to which a symbol is an unknown extent."""
        from onnx import helper

        return {
            name: helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype(name).numpy)),
                [None if is_symbolic([n]) else n for n in self.shape(name)],
            )
            for name in filter(None, names)
        }

    def note_symbols(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        if all(self.is_constant(name) or name in self.awaits for name in inputs):
            names = tuple(dict.fromkeys(n for name in inputs for n in self.symbols_of(name)))
            self.awaits.update(dict.fromkeys(outputs if names else (), names))

    def symbols_of(self, name: str) -> tuple[str, ...]:
        has_some = name in self.known and self.known[name].dtype == object
        return symbols_in(self.array(name).flat) if has_some else self.awaits.get(name, ())

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            require(name in self.known, f"tensor {name} is not defined")
            # It is kept in the scope of the value, so that all who use that share one input.
            depth = next(n for n, scope in enumerate(self.known.maps) if name in scope)
            self.tensors.maps[depth][name] = self._as_tensor(name, self.array(name))
        return self.symbols.resolved(self.tensors[name])

    def _as_tensor(self, name: str, array: Array) -> Tensor:
        builder, declared = self.builder, self.overridable.get(name)
        if array.dtype == object and array.size > 1:
            parts = (builder.constant(n, "int64") for n in array.flat)
            return builder.op(
                "Reshape", builder.op("Concat", *parts, axis=0), shape=list(array.shape)
            )
        if array.size == 1 and array.dtype.kind != "c" and not declared:
            value = array.item() if array.dtype.kind in "biuO" else float(array.ravel()[0])
            tensor = builder.constant(value, self.dtype(name).name)
            return replace(tensor, shape=array.shape or (1,), rank0=not array.ndim)
        tensor = builder.input(
            name, shape_of(declared) if declared else array.shape, array.dtype.name
        )
        self.weights[tensor.name] = array
        return tensor


@dataclass
class Node:
    graph: Graph
    inputs: Sequence[str]
    outputs: Sequence[str]
    attrs: dict[str, Any]  # those not yet taken

    @classmethod
    def of(cls, proto: Any, graph: Graph) -> Node:
        from onnx import helper

        require(proto.output, "it has 0 outputs")
        values = {text_of(a.name): helper.get_attribute_value(a) for a in proto.attribute}
        attrs = {name: text_of(v) if isinstance(v, bytes) else v for name, v in values.items()}
        return cls(graph, [*map(text_of, proto.input)], [*map(text_of, proto.output)], attrs)

    @property
    def output(self) -> str:
        return self.outputs[0]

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
        if (given := self.inputs[position]) not in self.graph.known:
            problem, symbols = (
                f"its {name} ({given}) is only known at run time",
                self.graph.symbols_of(given),
            )
            raise unbound(problem, symbols) if symbols else UnsupportedError(problem)
        return list(self.graph.array(given).ravel().tolist())

    def axis(self, default: int | None, rank: int) -> int:
        axis = self.take("axis", default)
        if not isinstance(axis, int):
            raise InvalidError("attribute axis must be an integer")
        return normal_axis(axis, rank)

    def op(self, operator: str, *operands: Tensor | float | Size, **attrs: Any) -> Tensor:
        """Add an operator. Its result has rank 0 if all its operands have."""
        attrs |= {ONNX: True} if operator in AS_IN_ONNX else {}
        result = self.graph.builder.op(operator, *operands, name=f"{self.output}_part", **attrs)
        scalars = all(x.rank0 for x in operands if isinstance(x, Tensor))
        return replace(result, rank0=scalars and always_equal(result.shape, (1,)))

    def reshaped(self, x: Tensor, shape: Sequence[Extent]) -> Tensor:
        if may_differ(x.shape, tuple(shape) or (1,)):
            x = self.op("Reshape", x, shape=list(shape) or [1])
        return replace(x, rank0=not shape)

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype == dtype else self.op("Cast", x, dst_type=dtype.name)

    def widened(self, x: Tensor) -> Tensor:
        """A runtime computes 16-bit floats in float32, and rounds an operator's result once."""
        return self.cast(x, FLOAT32) if x.dtype.is_float and x.dtype.size < 4 else x


Translation = Callable[[Node], Tensor | list[Tensor]]
