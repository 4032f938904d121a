"""Operators that work element by element, with broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, INT32, DType
from akgfix.ir.expr import Const, Coordinate, Expr, call, cast, select
from akgfix.ir.graph import NZ, Op, Shape
from akgfix.ir.index import Point, constant, ravel, unravel
from akgfix.ops import extremes, quotients
from akgfix.ops.base import (
    MANY,
    ONNX,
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
    flag,
    integer,
    require_equal,
)
from akgfix.support.errors import InvalidError, UnsupportedError, require

FLOAT, NUMBER, REAL = "float", "float int uint", "float int uint bool"
POSITIVE: Interval = (0.5, 2.0)
_MIXES_WITH_NZ = {"Add", "TensorAdd", "Sub", "Mul", "RealDiv", "Div", "Maximum", "Minimum"}
_MOST_DECIMALS = 22  # up to which a power of ten is exact in float64
_FUNCTION_ULPS = 4  # the bound that glibc gives for its vector math functions


def may_be_read_by_rows(op: Op) -> bool:
    """A Select with a 1-D condition as long as the first axis, where AKG takes it along that."""
    if op.name != "Select" or len(op.inputs[0].shape) != 1 or op.inputs[0].size == 1:
        return False
    choices = broadcast_shapes([tensor.shape for tensor in op.inputs[1:]])
    return len(choices) > 1 and choices[0] == op.inputs[0].size


def has_flags_for_rows(op: Op) -> bool:
    """MindSpore broadcasts the condition along the last axis. Only if it cannot is AKG right."""
    if not may_be_read_by_rows(op):
        return False
    choices = broadcast_shapes([tensor.shape for tensor in op.inputs[1:]])
    return op.output.shape == choices if choices[-1] == 1 else choices[-1] != choices[0]


def operand_shapes(op: Op) -> list[Shape]:
    """The shapes that broadcast. A plain operand beside an NZ one is viewed in NZ order."""
    shapes = [tensor.shape for tensor in op.inputs]
    if has_flags_for_rows(op):
        shapes[0] += (1,) * (max(map(len, shapes)) - 1)
    is_nz = [t.format == NZ and len(t.shape) >= 4 for t in op.inputs]
    if op.name not in _MIXES_WITH_NZ or sum(is_nz) != 1:
        return shapes
    plain = is_nz.index(False)
    *batch, rows, columns = (1, 1)[len(shapes[plain]) :] + shapes[plain]
    if rows == columns == 1:
        tail = (1, 1, 1, 1)
    elif rows == 1 and columns % 16 == 0:
        tail = (columns // 16, 1, 1, 16)
    elif columns == 1 and rows % 16 == 0:
        tail = (1, rows // 16, 16, 1)
    else:
        raise InvalidError(
            f"{op.inputs[plain]} cannot be combined with a {NZ} operand: "
            "it must be one row or one column, of a multiple of 16 elements"
        )
    shapes[plain] = (*batch, *tail)
    return shapes


def _elementwise(
    name: str,
    arity: int | tuple[int, int],
    lower: str | Callable[..., Expr],
    meaning: str | Callable[..., Array],
    kinds: str = NUMBER,
    dtype: Callable[[Op], DType] | None = None,
    domains: Mapping[int, Interval] | None = None,
    ulps: int = 0,
    turns: Extremes | None = None,
    is_open: Callable[..., Array] | None = None,
) -> Operator:
    """`lower` names a primitive or builds an expression; `meaning` names a ufunc or is one."""

    def infer(op: Op) -> Result:
        result = dtype(op) if dtype else common_dtype(op.inputs, kinds)
        shape, declared = broadcast_shapes(operand_shapes(op)), op.output.shape
        # MindSpore writes a constant's shape as [1], whatever its rank.
        more = declared[: max(len(declared) - len(shape), 0)]
        if set(more) == {1} and any(tensor.is_constant for tensor in op.inputs):
            shape = more + shape
        return shape, result

    def element(op: Op, point: Point, read: Reader) -> Expr:
        args = []
        for n, shape in enumerate(operand_shapes(op)):
            at, stored = broadcast_point(point, shape, op.output.shape), op.inputs[n].shape
            args.append(read(n, at if shape == stored else unravel(ravel(at, shape), stored)))
        return call(lower, *args) if isinstance(lower, str) else lower(*args)

    def evaluate(op: Op, *args: Array) -> Array:
        if ulps and op.inputs[0].dtype.is_float:
            args = tuple(arg.astype(np.float64) for arg in args)
        return (getattr(np, meaning) if isinstance(meaning, str) else meaning)(*args)

    return Operator(
        name,
        "elementwise",
        (arity, arity) if isinstance(arity, int) else arity,
        infer,
        evaluate,
        element,
        domains=lambda op: domains or {},
        error=(lambda op, result, *_: ulps * np.abs(result)) if ulps else None,
        extremes=turns,
        is_open=(lambda op, *operands: is_open(*operands)) if is_open else None,
        complex="whole" if "complex" in kinds else "no",
    )


def _function(
    name: str,
    primitive: str,
    meaning: Any,
    domain: Interval | None = None,
    turns: Extremes | None = None,
) -> Operator:
    domains = {0: domain} if domain else None
    return _elementwise(
        name, 1, primitive, meaning, FLOAT, domains=domains, ulps=_FUNCTION_ULPS, turns=turns
    )


def _test(
    name: str, arity: int, lower: Any, meaning: Any, turns: Extremes | None = None
) -> Operator:
    def dtype(op: Op) -> DType:
        common_dtype(op.inputs, REAL)
        return BOOL

    return _elementwise(name, arity, lower, meaning, dtype=dtype, turns=turns)


def _select_by(suffix: str, meaning: str) -> Operator:
    def dtype(op: Op) -> DType:
        common_dtype(op.inputs[:2])
        return common_dtype(op.inputs[2:])

    return _elementwise(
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

    return _elementwise(name, 2, primitive, ufunc, kinds, is_open=overflows)


def _has_no_opposite(x: Array) -> Array:
    return x == np.iinfo(x.dtype).min if x.dtype.kind == "i" and x.itemsize >= 4 else np.False_


def _division(
    name: str, lower: Any, meaning: Any, is_open: Any, turns: Extremes | None = None
) -> Operator:
    entry = _elementwise(
        name, 2, lower, meaning, domains={1: POSITIVE}, turns=turns, is_open=is_open
    )
    return replace(entry, traps=lambda op, a, b: quotients.traps(a, b))


def _true_division(entry: Operator) -> Operator:
    """MindSpore's Div and Reciprocal of integers give floats, and their results are declared so."""

    def meant(op: Op) -> Any:
        if not (op.inputs[0].dtype.is_integer and op.output.dtype.is_float):
            return entry
        floats = replace(op, inputs=tuple(replace(t, dtype=FLOAT64) for t in op.inputs))
        element = entry.element
        assert element
        return replace(
            entry,
            infer=lambda op: entry.infer(floats),
            evaluate=lambda op, *args: entry.evaluate(floats, *(x.astype(float) for x in args)),
            element=lambda op, point, read: element(floats, point, _in_float64(read)),
        )

    return _by_form(entry, meant)


