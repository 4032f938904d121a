"""Ways to fill an input with values that an ordinary draw never gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Tensor
from akgfix.ops.base import Interval
from akgfix.ops.blocks import blocks
from akgfix.ops.meaning import converted
from akgfix.testing.enclosure import real_parts

Rng: TypeAlias = "np.random.Generator"
NARROW = 64  # elements. A tensor with fewer shows too few cases in one set


@dataclass(frozen=True, eq=False)
class Input:
    """An input, and what its kernel says of it."""

    tensor: Tensor
    domain: Interval | None  # where its values keep the operators away from NaN
    landmarks: Array
    is_divisor: bool  # of integers, so it may not be zero

    @property
    def is_narrow(self) -> bool:
        return self.tensor.size < NARROW

    @property
    def is_half(self) -> bool:
        return self.tensor.dtype.name == "float16"


Style = Callable[[Input, int, Rng], Array]  # gives so many values, as float64 if that holds them


def fill(array: Array, input: Input, style: Style, rng: Rng) -> None:
    dtype = input.tensor.dtype.real
    for block in blocks(array.shape):
        for piece in real_parts(array[block]):
            values = style(input, piece.size, rng)
            if dtype.kind == "bool":
                values = values > 0
            elif dtype.is_integer and values.dtype.kind == "f":
                values = np.rint(np.nan_to_num(values, posinf=1, neginf=-1))
                values = np.abs(values) if dtype.kind == "uint" else values
                values = np.clip(values, dtype.lowest + 1 if dtype.lowest else 0, dtype.highest)
                values = np.where(values == 0, 1, values) if input.is_divisor else values
            with np.errstate(over="ignore"):
                piece[...] = converted(values, dtype).reshape(piece.shape)


def _signed(input: Input, sizes: Array, rng: Rng) -> Array:
    """Mostly positive, where that is what its readers need."""
    share = 0.1 if input.domain and input.domain[0] > 0 else 0.5
    return np.where(rng.random(sizes.size) < share, -sizes, sizes)


def plain(input: Input, count: int, rng: Rng) -> Array:
    usual = (-20, 20) if input.tensor.dtype.is_integer else (-2, 2)
    low, high = input.domain or usual
    return rng.uniform(low, high, count)


def fractions(input: Input, count: int, rng: Rng) -> Array:
    """Positive and below 1, as rates are. A long sum of them grows steadily."""
    return rng.uniform(0.25, 1, count) * (4 if input.tensor.dtype.is_integer else 1)


def negative(input: Input, count: int, rng: Rng) -> Array:
    """Where its readers take such values. With both signs, a fault may cancel in a sum."""
    sizes = fractions(input, count, rng)
    return sizes if input.domain and input.domain[0] >= 0 else -sizes


def whole(input: Input, count: int, rng: Rng) -> Array:
    """With many ties and multiples, and with sums that are exact."""
    return _signed(input, rng.choice([0.0, 1, 1, 2, 2, 3, 4, 6], count), rng)


def large_whole(input: Input, count: int, rng: Rng) -> Array:
    """Past what a float counts to, so that a detour through one shows."""
    dtype = input.tensor.dtype.real
    bits = {2: 15, 4: 36, 8: 66}[dtype.size] if dtype.is_float else min(8 * dtype.size - 1, 36)
    return _signed(input, np.rint(np.exp2(rng.uniform(bits * 0.6, bits, count))), rng)


def wide(input: Input, count: int, rng: Rng) -> Array:
    if input.tensor.dtype.is_integer:
        low, high = 0, min(8 * input.tensor.dtype.size - 1, 15)
    else:
        low, high = (-18, 11) if input.is_half else (-24, 24)
    # Half of them are of the sizes at which functions and clamps level off.
    exponents = np.where(
        rng.random(count) < 0.5, rng.uniform(low, high, count), rng.uniform(0, 6, count)
    )
    return _signed(input, np.exp2(exponents), rng)


def near_landmarks(input: Input, count: int, rng: Rng) -> Array:
    return rng.choice(input.landmarks, count) if input.landmarks.size else whole(input, count, rng)


def among(*values: float) -> Style:
    return lambda input, count, rng: rng.choice(np.array(values, np.float64), count)


def at_an_end(is_greatest: bool) -> Style:
    """Of an integer type. Other inputs get fractions."""

    def style(input: Input, count: int, rng: Rng) -> Array:
        dtype = input.tensor.dtype
        if not dtype.is_integer or input.is_divisor:
            return fractions(input, count, rng)
        return np.full(count, dtype.highest if is_greatest else dtype.lowest, dtype.numpy)

    return style


def around(mean: float) -> Style:
    def style(input: Input, count: int, rng: Rng) -> Array:
        return (min(mean, 16) if input.is_half else mean) + rng.uniform(-2, 2, count)

    return style


def scaled(factor: float) -> Style:
    def style(input: Input, count: int, rng: Rng) -> Array:
        return plain(input, count, rng) * (factor**0.4 if input.is_half else factor)

    return style


def mixture(shares: Mapping[Style, float]) -> Style:
    styles, bounds = list(shares), np.cumsum(list(shares.values())) / sum(shares.values())

    def style(input: Input, count: int, rng: Rng) -> Array:
        values, picks = np.empty(count), np.searchsorted(bounds[:-1], rng.random(count))
        for number, one in enumerate(styles):
            if (places := np.flatnonzero(picks == number)).size:
                values[places] = one(input, places.size, rng)
        return values

    return style
