"""Import an ONNX model as one kernel. What has no counterpart is refused by name."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from akgfix.formats.builder import Builder
from akgfix.formats.onnx.node import Graph, dtype_of, opset_of, shape_of, text_of
from akgfix.formats.onnx.walk import translate_all
from akgfix.formats.reader import check_shape
from akgfix.formats.symbols import FREE, Binding, Symbols
from akgfix.ir.graph import Kernel, Tensor, ancestors, producers
from akgfix.ir.sizes import Extent, Size, UnboundError
from akgfix.support import limits
from akgfix.support.errors import InvalidError, UnsupportedError, located, require

_LEAST_VERSION = (1, 19)  # older ones give wrong numbers for bfloat16


def read_model(data: bytes, binding: Binding = FREE) -> Kernel:
    model, symbols = _parsed(data), Symbols()
    # Before IR version 4, a graph lists every initializer among its inputs.
    constants = {text_of(t.name) for t in model.graph.initializer if model.ir_version < 4}
    inputs = [_input(v, symbols) for v in model.graph.input if text_of(v.name) not in constants]
    with symbols.naming_errors():
        if binding.sizes and symbols:  # the unnamed ones are counted after inference
            with suppress(UnboundError):
                _kernel(model, inputs, symbols)
            symbols.give_names()
        symbols.bind_sizes(binding)
        defaults = {text_of(t.name): tuple(t.dims) for t in model.graph.initializer}
        symbols.bind_shapes(inputs, {**defaults, **binding.shapes} if binding.shapes else {})
        return _kernel(model, symbols.resolved(inputs), symbols)


def _parsed(data: bytes) -> Any:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise UnsupportedError("reading ONNX needs the onnx package: pip install onnx") from None
    if tuple(map(int, onnx.__version__.split(".")[:2])) < _LEAST_VERSION:
        raise UnsupportedError(f"reading ONNX needs onnx 1.19 or later, not {onnx.__version__}")
    try:
        model = onnx.load_model_from_string(data)
    except (DecodeError, UnicodeError):
        raise InvalidError("it is no ONNX model, or is cut off") from None
    require(model.graph.output, "it is no ONNX model: it has no graph with outputs")
    limits.within(len(model.graph.node), limits.OPERATORS, "the number of operators")
    return model


def _input(value: Any, symbols: Symbols) -> Tensor:
    def extent(dimension: Any) -> Extent:
        if dimension.HasField("dim_value") and dimension.dim_value >= 0:
            return int(dimension.dim_value)
        text = text_of(dimension.dim_param)
        return symbols.unnamed() if text in ("", "?", "-1") else symbols.named(text)

    name, tensor_type = text_of(value.name), value.type.tensor_type
    with located(f"input {name}"):
        if not value.type.HasField("tensor_type") or not tensor_type.HasField("shape"):
            raise UnsupportedError("only tensors of known rank are supported")
        shape = tuple(map(extent, tensor_type.shape.dim))
        return Tensor(name, shape or (1,), dtype_of(tensor_type.elem_type), rank0=not shape)


def _kernel(model: Any, inputs: Sequence[Tensor], symbols: Symbols) -> Kernel:
    builder = Builder.sharing(text_of(model.graph.name) or "model", symbols)
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    graph = Graph(builder, symbols, opset_of(model), functions)
    graph.add_initializers(model.graph)
    produced = [text_of(name) for node in model.graph.node for name in node.output]
    builder.reserve([*graph.known, *(tensor.name for tensor in inputs), *produced])
    for tensor in inputs:
        with located(f"input {tensor.name}"):
            check_shape(tensor.shape, tensor.name)
            graph.add_input(tensor)
    translate_all(model.graph.node, graph)
    outputs = [_output(value, graph) for value in model.graph.output]
    kernel = builder.build(*outputs)
    # A function computes all its results, wanted or not.
    used = ancestors(kernel.ops, producers(kernel.ops), [*produced, *(t.name for t in outputs)])
    return replace(
        kernel,
        ops=tuple(kernel.ops[n] for n in sorted(used)) or kernel.ops,
        weights=graph.weights,
        extra={**kernel.extra, "platform": "ONNX"},
    )


def _output(value: Any, graph: Graph) -> Tensor:
    name, tensor_type = text_of(value.name), value.type.tensor_type
    with located(f"output {name}"):
        tensor = graph.tensor(name)
        tensor = tensor if tensor.name == name else graph.builder.named(tensor, name)
        if tensor_type.elem_type and (dtype := dtype_of(tensor_type.elem_type)) != tensor.dtype:
            raise InvalidError(f"it is declared {dtype}, but is {tensor.dtype}")
        declared = [d.dim_value if d.HasField("dim_value") else -1 for d in tensor_type.shape.dim]
        shape = shape_of(tensor)
        pairs = zip(declared, shape, strict=False)
        fits = len(declared) == len(shape) and all(
            isinstance(n, Size) or d in (-1, n) for d, n in pairs
        )
        require(fits or not declared, f"it is declared {declared}, but has shape {list(shape)}")
        return tensor
