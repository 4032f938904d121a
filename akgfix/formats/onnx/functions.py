"""The bodies of operators that ONNX, or the model, defines as functions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from akgfix.formats.onnx.node import dtype_of
from akgfix.ir.dtypes import DType
from akgfix.support.errors import InvalidError

# They mean the same in every opset, but only the later ones have a body.
_UNCHANGED = frozenset(
    "Elu HardSigmoid LeakyRelu PRelu Selu Shrink Softsign ThresholdedRelu".split()
)


def schema_of(proto: Any, opset: int) -> Any:
    from onnx import defs

    is_known = proto.domain in ("", "ai.onnx") and defs.has(proto.op_type, opset)
    return defs.get_schema(proto.op_type, opset) if is_known else None


def schema_with_body(proto: Any, opset: int) -> Any:
    schema = schema_of(proto, max(opset, 18) if proto.op_type in _UNCHANGED else opset)
    return (
        schema
        if schema and (schema.has_function or schema.has_context_dependent_function)
        else None
    )


def result_types(
    proto: Any, opset: int, types: Mapping[str, Any], data: Mapping[str, Any] | None = None
) -> list[Any]:
    """By ONNX's own inference, which also checks the node."""
    import onnx

    imports = [onnx.helper.make_opsetid("", opset)]
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema_of(proto, opset), proto, dict(types), dict(data or {}), opset_imports=imports
        )
    except Exception as error:  # its own kinds, and whatever its C++ throws
        raise InvalidError(f"ONNX rejects it: {' '.join(str(error).split())[:200]}") from None
    return [found.get(name, onnx.TypeProto()).tensor_type for name in proto.output]


def result_dtypes(proto: Any, opset: int, types: Mapping[str, Any]) -> list[DType | None]:
    return [
        dtype_of(t.elem_type) if t.elem_type else None for t in result_types(proto, opset, types)
    ]


def body_of(proto: Any, opset: int, types: Mapping[str, Any]) -> Any:
    import onnx

    schema = schema_with_body(proto, opset)
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((n for n in versions if n <= opset), default=min(versions))
    if schema.has_function:
        body = schema.get_function_with_opset_version(version)
    else:
        given = [types.get(name, onnx.TypeProto()).SerializeToString() for name in proto.input]
        body = schema.get_context_dependent_function_with_opset_version(
            version, proto.SerializeToString(), given
        )
    function = onnx.FunctionProto.FromString(body)
    if not function.node:
        raise InvalidError("ONNX has no body for it with these inputs and attributes")
    function.attribute_proto.extend(
        a.default_value for a in schema.attributes.values() if a.default_value.name
    )
    return function


def inlined(proto: Any, function: Any, tag: str) -> tuple[list[Any], list[str]]:
    """The nodes that one call stands for, and the names of its results among them."""
    from onnx import helper, inliner

    callee, call = type(function)(), type(proto)()
    callee.CopyFrom(function)
    call.CopyFrom(proto)
    callee.domain = call.domain = "akgfix"  # so that only this call is expanded
    callee.name, given = call.op_type, {attribute.name for attribute in call.attribute}
    call.attribute.extend(a for a in function.attribute_proto if a.name not in given)
    imports = [*function.opset_import, helper.make_opsetid("akgfix", 1)]
    graph = helper.make_graph([call], "call", [], [])
    try:
        model = inliner.inline_local_functions(
            helper.make_model(graph, functions=[callee], opset_imports=imports)
        )
    except Exception as error:
        raise InvalidError(f"ONNX cannot expand it: {' '.join(str(error).split())[:200]}") from None
    nodes = list(model.graph.node)
    # Each call gets names of its own.
    new = {name: f"{name}_{tag}" for node in nodes for name in node.output if name}
    _rename(nodes, new)
    return nodes, [new.get(name, name) for name in proto.output]


def _rename(nodes: Any, new: Mapping[str, str]) -> None:
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [new.get(name, name) for name in names]
        for attribute in node.attribute:
            _rename(attribute.g.node, new)
