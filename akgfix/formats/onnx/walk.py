"""Take an ONNX graph node by node: fold it, translate it, or expand the function that it calls."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from akgfix.formats.onnx import folding, functions
from akgfix.formats.onnx.layout import TRANSLATIONS as LAYOUTS
from akgfix.formats.onnx.node import Graph, Node, array_of, opset_of, text_of
from akgfix.formats.onnx.normalization import TRANSLATIONS as NORMALIZATIONS
from akgfix.formats.onnx.operators import TRANSLATIONS as COMPUTATIONS
from akgfix.formats.reader import check_shape
from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.graph import Tensor
from akgfix.support import limits
from akgfix.support.errors import (
    InvalidError,
    UnsupportedError,
    brief,
    located,
    require,
    suggestion,
)

TRANSLATIONS = {**COMPUTATIONS, **LAYOUTS, **NORMALIZATIONS}
_DEEPEST = 32  # calls inside calls


def translate_all(nodes: Iterable[Any], graph: Graph, depth: int = 0) -> None:
    limits.within(depth, _DEEPEST, "the depth of calls")
    for number, proto in enumerate(nodes):
        graph.visited.append(None)
        limits.within(len(graph.visited), 10 * limits.OPERATORS, "the number of nodes in functions")
        place = f"node {number} ({proto.op_type[:60]})"
        with located(f"in its body, {place}" if depth else place):
            try:
                _translate(proto, graph, depth)
            except (TypeError, ValueError, IndexError) as error:
                raise InvalidError(f"its attributes or inputs are malformed ({error})") from None


def _translate(proto: Any, graph: Graph, depth: int) -> None:
    kind = text_of(proto.op_type)
    kind = kind if proto.domain in ("", "ai.onnx") else f"{text_of(proto.domain)}.{kind}"
    node = Node.of(proto, graph)
    for name in filter(None, node.outputs):
        require(name not in graph.tensors and name not in graph.known, f"{name} is defined twice")
    # Other old forms differ in their attributes, and are refused for those.
    if kind in TRANSLATIONS and graph.opset < (6 if kind == "Tile" else 1):
        raise UnsupportedError(f"its form in opset {graph.opset} is not supported")
    if kind == "Constant":
        graph.known[node.output] = _constant(node)
    elif kind == "If":
        _take_branch(node, depth)
    elif folding.fold(kind, proto, node, kind in TRANSLATIONS):
        return
    elif kind in TRANSLATIONS:
        results = TRANSLATIONS[kind](node)
        _define(node, results if isinstance(results, list) else [results])
        for name in node.attrs:
            raise UnsupportedError(f"attribute {brief(name)} is not supported")
    elif not _expand(proto, node, depth):
        hint = suggestion(kind, TRANSLATIONS)
        raise UnsupportedError(f"operator {brief(kind)} is not supported{hint}")


def _define(node: Node, results: Sequence[Tensor]) -> None:
    if any(node.outputs[len(results) :]):
        raise UnsupportedError(f"it has {len(node.outputs)} outputs, expected {len(results)}")
    for name, result in zip(node.outputs, results, strict=False):
        if name:
            check_shape(result.shape, name)
            node.graph.tensors[name] = node.graph.builder.named(result, name)


def _constant(node: Node) -> Array:
    for suffix, dtype in (("float", "f4"), ("floats", "f4"), ("int", "i8"), ("ints", "i8")):
        if f"value_{suffix}" in node.attrs:
            return np.array(node.take(f"value_{suffix}"), dtype)
    if not hasattr(node.attrs.get("value"), "data_type"):
        name = next(iter(node.attrs), "value")
        raise UnsupportedError(f"attribute {brief(name)} is not supported")
    return array_of(node.take("value"))


def _take_branch(node: Node, depth: int) -> None:
    """Exporters write an If where the code asked about a shape."""
    (condition,) = node.static(0, "condition")
    branch, graph = node.take("then_branch" if condition else "else_branch"), node.graph
    require(hasattr(branch, "node"), "its branch is no graph")
    inner = replace(graph, tensors=graph.tensors.new_child(), known=graph.known.new_child())
    inner.add_initializers(branch)
    translate_all(branch.node, inner, depth + 1)
    _hand_over(inner, [text_of(value.name) for value in branch.output], node)


def _expand(proto: Any, node: Node, depth: int) -> bool:
    """Whether it calls a function. ONNX's own are computed in float32 at least, as runtimes do."""
    graph = node.graph
    function = graph.functions.get((proto.domain, proto.op_type, proto.overload))
    if not function and not functions.schema_with_body(proto, graph.opset):
        return False
    inner = replace(graph, tensors=graph.tensors.new_child(), known=graph.known.new_child())
    types = graph.types(node.inputs)
    declared = () if function else functions.result_dtypes(proto, graph.opset, types)
    for name in () if function else filter(None, node.inputs):
        if (dtype := graph.dtype(name)).is_float and dtype.size < 4:
            inner.tensors[name] = node.cast(graph.tensor(name), FLOAT32)
    function = function or functions.body_of(proto, graph.opset, inner.types(node.inputs))
    inner.opset = opset_of(function) or graph.opset
    nodes, results = functions.inlined(proto, function, f"{len(graph.visited)}")
    translate_all(nodes, inner, depth + 1)
    for name, wanted in zip(results, declared, strict=False):
        if name and wanted and inner.dtype(name) != wanted:
            inner.tensors[name] = node.cast(inner.tensor(name), wanted)
    _hand_over(inner, results, node)
    return True


def _hand_over(inner: Graph, results: Sequence[str], node: Node) -> None:
    require(
        len(results) == len(node.outputs),
        f"it has {len(node.outputs)} outputs, expected {len(results)}",
    )
    for ours, theirs in zip(node.outputs, results, strict=True):
        if ours and theirs in inner.known and theirs not in inner.tensors:
            node.graph.known[ours] = inner.known[theirs]
        elif ours:
            node.graph.tensors[ours] = node.graph.builder.named(inner.tensor(theirs), ours)