def _in_float64(read: Reader) -> Any:
    return lambda *place: cast(read(*place), FLOAT64)


def _or_as_in_onnx(entry: Operator, lower: Any, meaning: Any) -> Operator:
    """With the attr `onnx`, it has this lowering and meaning, which are onnxruntime's."""
    ulps = _FUNCTION_ULPS if entry.error else 0
    other = _elementwise(entry.name, entry.arity, lower, meaning, ulps=ulps)
    other = replace(other, infer=entry.infer)
    return _by_form(entry, lambda op: other if flag(op, ONNX) else entry)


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

    return _elementwise("Round", 1, lower, meaning)


def _round_operator() -> Operator:
    """AKG's Round gives int32, and has no `decimals`. One that has is MindSpore's."""
    plain = _elementwise(
        "Round",
        1,
        lambda x: cast(call("round", x) if x.dtype.is_float else x, INT32),
        _round,
        dtype=_as_int32,
        turns=extremes.where_integers_overflow,
    )

    def meant(op: Op) -> Any:
        if "decimals" not in op.attrs:
            return plain
        decimals = integer(op, "decimals")
        if abs(decimals) > _MOST_DECIMALS or (decimals and not op.inputs[0].dtype.is_float):
            raise UnsupportedError(f"rounding {op.inputs[0].dtype} to {decimals} decimals")
        return _round_to(decimals)

    entry = _by_form(plain, meant)
    return replace(entry, attr_operands=(None, "decimals"), is_open=_is_open_in_round)


def _is_open_in_round(op: Op, x: Array) -> Array:
    if "decimals" in op.attrs:
        return quotients.is_past_double(x)
    return ~(np.abs(x.astype(np.float64)) < INT32.highest - 0.5)


def _by_form(entry: Operator, meant: Callable[[Op], Any]) -> Operator:
    """An operator with several forms, of which `meant` gives the one that an op has."""
    return replace(
        entry,
        infer=lambda op: meant(op).infer(op),
        evaluate=lambda op, *args: meant(op).evaluate(op, *args),
        element=lambda op, point, read: meant(op).element(op, point, read),
    )


