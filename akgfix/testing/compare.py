"""Compare results with the reference, a block at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from akgfix.ir.arrays import Array, np
from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops import observable
from akgfix.ops.base import EPSILON
from akgfix.ops.blocks import Block, blocks
from akgfix.runtime.host import UNWRITTEN
from akgfix.testing.enclosure import Enclosure, real_parts
from akgfix.testing.marks import Marks, special_elements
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


@dataclass(eq=False)
class Reference:
    """The right results for one set of inputs.

    Most results agree at once, so the tolerance is worked out only when one does not.
    """

    kernel: Kernel
    inputs: Mapping[str, Array]
    expected: Mapping[str, Array]
    rounding: Rounding = Rounding.OURS
    exact: bool = False  # nothing is allowed
    is_random: bool = True  # as for `enclose`

    def __post_init__(self) -> None:
        self._doubted: set[str] = set()  # the results that needed the tolerance

    @cached_property
    def _spreads(self) -> dict[str, Enclosure]:
        """Of the results of long chains. They are a sample, which chosen values would defeat."""
        counts = paths(self.kernel, self.rounding) if self.is_random else {}
        floats = (tensor.name for tensor in observable(self.kernel) if tensor.dtype.is_float)
        long = [name for name in floats if counts.get(name, 0) >= MANY_PATHS]
        seen = spreads(self.kernel, self.inputs, self.rounding) if long else {}
        return {name: seen[name] for name in long}

    @cached_property
    def _enclosures(self) -> dict[str, Enclosure]:
        return enclose(self.kernel, self.inputs, self.rounding, is_random=self.is_random)

    @cached_property
    def _specials(self) -> dict[str, Marks]:
        return special_elements(self.kernel, self.inputs)

    def mismatch(self, tensor: Tensor, actual: Array) -> Mismatch | None:
        """The first wrong element whose value is ordinary; or else the first wrong one."""
        want, got = self.expected[tensor.name], actual.reshape(tensor.shape)
        if tensor.dtype.kind == "bool":  # a byte that was never written is not true
            got = got.view(np.uint8)
        firsts: dict[bool, int] = {}
        counts = {False: 0, True: 0}
        for start, block, wrong in self._wrong_elements(tensor, got):
            marks = self._specials[tensor.name]
            special = np.False_ if marks is None else marks[block]
            for is_special, elements in ((False, wrong & ~special), (True, wrong & special)):
                if count := int(np.count_nonzero(elements)):
                    firsts.setdefault(is_special, start + int(np.argmax(elements)))
                    counts[is_special] += count
        if not firsts:
            return None
        is_special = min(firsts)
        index = tuple(map(int, np.unravel_index(firsts[is_special], tensor.shape)))
        values = str(want[index]), str(got[index])
        return Mismatch(tensor.name, index, *values, counts[is_special], is_special)

    def _wrong_elements(self, tensor: Tensor, got: Array) -> Iterator[tuple[int, Block, Array]]:
        """For each block that has any: its flat offset, its subscript, and which they are."""
        start, want, ulps = 0, self.expected[tensor.name], 0 if self.exact else ULPS
        for block in blocks(want.shape):
            wanted, found = want[block], got[block]
            if wanted.tobytes() != found.tobytes():
                with np.errstate(all="ignore"):
                    passes = _is_between(found, Enclosure.exactly(wanted), tensor.dtype, ulps)
                    if not self.exact and not passes.all():
                        passes |= self._is_tolerated(tensor, block, found)
                if not passes.all():
                    yield start, block, ~passes
            start += wanted.size

    def _is_tolerated(self, tensor: Tensor, block: Block, found: Array) -> Array:
        self._doubted.add(tensor.name)
        seen = self._spreads.get(tensor.name)
        passes = _is_enclosed(found, self._enclosures[tensor.name][block], tensor.dtype)
        if seen:
            want = self.expected[tensor.name][block]
            passes &= _is_within_spread(want, found, seen[block], tensor.dtype)
        return passes

    def allowed(self, tensor: Tensor) -> Iterator[tuple[Block, Array, Array, Array]]:
        """By blocks: the expected values, and the least and greatest that were let pass."""
        ends = Enclosure.exactly(want := self.expected[tensor.name])
        if tensor.name in self._doubted:
            ends = self._enclosures[tensor.name]
        seen = self._spreads.get(tensor.name) if tensor.name in self._doubted else None
        for block in blocks(want.shape):
            value, low, high = (real_parts(x[block])[0] for x in (want, ends.low, ends.high))
            if seen:
                reach = _reach(value, seen[block], tensor.dtype)
                low, high = np.maximum(low, value - reach), np.minimum(high, value + reach)
            yield block, value, low, high


def _is_between(got: Array, ends: Enclosure, dtype: DType, ulps: int) -> Array:
    if not dtype.real.is_float:
        return (ends.low <= got) & (got <= ends.high)
    passes = np.ones(got.shape, bool)
    for part in zip(*map(real_parts, (got, ends.low, ends.high)), strict=True):
        value, low, high = (array.astype(np.float64) for array in part)
        above = value >= low - ulps * ulp(low, dtype)
        below = value <= high + ulps * ulp(high, dtype)
        passes &= (above & below) | (np.isnan(value) & (np.isnan(low) | ends.nan))
    return passes


def ulp(value: Array, dtype: DType) -> Array:
    size = np.where(np.isfinite(value), np.abs(value), 0)
    return size * EPSILON[dtype.real.name] + _SMALLEST[dtype.real.name]


def _is_enclosed(got: Array, enclosure: Enclosure, dtype: DType) -> Array:
    passes = _is_between(got, enclosure, dtype, ULPS)
    if dtype.real.is_float:  # where a NaN may be right, the one that fills a new buffer is not
        as_bytes = np.ascontiguousarray(got).view(np.uint8).reshape(*got.shape, got.itemsize)
        passes &= (as_bytes != UNWRITTEN).any(axis=-1)
    return passes


def _reach(want: Array, seen: Enclosure, dtype: DType) -> Array:
    """How far a result may be from `want`, by the spread of the disturbed runs."""
    want, low, high = (x.astype(np.float64) for x in (want, seen.low, seen.high))
    spread = np.maximum(high - want, want - low)
    # Where the runs change the sign or overflow, a pole may be near, and they set no limit.
    is_unstable = seen.nan | ~np.isfinite(spread) | ((low < 0) & (high > 0))
    return np.where(is_unstable, np.inf, _SPREADS * spread + ULPS * ulp(want, dtype))


def _is_within_spread(want: Array, got: Array, seen: Enclosure, dtype: DType) -> Array:
    reach = _reach(want, seen, dtype)
    return np.isinf(reach) | (np.abs(got.astype(np.float64) - want.astype(np.float64)) <= reach)
