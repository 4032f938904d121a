"""Operators that work element by element, with broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, INT32, DType
from akgfix.ir.expr import Const, Coordinate, Expr, call, cast, select
from akgfix.ir.graph import Op
from akgfix.ir.index import Point, constant
from akgfix.ops import extremes, quotients
from akgfix.ops.base import (
    MANY,
    Extremes,
    Interval,
    Operator,
    Reader,
    Result,
    attr,
    broadcast_point,
    broadcast_shapes,
    common_dtype,
    dtype_attr,
    integer,
    require_equal,
)
from akgfix.ops.pointwise import (
    FLOAT,
    FUNCTION_ULPS,
    NUMBER,
    POSITIVE,
    REAL,
    by_form,
    operand_shapes,
    or_as_in_onnx,
    pointwise,
)
from akgfix.support.errors import UnsupportedError, require

_MOST_DECIMALS = 22  # up to which a power of ten is exact in float64


def _function(
    name: str,
    primitive: str,
    meaning: Any,
    domain: Interval | None = None,
    turns: Extremes | None = None,
) -> Operator:
    domains = {0: domain} if domain else None
    return pointwise(
        name, 1, primitive, meaning, FLOAT, domains=domains, ulps=FUNCTION_ULPS, turns=turns
    )


def _test(
    name: str, arity: int, lower: Any, meaning: Any, turns: Extremes | None = None
) -> Operator:
    def dtype(op: Op) -> DType:
        common_dtype(op.inputs, REAL)
        return BOOL

    return pointwise(name, arity, lower, meaning, dtype=dtype, turns=turns)


def _select_by(suffix: str, meaning: str) -> Operator:
    def dtype(op: Op) -> DType:
        common_dtype(op.inputs[:2])
        return common_dtype(op.inputs[2:])

    return pointwise(
        f"Select{suffix}",
        4,
        lambda a, b, x, y: select(call(suffix.lower(), a, b), x, y),
        lambda a, b, x, y: np.where(getattr(np, meaning)(a, b), x, y),
        dtype=dtype,
    )


def _logical(primitive: str) -> Callable[..., Expr]:
    return lambda *args: call(primitive, *(cast(arg, BOOL) for arg in args))


def _arithmetic(name: str, primitive: str, ufunc: str, kinds: str) -> Operator:
    def overflows(a: Array, b: Array) -> Array:
        """It wraps in MindSpore and in akgfix, but C leaves that undefined."""
        if a.dtype.kind != "i" or a.itemsize < 4:
            return np.False_
        exact = getattr(np, ufunc)(a.astype(np.float64), b.astype(np.float64))
        return (exact < np.iinfo(a.dtype).min) | (exact >= -float(np.iinfo(a.dtype).min))

    return pointwise(name, 2, primitive, ufunc, kinds, is_open=overflows)


def _has_no_opposite(x: Array) -> Array:
    return x == np.iinfo(x.dtype).min if x.dtype.kind == "i" and x.itemsize >= 4 else np.False_


def _lower_larger(a: Expr, b: Expr | float) -> Expr:
    return call("larger" if a.dtype.is_float else "max", a, b)


def _lower_smaller(a: Expr, b: Expr | float) -> Expr:
    return call("smaller" if a.dtype.is_float else "min", a, b)


def _larger(a: Array, b: Array) -> Array:
    """With a NaN on either side it is the second operand, so Relu turns NaN into 0."""
    return np.where(a > b, a, b)


def _smaller(a: Array, b: Array) -> Array:
    return np.where(a < b, a, b)


def _is_out_of_range(op: Op, x: Array) -> Array:
    """C leaves it undefined to convert a float that an integer type cannot hold."""
    dtype = op.output.dtype
    if x.dtype.kind in "biuc" or not dtype.is_integer:
        return np.False_
    whole = np.trunc(x.astype(np.float64))
    return ~((whole >= dtype.lowest) & (whole < dtype.highest + 1))


def _is_near_overflow(x: Array) -> Array:
    """In a vector's tail MindSpore's float32 exp overflows at 2^127.5, and in its body at 2^128."""
    return (x > 88.376) & (x < 88.723) if x.dtype == np.float32 else np.False_


def _round(x: Array) -> Array:
    whole = np.trunc(x.astype(np.float64))
    return (whole + np.sign(x) * (np.abs(x - whole) >= 0.5)).astype(np.int32)


def _as_int32(op: Op) -> DType:
    common_dtype(op.inputs, NUMBER)
    return INT32


def _round_to(decimals: int) -> Operator:
    """MindSpore's own Round: ties go to the even neighbour, and the dtype stays."""
    scale = 10.0 ** abs(decimals)
    up, down = ("mul", "div") if decimals >= 0 else ("div", "mul")

    def lower(x: Expr) -> Expr:
        if not x.dtype.is_float:
            return x
        scaled = call(up, cast(x, FLOAT64), scale)
        away = call("round", scaled)
        even = call("mul", call("round", call("mul", scaled, 0.5)), 2)
        is_tie = call("eq", call("abs", call("sub", away, scaled)), 0.5)
        return cast(call(down, select(is_tie, even, away), scale), x.dtype)

    def meaning(x: Array) -> Array:
        return x if x.dtype.kind in "iu" else np.round(x.astype(np.float64), decimals)

    return pointwise("Round", 1, lower, meaning)