def _clip_operator() -> Operator:
    """Its bounds are operands, or else attrs."""

    def lower(x: Expr, low: Expr | float, high: Expr | float) -> Expr:
        return _lower_smaller(_lower_larger(x, low), high)

    def meaning(x: Array, low: Array, high: Array) -> Array:
        return _smaller(_larger(x, low), high)

    by_operands = _elementwise("Clip", (1, 3), lower, meaning)

    def meant(op: Op) -> Any:
        require(len(op.inputs) != 2, "it has 2 operands, expected 1 or 3")
        if len(op.inputs) == 3:
            return by_operands
        bounds = clip_bounds(op)
        return _elementwise(
            "Clip",
            1,
            lambda x: lower(x, *bounds),
            lambda x: meaning(x, *(np.array(bound).astype(x.dtype) for bound in bounds)),
        )

    return _by_form(by_operands, meant)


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
_POW = _elementwise(
    "Pow",
    2,
    quotients.lower_power,
    quotients.power,
    domains={0: POSITIVE},
    ulps=_FUNCTION_ULPS,
    turns=extremes.at_whole_exponents,
    is_open=quotients.open_powers,
)
_REAL_DIV = _or_as_in_onnx(
    _division("RealDiv", quotients.lower_divide, quotients.divide, quotients.open_quotients),
    "div",
    quotients.plain_divide,
)
_RECIPROCAL = _elementwise(
    "Reciprocal",
    1,
    lambda x: call("div", 1, x),
    lambda x: quotients.plain_divide(np.ones_like(x), x),
    domains={0: POSITIVE},
)
_FAST_GELU = _elementwise(
    "FastGeLU",
    1,
    _lower_fast_gelu,
    _fast_gelu,
    FLOAT,
    ulps=16,
    turns=extremes.turns_at(_FAST_GELU_LEAST_AT),
)


def _divides_by_zero(op: Op, x: Array) -> Array:
    return quotients.traps(np.ones_like(x), x)


OPERATORS = (
    *(_arithmetic(name, "add", "add", _ADDITIVE + " bool") for name in ("Add", "TensorAdd")),
    _arithmetic("Sub", "sub", "subtract", _ADDITIVE),
    _arithmetic("Mul", "mul", "multiply", REAL),
    _REAL_DIV,
    _true_division(replace(_REAL_DIV, name="Div")),
    _division(
        "FloorDiv",
        quotients.lower_floor_divide,
        quotients.floor_divide,
        quotients.open_floor_quotients,
    ),
    _division(
        "FloorMod",
        quotients.lower_floor_mod,
        quotients.floor_mod,
        quotients.open_floor_remainders,
        extremes.where_quotients_step,
    ),
    _or_as_in_onnx(
        _division(
            "Mod",
            quotients.lower_mod,
            quotients.mod,
            quotients.open_remainders,
            extremes.where_quotients_step,
        ),
        "mod",
        "fmod",
    ),
    _or_as_in_onnx(_elementwise("Maximum", 2, _lower_larger, _larger, REAL), "max", "maximum"),
    _or_as_in_onnx(_elementwise("Minimum", 2, _lower_smaller, _smaller, REAL), "min", "minimum"),
    _or_as_in_onnx(_POW, "pow", quotients.wrapping_power),
    _elementwise("Atan2", 2, "atan2", "arctan2", FLOAT, ulps=_FUNCTION_ULPS),
    _elementwise(
        "AddN",
        (1, MANY),
        lambda *terms: reduce(lambda total, term: call("add", total, term), terms),
        lambda *terms: reduce(np.add, terms),
        dtype=_same_shapes,
    ),
    _elementwise("Neg", 1, "neg", "negative", _ADDITIVE, is_open=_has_no_opposite),
    _elementwise("Relu", 1, lambda x: _lower_larger(x, 0), lambda x: _larger(x, np.zeros_like(x))),
    _clip_operator(),
    _elementwise("Abs", 1, "abs", "abs", is_open=_has_no_opposite),
    _or_as_in_onnx(
        _elementwise("Sign", 1, _lower_sign, _sign),
        lambda x: select(call("ne", x, x), x, _lower_sign(x)),
        "sign",
    ),
    _elementwise(
        "Floor",
        1,
        lambda x: call("floor", x) if x.dtype.is_float else x,
        lambda x: x if x.dtype.kind in "iu" else np.floor(x),
    ),
    _round_operator(),
    _elementwise("Sqrt", 1, "sqrt", "sqrt", FLOAT, domains={0: POSITIVE}),
    _elementwise(
        "Rsqrt",
        1,
        lambda x: call("div", 1, call("sqrt", x)),
        lambda x: np.reciprocal(np.sqrt(x)),
        FLOAT,
        domains={0: POSITIVE},
    ),
    _true_division(replace(_RECIPROCAL, is_open=_divides_by_zero, traps=_divides_by_zero)),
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
    _elementwise(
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
    _elementwise("ZerosLike", 1, lambda x: Const(0, x.dtype), "zeros_like", REAL + " complex"),
    _elementwise(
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
