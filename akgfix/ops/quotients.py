"""Divisions, remainders and powers, as MindSpore computes them on a CPU.

Each has a lowering, a meaning, and where there are any, the operands that leave it open.
"""

from __future__ import annotations

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import FLOAT64
from akgfix.ir.expr import Const, Expr, call, cast, select

_WHOLE_IN_DOUBLE = 2.0**53  # up to which float64 holds every integer
_TINY_REMAINDER = 1e-9  # MindSpore leaves the sign of a smaller one alone


def lower_divide(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Const) and b.value:
        return call("div", a, b)
    return call("quotient", a, b) if a.dtype.is_float else _lower_saturating("div", a, b)


def divide(a: Array, b: Array) -> Array:
    """Only the dividend's sign counts in x / 0, and NaN counts as negative. Integers truncate."""
    if a.dtype.kind in "iu":
        return _saturated(plain_divide(a, b), a, b)
    quotient = a / b
    if (by_zero := b == 0).any():
        infinite = np.where(a > 0, np.inf, -np.inf).astype(quotient.dtype)
        return np.where(by_zero & (a != 0), infinite, quotient)
    return quotient


def plain_divide(a: Array, b: Array) -> Array:
    """As IEEE 754 has it."""
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _lower_saturating(function: str, a: Expr, b: Expr) -> Expr:
    least, greatest = (Const(end, a.dtype) for end in (a.dtype.lowest, a.dtype.highest))
    end = select(call("gt", a, 0), greatest, select(call("lt", a, 0), least, a))
    return select(call("eq", b, 0), end, call(function, a, b))


def _saturated(quotient: Array, a: Array, b: Array) -> Array:
    least, greatest = np.array([np.iinfo(a.dtype).min, np.iinfo(a.dtype).max], a.dtype)
    return np.where(b == 0, np.where(a > 0, greatest, np.where(a < 0, least, a)), quotient)


def traps(a: Array, b: Array) -> Array:
    """Where C leaves a division of integers undefined, and a CPU stops the process."""
    if a.dtype.kind not in "iu":
        return np.False_
    return (b == 0) | ((a == np.iinfo(a.dtype).min) & (b < 0) & (b + 1 == 0))


def open_quotients(a: Array, b: Array) -> Array:
    """Of floats: where the test for zero in MindSpore's CPU code gives another answer than IEEE."""
    if a.dtype.kind in "iu":
        return traps(a, b)
    return (b == 0) & (a != 0) & (np.signbit(b) | np.isnan(a))


def lower_floor_divide(a: Expr, b: Expr) -> Expr:
    if not a.dtype.is_float:
        is_nonzero = isinstance(b, Const) and b.value
        return call("floordiv", a, b) if is_nonzero else _lower_saturating("floordiv", a, b)
    return cast(call("floor", lower_divide(cast(a, FLOAT64), cast(b, FLOAT64))), a.dtype)


def floor_divide(a: Array, b: Array) -> Array:
    if a.dtype.kind in "iu":
        return _saturated(a // b, a, b)
    return np.floor(divide(a.astype(np.float64), b.astype(np.float64)))


def open_floor_quotients(a: Array, b: Array) -> Array:
    found = open_quotients(a, b) | is_past_double(a, b)
    # A subnormal quotient may be flushed before its floor is taken.
    return found | _is_subnormal_quotient(a, b) if a.dtype == np.float64 else found


def _is_subnormal_quotient(a: Array, b: Array) -> Array:
    quotient = a / b
    return (quotient != 0) & (np.abs(quotient) <= np.finfo(np.float64).tiny)


def is_past_double(*operands: Array) -> Array:
    """MindSpore takes integers through float64 here, which rounds the largest. akgfix does not."""
    if operands[0].dtype.kind not in "iu":
        return np.False_
    return np.logical_or.reduce(
        [np.abs(x.astype(np.float64)) >= _WHOLE_IN_DOUBLE for x in operands]
    )


def lower_floor_mod(a: Expr, b: Expr) -> Expr:
    if a.dtype.is_float:
        return cast(call("floor_rest", cast(a, FLOAT64), cast(b, FLOAT64)), a.dtype)
    rest = call("sub", a, call("mul", call("floordiv", a, b), b))
    return select(call("eq", b, 0), b, rest)


def floor_mod(a: Array, b: Array) -> Array:
    """MindSpore's formula; or the exact remainder, where that gives none that is less than b."""
    if a.dtype.kind in "iu":
        return a % b
    a, b = a.astype(np.float64), b.astype(np.float64)
    rest = _by_formula(a, b)
    return np.where(np.abs(rest) < np.abs(b), rest, np.mod(a, b))


def _by_formula(a: Array, b: Array) -> Array:
    rest = a - np.floor(a / b) * b
    return np.where((np.abs(rest) > _TINY_REMAINDER) & ((rest < 0) != (b < 0)), rest + b, rest)


def open_floor_remainders(a: Array, b: Array) -> Array:
    if a.dtype.kind in "iu":
        return open_remainders(a, b)
    formula, ours = _by_formula(a.astype(np.float64), b.astype(np.float64)), floor_mod(a, b)
    found = (formula != ours) & ~np.isnan(ours)
    return found | _is_subnormal_quotient(a, b) if a.dtype == np.float64 else found


def lower_mod(a: Expr, b: Expr) -> Expr:
    if not a.dtype.is_float:
        return call("mod", a, b)
    return cast(call("rest", cast(a, FLOAT64), cast(b, FLOAT64)), a.dtype)


def mod(a: Array, b: Array) -> Array:
    if a.dtype.kind in "iu":
        return np.fmod(a, b)
    a, b = a.astype(np.float64), b.astype(np.float64)
    quotient = a / b
    return a - np.where(np.isnan(quotient), 0, np.trunc(quotient)) * b


def open_remainders(a: Array, b: Array) -> Array:
    return traps(a, b) | is_past_double(a, b)


def lower_power(a: Expr, b: Expr) -> Expr:
    power = call("pow", a, b)
    if a.dtype.kind != "int" or a.dtype.size < 4:
        return power
    size = call("abs", call("pow", cast(a, FLOAT64), cast(b, FLOAT64)))
    overflows = call("ge", size, -float(a.dtype.lowest))
    return select(overflows, Const(a.dtype.lowest, a.dtype), power)


def power(a: Array, b: Array) -> Array:
    """An int32 or int64 that overflows is the least one, as x86 converts it from a float."""
    if a.dtype.kind != "i" or a.itemsize < 4:
        return wrapping_power(a, b)
    least = np.iinfo(a.dtype).min
    return np.where(
        _size_of_power(a, b) >= -float(least), a.dtype.type(least), wrapping_power(a, b)
    )


def wrapping_power(a: Array, b: Array) -> Array:
    if a.dtype.kind != "i":
        return np.power(a, b)
    # A negative exponent gives a fraction, which truncates to 0 unless the base is 1 or -1.
    return np.where(b >= 0, np.power(a, np.maximum(b, 0)), np.power(a, b & 1) * (np.abs(a) == 1))


def _size_of_power(a: Array, b: Array) -> Array:
    return np.abs(np.power(a.astype(np.float64), b.astype(np.float64)))


def open_powers(a: Array, b: Array) -> Array:
    if a.dtype.kind not in "iu":
        return np.False_
    return (
        _size_of_power(a, b) > min(np.iinfo(a.dtype).max, _WHOLE_IN_DOUBLE - 1)
    ) | is_past_double(b)