def _round_operator() -> Operator:
    """AKG's Round gives int32, and has no `decimals`. One that has is MindSpore's."""
    plain = pointwise(
        "Round",
        1,
        lambda x: cast(call("round", x) if x.dtype.is_float else x, INT32),
        _round,
        dtype=_as_int32,
        turns=extremes.where_integers_overflow,
    )

    def form_of(op: Op) -> Any:
        if "decimals" not in op.attrs:
            return plain
        decimals = integer(op, "decimals")
        if abs(decimals) > _MOST_DECIMALS or (decimals and not op.inputs[0].dtype.is_float):
            raise UnsupportedError(f"rounding {op.inputs[0].dtype} to {decimals} decimals")
        return _round_to(decimals)

    entry = by_form(plain, form_of)
    return replace(entry, attr_operands=(None, "decimals"), is_open=_is_open_in_round)


def _is_open_in_round(op: Op, x: Array) -> Array:
    if "decimals" in op.attrs:
        return quotients.is_past_double(x)
    return ~(np.abs(x.astype(np.float64)) < INT32.highest - 0.5)


def _clip_operator() -> Operator:
    """Its bounds are operands, or else attrs."""

    def lower(x: Expr, low: Expr | float, high: Expr | float) -> Expr:
        return _lower_smaller(_lower_larger(x, low), high)

    def meaning(x: Array, low: Array, high: Array) -> Array:
        return _smaller(_larger(x, low), high)

    by_operands = pointwise("Clip", (1, 3), lower, meaning)

    def form_of(op: Op) -> Any:
        require(len(op.inputs) != 2, "it has 2 operands, expected 1 or 3")
        if len(op.inputs) == 3:
            return by_operands
        bounds = clip_bounds(op)
        return pointwise(
            "Clip",
            1,
            lambda x: lower(x, *bounds),
            lambda x: meaning(x, *(np.array(bound).astype(x.dtype) for bound in bounds)),
        )

    return by_form(by_operands, form_of)


def clip_bounds(op: Op) -> list[float]:
    dtype, bounds = op.inputs[0].dtype, []
    for side in ("min", "max"):
        bound = attr(op, side if side in op.attrs else f"{side}_value", (int, float))
        require(bound == bound or dtype.is_float, f"attr {side} is no number")
        bounds.append(min(max(bound, dtype.lowest), dtype.highest))
    return [bound if dtype.is_float else int(bound) for bound in bounds]


def _lower_sign(x: Expr) -> Expr:
    return call("sub", cast(call("gt", x, 0), x.dtype), cast(call("lt", x, 0), x.dtype))


def _sign(x: Array) -> Array:
    return np.where(x != x, np.zeros_like(x), np.sign(x))


def _min_value(dtype_name: str) -> float:
    return {"float32": 2.0**-126, "float16": 2.0**-24}.get(dtype_name, 0)


