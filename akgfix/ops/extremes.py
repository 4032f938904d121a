"""Where an operator is not monotone: the results that the corners of its operands' ranges miss.

Each function gets the operator, its meaning, and the least and greatest value of every operand.
It yields further results that the range of the operator's result must include.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Op
from akgfix.ops.base import EPSILON, Extremes, axis_attr, widened

Meaning = Callable[..., Array]
Ends = Sequence[Array]


def turns_at(*points: float) -> Extremes:
    """For a function that changes direction at `points`, or whose domain ends there."""

    def extremes(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
        for point in points:
            yield meaning(np.clip(point, widened(lows[0]), widened(highs[0])))

    return extremes


def peaks_from(phase: float) -> Extremes:
    """For a wave that turns at `phase` plus every multiple of pi."""

    def extremes(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
        low, high = widened(lows[0]), widened(highs[0])
        low = np.maximum(low, np.minimum(high, 0) - 2 * math.pi)  # a period shows every value
        first = phase + math.pi * np.ceil((low - phase) / math.pi)
        for peak in (first, first + math.pi):
            yield meaning(np.clip(peak, low, high))

    return extremes


def where_ranges_meet(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    """For a test of equality: the two closest values."""
    common = np.maximum(*lows)
    yield meaning(*(np.minimum(common, high) for high in highs))


def at_whole_exponents(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    """A negative base has powers only for whole exponents, and their signs alternate."""
    if op.inputs[1].dtype.is_float and (lows[0] < 0).any():
        first, last = np.ceil(lows[1]), np.floor(highs[1])
        for base, exponent in product((lows[0], highs[0]), (first, first + 1, last - 1, last)):
            yield meaning(base, np.clip(exponent, lows[1], highs[1]))


def where_quotients_step(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    """A remainder jumps where the whole quotient changes, and may then be any remainder."""
    dtype = op.inputs[0].dtype
    corners = list(product(*zip(lows, highs, strict=True)))
    steps = np.zeros(lows[0].shape, bool)
    for wide in (dtype.numpy, np.float64):  # AKG divides in the tensors' type
        first, *others = (np.floor(a.astype(wide) / b.astype(wide)) for a, b in corners)
        for other in others:
            steps |= np.abs(other - first) > 0
    dividend, divisor = (
        np.maximum(np.abs(low.astype(float)), np.abs(high.astype(float)))
        for low, high in zip(lows, highs, strict=True)
    )
    reach = divisor + 2 * EPSILON.get(dtype.name, 0) * dividend
    ordinary = meaning(*lows)
    for end in (np.maximum(-reach, dtype.lowest), np.minimum(reach, dtype.highest)):
        yield np.where(steps, end.astype(ordinary.dtype), ordinary)


def where_integers_overflow(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    """A conversion to an integer wraps. A range that leaves the type may give any value of it."""
    dtype = op.output.dtype
    if dtype.is_integer:
        low, high = lows[0].astype(float), highs[0].astype(float)
        wraps = (low < high) & ((low <= dtype.lowest - 1) | (high >= dtype.highest + 1))
        ordinary = meaning(*lows).astype(dtype.numpy)
        for end in (dtype.lowest, dtype.highest):
            yield np.where(wraps, dtype.numpy.type(end), ordinary)


def nearest_zero(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    yield meaning(_toward_zero(lows[0], highs[0]))


def by_magnitude(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    """A product grows with its factors' magnitudes. If one may be zero, it may have either sign."""
    least = meaning(_toward_zero(lows[0], highs[0]))
    greatest = meaning(np.where(np.abs(lows[0]) > np.abs(highs[0]), lows[0], highs[0]))
    yield least
    yield greatest
    yield np.where(least == 0, -greatest, greatest)


def _toward_zero(low: Array, high: Array) -> Array:
    return np.minimum(np.maximum(low, np.zeros((), low.dtype)), high)


def first_and_last_contender(op: Op, meaning: Meaning, lows: Ends, highs: Ends) -> Iterator[Array]:
    """For Argmax and Argmin. A position can win if at its best it beats the rest at their worst."""
    low, high = lows[0], highs[0]
    axis = axis_attr(op, len(op.inputs[0].shape), -1)
    if op.name == "Argmax":
        leader, bar = meaning(low), low.max(axis, keepdims=True)
        reaches, beats = high >= bar, high > bar
    else:
        leader, bar = meaning(high), high.min(axis, keepdims=True)
        reaches, beats = low <= bar, low < bar
    # The first of equals wins, so a position after the leader must do better than reach it.
    last = low.shape[axis] - 1 - np.argmax(np.flip(beats, axis), axis)
    yield np.where(reaches.any(axis), np.argmax(reaches, axis), leader)
    yield np.where(beats.any(axis), last, leader)
