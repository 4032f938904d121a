"""Compare results with the NumPy meaning, a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops import observable
from akgfix.ops.base import EPSILON
from akgfix.ops.blocks import blocks
from akgfix.runtime.host import UNWRITTEN
from akgfix.testing.enclosure import Enclosure, real_parts
from akgfix.testing.spread import MANY_PATHS, paths, spreads
from akgfix.testing.tolerance import Rounding, enclose
from akgfix.testing.verdict import Mismatch

ULPS = 2  # allowed on any float result, in its own dtype
_SPREADS = 4  # allowed in a long chain, because a few disturbed runs only sample the error
_SMALLEST = {
    "float16": 2.0**-24,
    "bfloat16": 2.0**-126,
    "float32": 2.0**-126,
    "float64": 2.0**-1022,
}
# Tells which actual elements pass, given the expected ones, an enclosure of them and their dtype.
Test = Callable[[Array, Array, Enclosure, DType], Array]
Limit = tuple[Test, Enclosure]


def compare(
    kernel: Kernel,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    actual: Mapping[str, Array],
    exact: bool = False,
    rounding: Rounding = Rounding.OURS,
) -> Mismatch | None:
    """The first element that lies outside its tolerance."""
    return next(iter(mismatches(kernel, inputs, expected, actual, exact, rounding)), None)


def mismatches(
    kernel: Kernel,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    actual: Mapping[str, Array],
    exact: bool = False,
    rounding: Rounding = Rounding.OURS,
) -> list[Mismatch]:
    """The first such element of each result."""
    found = []

    def mismatch(tensor: Tensor, limits: Sequence[Limit] = ()) -> Mismatch | None:
        got = actual[tensor.name].reshape(tensor.shape)
        return _mismatch(tensor, expected[tensor.name], got, 0 if exact else ULPS, limits)

    with np.errstate(all="ignore"):
        # Most results agree at once, and then no tolerance has to be worked out.
        doubted = [tensor for tensor in observable(kernel) if mismatch(tensor)]
        counts = {} if exact else paths(kernel, rounding)
        most = max((counts.get(tensor.name, 0) for tensor in doubted), default=0)
        seen = spreads(kernel, inputs, rounding) if most >= MANY_PATHS else {}
        enclosures = enclose(kernel, inputs, rounding) if most else {}
        for tensor in doubted:
            limits: list[Limit] = []
            if count := counts.get(tensor.name, 0):
                limits.append((_is_enclosed, enclosures[tensor.name]))
            if count >= MANY_PATHS and tensor.dtype.is_float:
                limits.append((_is_within_spread, seen[tensor.name]))
            if first := mismatch(tensor, limits):
                found.append(first)
    return found


def _mismatch(
    tensor: Tensor, want: Array, got: Array, ulps: int, limits: Sequence[Limit]
) -> Mismatch | None:
    if tensor.dtype.kind == "bool":  # a byte that was never written is not true
        got = got.view(np.uint8)
    first, count = 0, 0
    for start, wrong in _wrong_elements(want, got, tensor.dtype, ulps, limits):
        if not count:
            first = start + int(np.argmax(wrong))
        count += int(wrong.sum())
    if not count:
        return None
    index = tuple(map(int, np.unravel_index(first, tensor.shape)))
    return Mismatch(tensor.name, index, str(want[index]), str(got[index]), count)


def _wrong_elements(
    want: Array, got: Array, dtype: DType, ulps: int, limits: Sequence[Limit]
) -> Iterator[tuple[int, Array]]:
    """For each block that differs at all: its flat offset, and which of its elements are wrong."""
    start = 0
    for block in blocks(want.shape):
        wanted, found = want[block], got[block]
        if not (wanted == found).all():
            passes = _is_between(found, Enclosure.exactly(wanted), dtype, ulps)
            if limits:
                tests = [test(wanted, found, limit[block], dtype) for test, limit in limits]
                passes |= np.logical_and.reduce(tests)
            yield start, ~passes
        start += wanted.size


def _is_between(got: Array, ends: Enclosure, dtype: DType, ulps: int) -> Array:
    if not dtype.real.is_float:
        return (ends.low <= got) & (got <= ends.high)
    passes = np.ones(got.shape, bool)
    for part in zip(*map(real_parts, (got, ends.low, ends.high)), strict=True):
        value, low, high = (array.astype(np.float64) for array in part)
        above = value >= low - ulps * _ulp(low, dtype)
        below = value <= high + ulps * _ulp(high, dtype)
        passes &= (above & below) | (np.isnan(value) & (np.isnan(low) | ends.nan))
    return passes


def _ulp(value: Array, dtype: DType) -> Array:
    size = np.where(np.isfinite(value), np.abs(value), 0)
    return size * EPSILON[dtype.real.name] + _SMALLEST[dtype.real.name]


def _is_enclosed(want: Array, got: Array, enclosure: Enclosure, dtype: DType) -> Array:
    passes = _is_between(got, enclosure, dtype, ULPS)
    if dtype.real.is_float:  # where a NaN may be right, the one that fills a new buffer is not
        as_bytes = np.ascontiguousarray(got).view(np.uint8).reshape(*got.shape, got.itemsize)
        passes &= (as_bytes != UNWRITTEN).any(axis=-1)
    return passes


def _is_within_spread(want: Array, got: Array, seen: Enclosure, dtype: DType) -> Array:
    want, got, low, high = (x.astype(np.float64) for x in (want, got, seen.low, seen.high))
    spread = np.maximum(high - want, want - low)
    # Where the runs change the sign or overflow, a pole may be near, and they set no limit.
    is_unstable = seen.nan | ~np.isfinite(spread) | ((low < 0) & (high > 0))
    return is_unstable | (np.abs(got - want) <= _SPREADS * spread + ULPS * _ulp(want, dtype))
