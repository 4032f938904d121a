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
from akgfix.ir.sizes import is_symbolic, symbols_in, unbound
from akgfix.ops import extremes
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
from akgfix.support.errors import InvalidError, UnsupportedError, require

FLOAT, NUMBER, REAL = "float", "float int uint", "float int uint bool"
POSITIVE: Interval = (0.5, 2.0)
_MIXES_WITH_NZ = {"Add", "TensorAdd", "Sub", "Mul", "RealDiv", "Div", "Maximum", "Minimum"}
_MOST_DECIMALS = 22  # up to which a power of ten is exact in float64
_FUNCTION_ULPS = 4  # the bound that glibc gives for its vector math functions


def operand_shapes(op: Op) -> list[Shape]:
    """The shapes that broadcast. A plain operand beside an NZ one is viewed in NZ order."""
    shapes = [tensor.shape for tensor in op.inputs]
    if op.name == "Select" and len(shapes[0]) == 1:
        # AKG takes a 1-D condition as one flag for each row.
        result = broadcast_shapes(shapes[1:])
        if len(result) > 1 and result[0] != shapes[0][0] and is_symbolic([result[0], *shapes[0]]):
            names = symbols_in([result[0], *shapes[0]])
            raise unbound("it must be known whether the condition has a flag for each row", names)
        if result[0] == shapes[0][0]:
            shapes[0] += (1,) * (len(result) - 1)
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


def _divide(a: Array, b: Array) -> Array:
    # Integers truncate toward zero.
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _floor_divide(a: Array, b: Array) -> Array:
    # Floats follow AKG's formula, floor(a/b). Python's // rounds differently: 1 // 0.1 is 9.
    return a // b if a.dtype.kind in "iu" else np.floor(a / b)


def _lower_floor_divide(a: Expr, b: Expr) -> Expr:
    return call("floor", call("div", a, b)) if a.dtype.is_float else call("floordiv", a, b)


def _lower_floor_mod(a: Expr, b: Expr) -> Expr:
    rest = call("sub", a, call("mul", _lower_floor_divide(a, b), b))
    return rest if a.dtype.is_float else select(call("eq", b, 0), b, rest)


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind != "i":
        return np.power(a, b)
    # A negative exponent gives a fraction, which truncates to 0 unless the base is 1 or -1.
    return np.where(b >= 0, np.power(a, np.maximum(b, 0)), np.power(a, b & 1) * (np.abs(a) == 1))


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

    return replace(_by_form(plain, meant), attr_operands=(None, "decimals"))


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
        return call("min", call("max", x, low), high)

    def meaning(x: Array, low: Array, high: Array) -> Array:
        return np.minimum(np.maximum(x, low), high)

    by_operands = _elementwise("Clip", (1, 3), lower, meaning)

    def meant(op: Op) -> Any:
        require(len(op.inputs) != 2, "it has 2 operands, expected 1 or 3")
        if len(op.inputs) == 3:
            return by_operands
        bounds = _clip_bounds(op)
        return _elementwise(
            "Clip",
            1,
            lambda x: lower(x, *bounds),
            lambda x: meaning(x, *(np.array(bound).astype(x.dtype) for bound in bounds)),
        )

    return _by_form(by_operands, meant)


def _clip_bounds(op: Op) -> list[float]:
    dtype, bounds = op.inputs[0].dtype, []
    for side in ("min", "max"):
        bound = attr(op, side if side in op.attrs else f"{side}_value", (int, float))
        require(bound == bound or dtype.is_float, f"attr {side} is no number")
        bounds.append(min(max(bound, dtype.lowest), dtype.highest))
    return [bound if dtype.is_float else int(bound) for bound in bounds]


def _lower_sign(x: Expr) -> Expr:
    sign = call("sub", cast(call("gt", x, 0), x.dtype), cast(call("lt", x, 0), x.dtype))
    return select(call("ne", x, x), x, sign)


def _min_value(dtype_name: str) -> float:
    return {"float32": 2.0**-126, "float16": 2.0**-24}.get(dtype_name, 0)


def _lower_fast_gelu(x: Expr) -> Expr:
    wide = cast(x, FLOAT32) if x.dtype.size < 4 else x
    return call("div", wide, call("add", call("exp", call("mul", wide, -1.702)), 1))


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
_DIVISOR = {1: POSITIVE}

OPERATORS = (
    *(_elementwise(name, 2, "add", "add", _ADDITIVE + " bool") for name in ("Add", "TensorAdd")),
    _elementwise("Sub", 2, "sub", "subtract", _ADDITIVE),
    _elementwise("Mul", 2, "mul", "multiply", REAL),
    *(_elementwise(name, 2, "div", _divide, domains=_DIVISOR) for name in ("RealDiv", "Div")),
    _elementwise("FloorDiv", 2, _lower_floor_divide, _floor_divide, domains=_DIVISOR),
    _elementwise(
        "FloorMod",
        2,
        _lower_floor_mod,
        lambda a, b: a % b if a.dtype.kind in "iu" else a - np.floor(a / b) * b,
        domains=_DIVISOR,
        turns=extremes.where_quotients_step,
    ),
    _elementwise("Mod", 2, "mod", "fmod", domains=_DIVISOR, turns=extremes.where_quotients_step),
    _elementwise("Maximum", 2, "max", "maximum", REAL),
    _elementwise("Minimum", 2, "min", "minimum", REAL),
    _elementwise(
        "Pow",
        2,
        "pow",
        _power,
        domains={0: POSITIVE},
        ulps=_FUNCTION_ULPS,
        turns=extremes.at_whole_exponents,
    ),
    _elementwise("Atan2", 2, "atan2", "arctan2", FLOAT, ulps=_FUNCTION_ULPS),
    _elementwise(
        "AddN",
        (1, MANY),
        lambda *terms: reduce(lambda total, term: call("add", total, term), terms),
        lambda *terms: reduce(np.add, terms),
        dtype=_same_shapes,
    ),
    _elementwise("Neg", 1, "neg", "negative", _ADDITIVE),
    _elementwise("Relu", 1, lambda x: call("max", x, 0), lambda x: np.maximum(x, np.zeros_like(x))),
    _clip_operator(),
    _elementwise("Abs", 1, "abs", "abs"),
    _elementwise("Sign", 1, _lower_sign, "sign"),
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
    _elementwise(
        "Reciprocal",
        1,
        lambda x: call("div", 1, x),
        lambda x: _divide(np.ones_like(x), x),
        domains={0: POSITIVE},
    ),
    _function("Exp", "exp", "exp"),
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
    _elementwise(
        "FastGeLU",
        1,
        _lower_fast_gelu,
        lambda x: x / (1 + np.exp(-1.702 * x)),
        FLOAT,
        ulps=16,
        turns=extremes.turns_at(_FAST_GELU_LEAST_AT),
    ),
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
