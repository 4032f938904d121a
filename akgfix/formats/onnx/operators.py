"""Each ONNX operator in terms of ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from akgfix.formats.onnx.node import Node, dtype_of, shape_of
from akgfix.ir.dtypes import FLOAT32, FLOAT64, INT64
from akgfix.ir.graph import Tensor
from akgfix.ops.base import broadcast_shapes, normal_axis
from akgfix.support.errors import InvalidError, UnsupportedError, require

Translation = Callable[[Node], Tensor]
_REDUCTION_OPSETS = {"none": 0, "add": 16, "mul": 16, "max": 18, "min": 18}


def _same(ours: str) -> Translation:
    return lambda n: n.op(ours, *n.operands)


def _chain(ours: str) -> Translation:
    return lambda n: reduce(lambda a, b: n.op(ours, a, b), n.operands)


def _pow(n: Node) -> Tensor:
    if n[0].dtype == n[1].dtype:
        return n.op("Pow", n[0], n[1])
    wide = FLOAT64 if n[0].dtype.is_float or n[1].dtype.is_float else INT64
    return n.cast(n.op("Pow", n.cast(n[0], wide), n.cast(n[1], wide)), n[0].dtype)


def _mod(n: Node) -> Tensor:
    if n.take("fmod", 0):
        return n.op("Mod", n[0], n[1])
    if n[0].dtype.is_float:
        raise UnsupportedError("attribute fmod = 0 is not supported on floats")
    return n.op("FloorMod", n[0], n[1])


def _clip(n: Node) -> Tensor:
    x = n[0]
    for position, name, ours in ((1, "min", "Maximum"), (2, "max", "Minimum")):
        if n.has(position) or name in n.attrs:
            x = n.op(ours, x, n[position] if n.has(position) else n.take(name))
    return x


def _is_inf(n: Node) -> Tensor:
    wanted = [
        sign * math.inf
        for sign, side in ((1, "positive"), (-1, "negative"))
        if n.take(f"detect_{side}", 1)
    ]
    return n.op("IsInf", n[0]) if len(wanted) == 2 else n.op("Equal", n[0], (*wanted, math.nan)[0])


def _cast(n: Node) -> Tensor:
    for name in ("saturate", "round_mode"):  # they concern 8-bit floats alone, which are refused
        n.attrs.pop(name, None)
    return n.cast(n[0], n[1].dtype if n.has(1) else dtype_of(n.take("to")))


def _reshape(n: Node) -> Tensor:
    x, shape = n[0], n.static(1, "shape")
    if not n.take("allowzero", 0):
        shape = [x.shape[axis] if extent == 0 else extent for axis, extent in enumerate(shape)]
    rest = math.prod(extent for extent in shape if extent != -1)
    require(min(shape, default=0) >= -1 and (rest or -1 not in shape), f"{shape} is no shape")
    return n.reshaped(x, [x.size // rest if extent == -1 else extent for extent in shape])


def _flatten(n: Node) -> Tensor:
    shape, axis = shape_of(n[0]), n.take("axis", 1)
    require(abs(axis) <= len(shape), f"axis {axis} is out of range for rank {len(shape)}")
    return n.reshaped(n[0], [math.prod(shape[:axis]), math.prod(shape[axis:])])


def _squeeze(n: Node) -> Tensor:
    shape = shape_of(n[0])
    ones = [axis for axis, extent in enumerate(shape) if extent == 1]
    axes = {normal_axis(axis, len(shape)) for axis in n.static(1, "axes", ones)}
    return n.reshaped(n[0], [extent for axis, extent in enumerate(shape) if axis not in axes])


def _unsqueeze(n: Node) -> Tensor:
    shape, axes = list(shape_of(n[0])), n.static(1, "axes")
    for axis in sorted(normal_axis(axis, len(shape) + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return n.reshaped(n[0], shape)


def _expand(n: Node) -> Tensor:
    shape = broadcast_shapes([shape_of(n[0]), tuple(n.static(1, "shape"))])
    require(min(shape, default=0) >= 0, f"{list(shape)} is no shape")
    return n.reshaped(n.op("BroadcastTo", n[0], shape=list(shape) or [1]), shape)


def _slice(n: Node) -> Tensor:
    begin, end, shape = n.static(1, "starts"), n.static(2, "ends"), n[0].shape
    axes, strides = n.static(3, "axes", range(len(begin))), n.static(4, "steps", [1] * len(begin))
    # Going backward, ONNX clamps a start before the first element to it; Python to nothing.
    begin = [max(b, -shape[normal_axis(a, len(shape))]) for a, b in zip(axes, begin, strict=True)]
    return n.op("StridedSliceV2", n[0], begin=begin, end=end, axes=axes, strides=strides)


def _pad(n: Node) -> Tensor:
    n.only("mode", "constant")
    rank, pads = len(n[0].shape), n.static(1, "pads")
    axes = [normal_axis(axis, rank) for axis in n.static(3, "axes", range(rank))]
    require(len(pads) == 2 * len(axes), f"pads {pads} must have two entries for each axis")
    if min(pads, default=0) < 0:
        raise UnsupportedError("negative pads are not supported")
    head, tail = (
        [dict(zip(axes, side, strict=False)).get(a, 0) for a in range(rank)]
        for side in (pads, pads[len(axes) :])
    )
    return n.op("PadAkg", n[0], head=head, tail=tail, pad_val=n.static(2, "value", 0)[0])


def _wrapped(n: Node, indices: Tensor, extent: int) -> Tensor:
    """ONNX counts a negative index from the end, where our Gather gives 0."""
    return n.op("Select", n.op("Less", indices, 0), n.op("Add", indices, extent), indices)


def _gather(n: Node) -> Tensor:
    x, axis = n[0], n.axis(0, len(n[0].shape))
    indices = _wrapped(n, n[1], x.shape[axis])
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    rows = n.op("Gather", x, indices, axis=axis, out_shape=before + indices.shape + after)
    return n.reshaped(rows, before + shape_of(n[1]) + after)


def _gather_nd(n: Node) -> Tensor:
    n.only("batch_dims", 0)
    x, indices = n[0], n[1]
    require(1 <= indices.shape[-1] <= len(x.shape), f"{indices} cannot index {x}")
    columns = [
        _wrapped(n, n.op("StridedSliceV2", indices, begin=[k], end=[k + 1], axes=[-1]), x.shape[k])
        for k in range(indices.shape[-1])
    ]
    points = n.op("Concat", *columns, axis=-1) if len(columns) > 1 else columns[0]
    return n.reshaped(n.op("GatherNd", x, points), indices.shape[:-1] + x.shape[len(columns) :])


def _scatter_elements(n: Node) -> Tensor:
    given, reduction = "reduction" in n.attrs, n.take("reduction", "none")
    if reduction == "mean":
        raise UnsupportedError("attribute reduction = 'mean' is not supported")
    needed = max(_REDUCTION_OPSETS.get(reduction, 0), 16 * given)
    if n.graph.opset < needed:
        raise InvalidError(
            f"reduction {reduction!r} needs opset {needed}, and the model has {n.graph.opset}"
        )
    if n[0].dtype.name == "bfloat16":
        require(n.graph.opset >= 13, f"bfloat16 needs opset 13, and the model has {n.graph.opset}")
    return n.op("ScatterElements", *n.operands, axis=n.take("axis", 0), reduction=reduction)


def _reduced(n: Node, ours: str, x: Tensor, axes: list[int], keep: bool) -> Tensor:
    shape = shape_of(x)
    kept = [1 if a in axes else e for a, e in enumerate(shape) if keep or a not in axes]
    return n.reshaped(n.op(ours, x, axis=axes or [0], keep_dims=keep, out_shape=kept or [1]), kept)


def _reduce(ours: str, mean: bool = False) -> Translation:
    def translate(n: Node) -> Tensor:
        x, rank, keep = n[0], len(shape_of(n[0])), bool(n.take("keepdims", 1))
        axes = [normal_axis(axis, rank) for axis in n.static(1, "axes", [])]
        if n.take("noop_with_empty_axes", 0) and not axes:
            return x
        axes = axes or list(range(rank))
        if not mean:
            return _reduced(n, ours, x, axes, keep)
        total = _reduced(n, ours, _at_least_float32(n, x), axes, keep)
        return n.cast(n.op("RealDiv", total, math.prod(x.shape[axis] for axis in axes)), x.dtype)

    return translate


def _at_least_float32(n: Node, x: Tensor) -> Tensor:
    return n.cast(x, FLOAT32) if x.dtype.is_float and x.dtype.size < 4 else x


def _arg(ours: str) -> Translation:
    def translate(n: Node) -> Tensor:
        x, axis, last = n[0], n.axis(0, len(n[0].shape)), n.take("select_last_index", 0)
        if last:
            x = n.op("StridedSliceV2", x, begin=[-1], end=[-(1 << 62)], axes=[axis], strides=[-1])
        position = n.cast(_reduced(n, ours, x, [axis], bool(n.take("keepdims", 1))), INT64)
        return n.op("Sub", x.shape[axis] - 1, position) if last else position

    return translate


def _softmax(n: Node) -> Tensor:
    rank, recent = len(n[0].shape), n.graph.opset >= 13
    axis, x = n.axis(-1 if recent else 1, rank), _at_least_float32(n, n[0])
    axes = [axis] if recent else list(range(axis, rank))
    powers = n.op("Exp", n.op("Sub", x, _reduced(n, "ReduceMax", x, axes, True)))
    return n.cast(n.op("RealDiv", powers, _reduced(n, "ReduceSum", powers, axes, True)), n[0].dtype)


def _matmul(n: Node) -> Tensor:
    a, b = n[0], n[1]
    row, column = len(a.shape) == 1, len(b.shape) == 1
    a, b = n.reshaped(a, (1,) * row + a.shape), n.reshaped(b, b.shape + (1,) * column)
    name = "MatMul" if len(a.shape) == len(b.shape) == 2 else "BatchMatMul"
    product = n.op(name, a, b, transpose_a=False, transpose_b=False)
    *batch, rows, columns = product.shape
    return n.reshaped(product, batch + [rows] * (not row) + [columns] * (not column))


def _gemm(n: Node) -> Tensor:
    def scaled(x: Tensor, factor: float) -> Tensor:
        if factor != 1 and not x.dtype.is_float:
            raise UnsupportedError("alpha and beta other than 1 are not supported on integers")
        return x if factor == 1 else n.op("Mul", x, factor)

    a, vector = n[0], len(n[0].shape) == 1
    flips = {
        "transpose_a": bool(n.take("transA", 0)) and not vector,
        "transpose_b": bool(n.take("transB", 0)),
    }
    product = n.op("MatMul", n.reshaped(a, (1,) * vector + a.shape), n[1], **flips)
    product = scaled(n.reshaped(product, product.shape[vector:]), n.take("alpha", 1))
    beta = n.take("beta", 1)
    return n.op("Add", product, scaled(n[2], beta)) if n.has(2) and beta else product


def _transpose(n: Node) -> Tensor:
    perm = n.take("perm", range(len(n[0].shape))[::-1])
    return n.op("Transpose", n[0], perm=list(perm) or [0])


def _cumsum(n: Node) -> Tensor:
    flags = {name: bool(n.take(name, 0)) for name in ("exclusive", "reverse")}
    return n.op("CumSum", n[0], axis=n.static(1, "axis")[0], **flags)


def _where(n: Node) -> Tensor:
    """A 1-D condition goes with the last axis, where Select would take the first."""
    condition, rank = n[0], max(len(operand.shape) for operand in n.operands)
    if len(condition.shape) == 1 < min(rank, condition.size):
        condition = n.reshaped(condition, (*[1] * (rank - 1), condition.size))
    return n.op("Select", condition, *n.operands[1:])


_SAME = (
    "Add Sub Mul Div Neg Abs Sign Floor Exp Log Sqrt Reciprocal Erf Sin Cos Tanh Asin Atan "
    "Asinh Acosh"
)
_RENAMED = {
    "Acos": "ACos", "Equal": "Equal", "Less": "Less", "LessOrEqual": "LessEqual",
    "Greater": "Greater", "GreaterOrEqual": "GreaterEqual", "And": "LogicalAnd", "Or": "LogicalOr",
    "Xor": "NotEqual", "Not": "LogicalNot", "IsNaN": "IsNan",
}  # fmt: skip

TRANSLATIONS: dict[str, Translation] = {
    **{name: _same(name) for name in _SAME.split()},
    **{name: _same(ours) for name, ours in _RENAMED.items()},
    **{f"Reduce{kind}": _reduce(f"Reduce{kind}") for kind in ("Sum", "Max", "Min", "Prod")},
    "ReduceMean": _reduce("ReduceSum", mean=True),
    "ArgMax": _arg("Argmax"),
    "ArgMin": _arg("Argmin"),
    "Max": _chain("Maximum"),
    "Min": _chain("Minimum"),
    "Sum": _chain("Add"),
    "Where": _where,
    "Pow": _pow,
    "Mod": _mod,
    "Ceil": lambda n: n.op("Neg", n.op("Floor", n.op("Neg", n[0]))),
    "Relu": lambda n: n.op("Maximum", n[0], 0),
    "Sigmoid": lambda n: n.op("Reciprocal", n.op("Add", n.op("Exp", n.op("Neg", n[0])), 1)),
    "Softmax": _softmax,
    "Clip": _clip,
    "IsInf": _is_inf,
    "Cast": _cast,
    "CastLike": _cast,
    "Identity": lambda n: n[0],
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": lambda n: n.op("Tile", n[0], multiples=n.static(1, "repeats")),
    "Concat": lambda n: replace(n.op("Concat", *n.operands, axis=n.take("axis")), rank0=False),
    "Slice": _slice,
    "Pad": _pad,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "ScatterElements": _scatter_elements,
    "Scatter": lambda n: n.op("ScatterElements", *n.operands, axis=n.take("axis", 0)),
    "CumSum": _cumsum,
    "MatMul": _matmul,
    "Gemm": _gemm,
}
