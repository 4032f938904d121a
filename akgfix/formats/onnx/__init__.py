"""Import an ONNX model as one kernel. What has no counterpart is refused by name."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from akgfix.formats.builder import Builder
from akgfix.formats.onnx.node import Graph, Node, dtype_of, shape_of
from akgfix.formats.onnx.operators import TRANSLATIONS
from akgfix.formats.reader import check_shape
from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Tensor
from akgfix.support import limits
from akgfix.support.errors import (
    InvalidError,
    UnsupportedError,
    brief,
    located,
    require,
    suggestion,
)


def read_model(data: bytes) -> Kernel:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise UnsupportedError("reading ONNX needs the onnx package: pip install onnx") from None
    try:
        model = onnx.load_model_from_string(data)
    except (DecodeError, UnicodeError):
        raise InvalidError("it is no ONNX model, or is cut off") from None
    require(model.graph.output, "it is no ONNX model: it has no graph with outputs")
    limits.within(len(model.graph.node), limits.OPERATORS, "the number of operators")
    opsets = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    graph = Graph(Builder(_text(model.graph.name) or "model"), max(opsets, default=0))
    graph.known.update((_text(t.name), _array(t)) for t in model.graph.initializer)
    produced = (name for node in model.graph.node for name in node.output)
    graph.builder.reserve(
        map(_text, [*graph.known, *(v.name for v in model.graph.input), *produced])
    )
    for value in model.graph.input:
        if (name := _text(value.name)) not in graph.known:
            with located(f"input {name}"):
                graph.tensors[name] = graph.builder.input(name, *_declared(value))
    for number, node in enumerate(model.graph.node):
        with located(f"node {number} ({node.op_type[:60]})"):
            _translate(node, graph)
    return _finished(graph, model)


def _text(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


def _array(tensor: Any) -> Array:
    import onnx

    with located(f"tensor {_text(tensor.name)}"):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise UnsupportedError("data in an external file is not read")
        dtype_of(tensor.data_type)
        try:
            return onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError) as error:
            raise InvalidError(f"its data does not fit its shape ({error})") from None


def _declared(value: Any) -> tuple[list[int], str]:
    if not value.type.HasField("tensor_type") or not value.type.tensor_type.HasField("shape"):
        raise UnsupportedError("only tensors of known rank are supported")
    tensor_type = value.type.tensor_type
    for axis, dimension in enumerate(tensor_type.shape.dim):
        if not dimension.HasField("dim_value") or dimension.dim_value < 0:
            raise UnsupportedError(f"dimension {axis} ({dimension.dim_param or '?'}) is dynamic")
    shape = [dimension.dim_value for dimension in tensor_type.shape.dim]
    check_shape(shape, _text(value.name))
    return shape, dtype_of(tensor_type.elem_type).name


def _translate(proto: Any, graph: Graph) -> None:
    import onnx

    kind = _text(proto.op_type)
    if proto.domain not in ("", "ai.onnx") or kind not in (*TRANSLATIONS, "Constant"):
        name = f"{proto.domain}.{kind}" if proto.domain else kind
        raise UnsupportedError(
            f"operator {brief(name)} is not supported{suggestion(name, TRANSLATIONS)}"
        )
    # Other old forms differ in their attributes, and are refused for those.
    if graph.opset < (6 if kind == "Tile" else 1):
        raise UnsupportedError(f"its form in opset {graph.opset} is not supported")
    require(len(proto.output) == 1, f"it has {len(proto.output)} outputs, expected 1")
    output = _text(proto.output[0])
    require(output not in graph.tensors and output not in graph.known, f"{output} is defined twice")
    try:
        values = {_text(a.name): onnx.helper.get_attribute_value(a) for a in proto.attribute}
        attrs = {name: _text(v) if isinstance(v, bytes) else v for name, v in values.items()}
        node = Node(graph, [_text(name) for name in proto.input], output, attrs)
        if kind == "Constant":
            graph.known[output] = _constant(node)
        else:
            result = TRANSLATIONS[kind](node)
            check_shape(list(result.shape), output)
            graph.tensors[output] = graph.builder.named(result, output)
    except (TypeError, ValueError, IndexError) as error:
        raise InvalidError(f"its attributes or inputs are malformed ({error})") from None
    for name in node.attrs:
        raise UnsupportedError(f"attribute {brief(name)} is not supported")


def _constant(node: Node) -> Array:
    for suffix, dtype in (("float", "f4"), ("floats", "f4"), ("int", "i8"), ("ints", "i8")):
        if f"value_{suffix}" in node.attrs:
            return np.array(node.take(f"value_{suffix}"), dtype)
    if not hasattr(node.attrs.get("value"), "data_type"):
        raise UnsupportedError(
            f"attribute {brief(next(iter(node.attrs), 'value'))} is not supported"
        )
    return _array(node.take("value"))


def _finished(graph: Graph, model: Any) -> Kernel:
    outputs: list[Tensor] = []
    for value in model.graph.output:
        name = _text(value.name)
        with located(f"output {name}"):
            tensor = graph.tensor(name)
            tensor = graph.builder.named(tensor, name) if tensor.is_constant else tensor
            tensor_type, shape = value.type.tensor_type, shape_of(tensor)
            if tensor_type.elem_type and dtype_of(tensor_type.elem_type) != tensor.dtype:
                raise InvalidError(
                    f"it is declared {dtype_of(tensor_type.elem_type)}, but is {tensor.dtype}"
                )
            declared = [
                d.dim_value if d.HasField("dim_value") else None for d in tensor_type.shape.dim
            ]
            fits = len(declared) == len(shape) and all(
                d in (None, n) for d, n in zip(declared, shape, strict=False)
            )
            require(fits or not declared, f"it is declared {declared}, but has shape {list(shape)}")
            outputs.append(tensor)
    kernel = graph.builder.build(*outputs)
    return replace(kernel, weights=graph.weights, extra={**kernel.extra, "platform": "ONNX"})
