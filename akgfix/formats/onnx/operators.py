"""The ONNX operators that compute, in terms of ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from akgfix.formats.onnx.node import Node, Translation, dtype_of, shape_of
from akgfix.ir.dtypes import FLOAT32, FLOAT64, INT64
from akgfix.ir.graph import Tensor
from akgfix.ir.sizes import Extent, may_differ, product
from akgfix.ops.base import normal_axis
from akgfix.support.errors import UnsupportedError, require

Reducer = Callable[..., Tensor]  # from the name of our reduction and its operand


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


def _reduced(n: Node, ours: str, x: Tensor, axes: list[int], keep: bool) -> Tensor:
    shape = shape_of(x)
    kept = [1 if a in axes else e for a, e in enumerate(shape) if keep or a not in axes]
    return n.reshaped(n.op(ours, x, axis=axes or [0], keep_dims=keep, out_shape=kept or [1]), kept)


def _reduce(compute: Callable[[Node, Tensor, Reducer, Extent], Tensor]) -> Translation:
    """`compute` gets the operand, a way to reduce along the axes, and the number of terms."""

    def translate(n: Node) -> Tensor:
        x, rank, keep = n[0], len(shape_of(n[0])), bool(n.take("keepdims", 1))
        axes = sorted({normal_axis(axis, rank) for axis in n.static(1, "axes", [])})
        is_noop = n.take("noop_with_empty_axes", 0) and not axes
        axes = axes or list(range(0 if is_noop else rank))

        def reducer(ours: str, terms: Tensor, keep: bool = keep) -> Tensor:
            return terms if is_noop else _reduced(n, ours, terms, axes, keep)

        return n.cast(compute(n, x, reducer, product(x.shape[axis] for axis in axes)), x.dtype)

    return translate


def _plainly(ours: str) -> Translation:
    return _reduce(lambda n, x, over, _: over(ours, x))


def _mean(n: Node, x: Tensor, over: Reducer, count: Extent) -> Tensor:
    is_narrow = x.dtype.is_integer and x.dtype.size < 8
    return n.op(
        "RealDiv", over("ReduceSum", n.cast(x, INT64) if is_narrow else n.widened(x)), count
    )


def _as_float(n: Node, x: Tensor) -> Tensor:
    return n.widened(x) if x.dtype.is_float else n.cast(x, FLOAT64)


def _squares(n: Node, x: Tensor, over: Reducer, _count: Extent = 0) -> Tensor:
    wide = n.widened(x)
    return over("ReduceSum", n.op("Mul", wide, wide))


def _log_sum_exp(n: Node, x: Tensor, over: Reducer, _count: Extent) -> Tensor:
    x = _as_float(n, x)
    most = over("ReduceMax", x, True)
    shift = n.op("Select", n.op("IsFinite", most), most, 0)
    total = n.op("Log", over("ReduceSum", n.op("Exp", n.op("Sub", x, shift))))
    return n.op("Add", total, n.reshaped(shift, shape_of(total)))


def _global(compute: Callable[[Node, Tensor, Reducer, Extent], Tensor]) -> Translation:
    def translate(n: Node) -> Tensor:
        x, axes = n[0], list(range(2, len(n[0].shape)))
        require(axes, f"{x} has no spatial axis")
        result = compute(
            n, x, lambda ours, t: _reduced(n, ours, t, axes, True), product(x.shape[2:])
        )
        return n.cast(result, x.dtype)

    return translate


def _in_float32(compute: Callable[..., Tensor]) -> Translation:
    return lambda n: n.cast(compute(n, *map(n.widened, n.operands)), n[0].dtype)


def _sum(n: Node, *terms: Tensor) -> Tensor:
    return reduce(lambda a, b: n.op("Add", a, b), terms)


def _sigmoid(n: Node, x: Tensor) -> Tensor:
    return n.op("Reciprocal", n.op("Add", n.op("Exp", n.op("Neg", x)), 1))


def _softplus(n: Node, x: Tensor) -> Tensor:
    """max(x, 0) + log(1 + e), where e = exp(-|x|), so that no large x overflows.

    1 + e would lose a small e. AKG has no log1p, but that is asinh(e (2 + e) / (2 + 2e)).
    """
    e = n.op("Exp", n.op("Neg", n.op("Abs", x)))
    above, below = n.op("Mul", e, n.op("Add", e, 2)), n.op("Mul", n.op("Add", e, 1), 2)
    return n.op("Add", n.op("Maximum", x, 0), n.op("Asinh", n.op("RealDiv", above, below)))


def _batch_normalization(n: Node, x: Tensor, *by_channel: Tensor) -> Tensor:
    n.only("training_mode", 0)
    n.only("spatial", 1)
    n.attrs.pop("momentum", None)
    ones = [1] * (len(x.shape) - 2)
    scale, bias, mean, variance = (
        n.reshaped(n.cast(t, x.dtype), [t.size, *ones]) for t in by_channel
    )
    factor = n.op("Mul", scale, n.op("Rsqrt", n.op("Add", variance, n.take("epsilon", 1e-5))))
    return n.op("Add", n.op("Mul", n.op("Sub", x, mean), factor), bias)


def _arg(ours: str) -> Translation:
    def translate(n: Node) -> Tensor:
        x, axis, last = n[0], n.axis(0, len(n[0].shape)), n.take("select_last_index", 0)
        if last:
            x = n.op("StridedSliceV2", x, begin=[-1], end=[-(1 << 62)], axes=[axis], strides=[-1])
        position = n.cast(_reduced(n, ours, x, [axis], bool(n.take("keepdims", 1))), INT64)
        return n.op("Sub", x.shape[axis] - 1, position) if last else position

    return translate


def _softmax(n: Node, x: Tensor, is_log: bool = False) -> Tensor:
    rank, recent = len(x.shape), n.graph.opset >= 13
    axis = n.axis(-1 if recent else 1, rank)
    axes = [axis] if recent else list(range(axis, rank))
    shifted = n.op("Sub", x, _reduced(n, "ReduceMax", x, axes, True))
    powers = n.op("Exp", shifted)
    total = _reduced(n, "ReduceSum", powers, axes, True)
    return n.op("Sub", shifted, n.op("Log", total)) if is_log else n.op("RealDiv", powers, total)


def _matmul(n: Node) -> Tensor:
    a, b = n[0], n[1]
    is_row, is_column = len(a.shape) == 1, len(b.shape) == 1
    a = n.reshaped(a, (1, *a.shape) if is_row else a.shape)
    b = n.reshaped(b, (*b.shape, 1) if is_column else b.shape)
    name = "MatMul" if len(a.shape) == len(b.shape) == 2 else "BatchMatMul"
    result = n.op(name, a, b, transpose_a=False, transpose_b=False)
    *shape, rows, columns = result.shape
    if not is_row:
        shape.append(rows)
    if not is_column:
        shape.append(columns)
    return n.reshaped(result, shape)


def _gemm(n: Node) -> Tensor:
    def scaled(x: Tensor, factor: float) -> Tensor:
        if factor != 1 and not x.dtype.is_float:
            raise UnsupportedError("alpha and beta other than 1 are not supported on integers")
        return x if factor == 1 else n.op("Mul", x, factor)

    a, b, vector = n[0], n[1], len(n[0].shape) == 1
    wide = FLOAT32 if a.dtype.is_float and a.dtype.size < 4 else a.dtype
    flips = {
        "transpose_a": bool(n.take("transA", 0)) and not vector,
        "transpose_b": bool(n.take("transB", 0)),
    }
    matrix = n.reshaped(a, (1, *a.shape) if vector else a.shape)
    result = n.op("MatMul", matrix, b, **flips, dst_type=wide.name)
    result = scaled(
        n.reshaped(result, result.shape[1:] if vector else result.shape), n.take("alpha", 1)
    )
    beta = n.take("beta", 1)
    if n.has(2) and beta:
        result = n.op("Add", result, scaled(n.widened(n[2]), beta))
    return n.cast(result, a.dtype)


def _scan(ours: str, n: Node) -> Tensor:
    flags = {name: bool(n.take(name, 0)) for name in ("exclusive", "reverse")}
    return n.cast(n.op(ours, n.widened(n[0]), axis=n.static(1, "axis")[0], **flags), n[0].dtype)


def _where(n: Node) -> Tensor:
    """A 1-D condition gets the result's rank, as AKG would take it along the first axis."""
    condition, rank = n[0], max(len(operand.shape) for operand in n.operands)
    if len(condition.shape) == 1 < rank and may_differ(condition.size, 1):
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
    **{f"Reduce{kind}": _plainly(f"Reduce{kind}") for kind in ("Sum", "Max", "Min", "Prod")},
    "ReduceMean": _reduce(_mean),
    "ReduceSumSquare": _reduce(_squares),
    "ReduceL1": _reduce(lambda n, x, over, _: over("ReduceSum", n.op("Abs", x))),
    "ReduceL2": _reduce(lambda n, x, over, _: n.op("Sqrt", _squares(n, _as_float(n, x), over))),
    "ReduceLogSum": _reduce(lambda n, x, over, _: n.op("Log", over("ReduceSum", _as_float(n, x)))),
    "ReduceLogSumExp": _reduce(_log_sum_exp),
    "GlobalAveragePool": _global(_mean),
    "GlobalMaxPool": _global(lambda n, x, over, _: over("ReduceMax", x)),
    "ArgMax": _arg("Argmax"),
    "ArgMin": _arg("Argmin"),
    "Max": _chain("Maximum"),
    "Min": _chain("Minimum"),
    "Sum": _in_float32(_sum),
    "Mean": _in_float32(lambda n, *terms: n.op("RealDiv", _sum(n, *terms), len(terms))),
    "Round": lambda n: n.op("Round", n[0], decimals=0),
    "Softplus": _in_float32(_softplus),
    "LogSoftmax": _in_float32(partial(_softmax, is_log=True)),
    "BatchNormalization": _in_float32(_batch_normalization),
    "Where": _where,
    "Pow": _pow,
    "Mod": _mod,
    "Ceil": lambda n: n.op("Neg", n.op("Floor", n.op("Neg", n[0]))),
    "Relu": lambda n: n.op("Maximum", n[0], 0),
    "Sigmoid": _in_float32(_sigmoid),
    "Softmax": _in_float32(_softmax),
    "Clip": _clip,
    "IsInf": _is_inf,
    "Cast": _cast,
    "CastLike": _cast,
    **{name: partial(_scan, name) for name in ("CumSum", "CumProd")},
    "MatMul": _matmul,
    "Gemm": _gemm,
}