def _lower_fast_gelu(x: Expr) -> Expr:
    wide = cast(x, FLOAT32) if x.dtype.size < 4 else x
    e = call("exp", call("mul", call("abs", wide), -1.702))
    # MindSpore has exp(0.851 (x - |x|)) for this factor, which is NaN at infinity.
    factor = select(call("lt", wide, 0), e, call("add", call("mul", wide, 0), 1))
    return call("mul", call("div", wide, call("add", e, 1)), factor)


def _fast_gelu(x: Array) -> Array:
    return x / (1 + np.exp(-1.702 * np.abs(x))) * np.exp(0.851 * (x - np.abs(x)))


def _fast_gelu_error(op: Op, result: Array, x: Array) -> Array:
    """The exponent is rounded, which counts where the result falls with exp(1.702 x)."""
    return np.abs(result) * np.maximum(16, 8 - 2 * x.astype(np.float64))


def _same_shapes(op: Op) -> DType:
    shapes = dict.fromkeys(tensor.shape for tensor in op.inputs if not tensor.is_constant)
    for a, b in pairwise(shapes):
        require_equal(a, b, f"operand shapes differ: {list(map(list, shapes))}")
    return common_dtype(op.inputs, NUMBER)


def _is_infinite(x: Expr) -> Expr:
    return call("eq", call("abs", x), math.inf) if x.dtype.is_float else call("ne", x, x)


def _is_finite(x: Expr) -> Expr:
    return call("lt", call("abs", x), math.inf) if x.dtype.is_float else call("eq", x, x)


def _complex_part(name: str, part: int) -> Operator:
    return Operator(
        name,
        "elementwise",
        (1, 1),
        lambda op: (op.inputs[0].shape, common_dtype(op.inputs, "complex").real),
        lambda op, z: z.imag if part else z.real,
        lambda op, point, read: read(0, (*point, constant(part))),
        complex="parts",
    )


def _infer_complex(op: Op) -> Result:
    dtype = common_dtype(op.inputs, FLOAT)
    if dtype.size < 4:
        raise UnsupportedError(f"there is no complex type with {dtype} parts")
    return broadcast_shapes(operand_shapes(op)), DTYPES[f"complex{16 * dtype.size}"]


def _lower_complex(op: Op, point: Point, read: Reader) -> Expr:
    at = [broadcast_point(point[:-1], part.shape, op.output.shape) for part in op.inputs]
    re, im = read(0, at[0]), read(1, at[1])
    return select(call("eq", Coordinate(point[-1]), 0), re, im)


def _make_complex(op: Op, re: Array, im: Array) -> Array:
    result = np.empty(re.shape, f"c{2 * re.dtype.itemsize}")
    result.real, result.imag = re, im
    return result


_ADDITIVE = NUMBER + " complex"
_FAST_GELU_LEAST_AT = -0.7511542554
_FAST_GELU = pointwise(
    "FastGeLU",
    1,
    _lower_fast_gelu,
    _fast_gelu,
    FLOAT,
    ulps=16,
    turns=extremes.turns_at(_FAST_GELU_LEAST_AT),
)


