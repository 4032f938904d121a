"""The operand values at which an operator's result is least and greatest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, product

from akgfix.ir.arrays import Array, np
from akgfix.testing.enclosure import Enclosure


def aligned_corners(operands: Sequence[Enclosure]) -> Iterator[list[Array]]:
    """All low and all high, which bound an operator that rises with every element."""
    yield [operand.low for operand in operands]
    if not all(operand.is_exact for operand in operands):
        yield [operand.high for operand in operands]
        if any(operand.nan.any() for operand in operands):
            yield [each.with_nan() if each.nan.any() else each.low for each in operands]


def all_corners(operands: Sequence[Enclosure]) -> Iterator[list[Array]]:
    """For an elementwise operator: every combination of its operands' ends and zeros.

    An enclosure that is listed twice takes one value in both places, so x * x is not negative.
    """
    distinct = list(dict.fromkeys(operands))
    for values in product(*map(_critical_values, distinct)):
        yield [values[distinct.index(operand)] for operand in operands]


def _critical_values(operand: Enclosure) -> list[Array]:
    """Zero is where Abs turns, Sqrt begins, a divisor has its pole and a condition changes."""
    low, high = operand.low, operand.high
    if operand.is_exact:
        return [low]
    values = [low, high] if (low != high).any() else [low]
    if low.dtype.kind != "c":
        spans_zero = (low <= 0) & (high >= 0) & (np.signbit(low) != np.signbit(high))
        if spans_zero.any():
            values += [np.where(spans_zero, low.dtype.type(zero), low) for zero in (0.0, -0.0)]
    return [*values, operand.with_nan()] if operand.nan.any() else values


def mixed_corners(operands: Sequence[Enclosure]) -> Iterator[list[Array]]:
    """A sample, for an operator that has no rule. Any two elements get opposite ends in one.

    The inexact elements are numbered, and each bit of that number in turn chooses their ends.
    """
    *starts, count = accumulate((0 if x.is_exact else x.low.size for x in operands), initial=0)
    for bit, side in product(range(max(count - 1, 0).bit_length()), (0, 1)):
        yield [_mixed(x, start, bit, side) for x, start in zip(operands, starts, strict=True)]


def _mixed(operand: Enclosure, start: int, bit: int, side: int) -> Array:
    if operand.is_exact:
        return operand.low
    numbers = np.arange(start, start + operand.low.size).reshape(operand.low.shape)
    numbers &= 1 << bit
    return np.where(numbers == side << bit, operand.low, operand.high)
