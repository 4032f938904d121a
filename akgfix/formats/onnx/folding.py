"""Compute now what needs no run: shapes, and the arithmetic that exporters do on them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from akgfix.formats.onnx import functions
from akgfix.formats.onnx.node import Node, dtype_of, extents_array
from akgfix.ir.arrays import Array, np
from akgfix.ir.sizes import UnboundError, product, symbols_in
from akgfix.support.errors import InvalidError

_SMALL = 64  # elements of what may be a shape. Anything larger is data, and is left to the kernel
_LARGEST = 1 << 20  # elements of a constant that no operator of ours could make
_ALSO_FOLDED = frozenset(
    "EyeLike GatherElements OneHot Tan Sinh Cosh Atanh BitShift BitwiseAnd BitwiseOr BitwiseXor "
    "BitwiseNot ScatterND TopK".split()
)
# These only move the elements of their first input, or of all that a slice names.
_MOVERS = "Identity Gather Slice Split Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile"
_MOVING = {
    **dict.fromkeys(_MOVERS.split(), slice(1)),
    "Concat": slice(None),
    "Where": slice(1, None),
}


def _truncated(a: int, b: int) -> int:
    if b == 0:
        raise InvalidError("it divides an extent by zero")
    return (abs(a) // abs(b)) * (1 if (a >= 0) == (b >= 0) else -1)


def _remainder(a: int, b: int) -> int:
    if a < 0 or b <= 0:  # its sign depends on the attribute fmod
        raise UnboundError("it takes a remainder of negative numbers")
    return a % b


_ARITHMETIC: dict[str, Callable[[int, int], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _truncated,
    "Mod": _remainder,
    "Max": max,
    "Min": min,
    "Equal": lambda a, b: a >= b >= a,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
}


def fold(kind: str, proto: Any, node: Node, has_translation: bool) -> bool:
    """Whether the node's outputs are now known."""
    graph, names = node.graph, list(filter(None, node.inputs))
    results: Sequence[Array] | None = None
    if kind in ("Shape", "Size"):
        shape = graph.shape(node.inputs[0])
        part = shape[node.attrs.get("start") : node.attrs.get("end")]
        results = [extents_array(part if kind == "Shape" else product(shape))]
    elif (has_translation or kind in _ALSO_FOLDED) and all(map(graph.is_constant, names)):
        arrays = [graph.array(name) if name else None for name in node.inputs]
        if any(array is not None and array.dtype == object for array in arrays):
            results = _with_symbols(kind, proto, node, arrays)
        elif not has_translation or not any(map(graph.is_weight, names)):
            results = _evaluated(proto, node, arrays, _SMALL if has_translation else _LARGEST)
    if results is None:
        graph.note_symbols(names, node.outputs)
        return False
    graph.known.update((name, r) for name, r in zip(node.outputs, results, strict=False) if name)
    return True


def _evaluated(proto: Any, node: Node, arrays: Sequence[Array], most: int) -> list[Array] | None:
    """By ONNX's reference evaluator, once its inference has shown that the results are small."""
    import onnx
    from onnx.reference import ReferenceEvaluator

    opset = node.graph.opset
    given = {name: array for name, array in zip(node.inputs, arrays, strict=True) if name}
    if not functions.schema_of(proto, opset) or any(a.size > most for a in given.values()):
        return None
    data = {name: onnx.numpy_helper.from_array(array) for name, array in given.items()}
    types = {n: onnx.helper.make_tensor_type_proto(t.data_type, t.dims) for n, t in data.items()}
    found = functions.result_types(proto, opset, types, data)
    for result in found:
        extents = [d.dim_value if d.HasField("dim_value") else most + 1 for d in result.shape.dim]
        if not result.HasField("shape") or math.prod(max(n, 1) for n in extents) > most:
            return None
    inputs, outputs = (
        [onnx.helper.make_empty_tensor_value_info(name) for name in names]
        for names in (given, proto.output)
    )
    try:
        with np.errstate(all="ignore"):
            graph = onnx.helper.make_graph([proto], "fold", inputs, outputs)
            results = ReferenceEvaluator(graph, opsets={proto.domain: opset}).run(None, given)
    except Exception:  # it lacks some old forms. A translation has them, or says what is wrong
        return None
    return [np.asarray(r, dtype_of(t.elem_type).numpy) for r, t in zip(results, found, strict=True)]


def _with_symbols(
    kind: str, proto: Any, node: Node, arrays: Sequence[Array]
) -> Sequence[Array] | None:
    data = _MOVING.get(kind, slice(1) if kind.startswith("Reduce") else slice(None))
    if any(array is None for array in arrays[data]):  # its translation says what is missing
        return None
    if kind in _MOVING:
        return _moved(proto, node, arrays, data)
    if kind in ("Cast", "CastLike"):
        to = node.graph.dtype(node.inputs[1]) if node.has(1) else dtype_of(node.attrs.get("to", 0))
        return arrays[:1] if to.name == "int64" and arrays[0].dtype == object else None
    if (
        kind in ("ReduceProd", "ReduceSum")
        and arrays[0].ndim == 1
        and "noop_with_empty_axes" not in {n for n, v in node.attrs.items() if v}
    ):
        total = (math.prod if kind == "ReduceProd" else sum)(arrays[0].tolist())
        return [extents_array([total] if node.attrs.get("keepdims", 1) else total)]
    if kind == "Neg":
        return [extents_array(-arrays[0])]
    if (
        kind not in _ARITHMETIC
        or math.prod(np.broadcast_shapes(*(a.shape for a in arrays))) > _SMALL
    ):
        return None
    try:
        result = reduce(np.frompyfunc(_ARITHMETIC[kind], 2, 1), (a.astype(object) for a in arrays))
    except UnboundError:  # then the kernel computes it
        return None
    is_test = kind.startswith(("Equal", "Less", "Greater"))
    return [np.array(result, bool) if is_test else extents_array(result)]


def _moved(proto: Any, node: Node, arrays: Sequence[Array], data: slice) -> list[Array] | None:
    """The evaluator moves the elements' numbers."""
    elements: list[int] = []
    numbered = list(arrays)
    for position in range(len(arrays))[data]:
        array = arrays[position]
        numbered[position] = np.arange(array.size).reshape(array.shape) + len(elements)
        elements += array.ravel().tolist()
    if any(a is not None and a.dtype == object for a in numbered) or not symbols_in(elements):
        return None
    results = _evaluated(proto, node, numbered, _SMALL)
    return results and [extents_array(np.array(elements, object)[result]) for result in results]