OPERATORS = (
    *(_arithmetic(name, "add", "add", _ADDITIVE + " bool") for name in ("Add", "TensorAdd")),
    _arithmetic("Sub", "sub", "subtract", _ADDITIVE),
    _arithmetic("Mul", "mul", "multiply", REAL),
    or_as_in_onnx(pointwise("Maximum", 2, _lower_larger, _larger, REAL), "max", "maximum"),
    or_as_in_onnx(pointwise("Minimum", 2, _lower_smaller, _smaller, REAL), "min", "minimum"),
    pointwise("Atan2", 2, "atan2", "arctan2", FLOAT, ulps=FUNCTION_ULPS),
    pointwise(
        "AddN",
        (1, MANY),
        lambda *terms: reduce(lambda total, term: call("add", total, term), terms),
        lambda *terms: reduce(np.add, terms),
        dtype=_same_shapes,
    ),
    pointwise("Neg", 1, "neg", "negative", _ADDITIVE, is_open=_has_no_opposite),
    pointwise("Relu", 1, lambda x: _lower_larger(x, 0), lambda x: _larger(x, np.zeros_like(x))),
    _clip_operator(),
    pointwise("Abs", 1, "abs", "abs", is_open=_has_no_opposite),
    or_as_in_onnx(
        pointwise("Sign", 1, _lower_sign, _sign),
        lambda x: select(call("ne", x, x), x, _lower_sign(x)),
        "sign",
    ),
    pointwise(
        "Floor",
        1,
        lambda x: call("floor", x) if x.dtype.is_float else x,
        lambda x: x if x.dtype.kind in "iu" else np.floor(x),
    ),
    _round_operator(),
    pointwise("Sqrt", 1, "sqrt", "sqrt", FLOAT, domains={0: POSITIVE}),
    pointwise(
        "Rsqrt",
        1,
        lambda x: call("div", 1, call("sqrt", x)),
        lambda x: np.reciprocal(np.sqrt(x)),
        FLOAT,
        domains={0: POSITIVE},
    ),
    replace(_function("Exp", "exp", "exp"), is_open=lambda op, x: _is_near_overflow(x)),
    _function("Expm1", "expm1", "expm1"),
    _function("Log", "log", "log", POSITIVE),
    _function("Erf", "erf", lambda x: np.vectorize(math.erf, otypes=[float])(x)),
    _function("Sin", "sin", "sin", turns=extremes.peaks_from(math.pi / 2)),
    _function("Cos", "cos", "cos", turns=extremes.peaks_from(0)),
    _function("Tanh", "tanh", "tanh"),
    _function("Asin", "asin", "arcsin", (-0.9, 0.9), extremes.turns_at(-1, 1)),
    _function("ACos", "acos", "arccos", (-0.9, 0.9), extremes.turns_at(-1, 1)),
    _function("Atan", "atan", "arctan"),
    _function("Asinh", "asinh", "arcsinh"),
    _function("Acosh", "acosh", "arccosh", (1.1, 3.0), extremes.turns_at(1)),
    replace(_FAST_GELU, error=_fast_gelu_error),
    _test("Equal", 2, "eq", "equal", extremes.where_ranges_meet),
    _test("NotEqual", 2, "ne", "not_equal", extremes.where_ranges_meet),
    _test("Less", 2, "lt", "less"),
    _test("LessEqual", 2, "le", "less_equal"),
    _test("Greater", 2, "gt", "greater"),
    _test("GreaterEqual", 2, "ge", "greater_equal"),
    _test("LogicalAnd", 2, _logical("and"), "logical_and"),
    _test("LogicalOr", 2, _logical("or"), "logical_or"),
    _test("LogicalNot", 1, _logical("not"), "logical_not"),
    _test("IsNan", 1, lambda x: call("ne", x, x), "isnan"),
    _test("IsInf", 1, _is_infinite, "isinf"),
    _test("IsFinite", 1, _is_finite, "isfinite"),
    # Every result is converted to its declared dtype, which is all that Cast has to do.
    Operator(
        "Cast",
        "elementwise",
        (1, 1),
        lambda op: (op.inputs[0].shape, dtype_attr(op)),
        lambda op, x: x,
        lambda op, point, read: read(0, point),
        attr_operands=(None, "dst_type"),
        extremes=extremes.where_integers_overflow,
        is_open=_is_out_of_range,
        complex="whole",
    ),
    pointwise(
        "Select",
        3,
        select,
        lambda c, x, y: np.where(c != 0, x, y),
        _ADDITIVE,
        dtype=lambda op: common_dtype(op.inputs[1:]),
    ),
    _select_by("GT", "greater"),
    _select_by("LT", "less"),
    _select_by("GE", "greater_equal"),
    _select_by("LE", "less_equal"),
    pointwise("ZerosLike", 1, lambda x: Const(0, x.dtype), "zeros_like", REAL + " complex"),
    pointwise(
        "AddMinValue",
        1,
        lambda x: call("add", x, _min_value(x.dtype.name)),
        lambda x: x + x.dtype.type(_min_value(x.dtype.name)),
    ),
    _complex_part("CReal", 0),
    _complex_part("CImag", 1),
    Operator(
        "Complex",
        "elementwise",
        (2, 2),
        _infer_complex,
        _make_complex,
        _lower_complex,
        inline=False,
        complex="parts",
    ),
)
