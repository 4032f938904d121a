"""The values of an index for the threads of some warps, and arithmetic on them.

A thread's value is its warp's base plus its own offset. Bases are all different, but the same few
offsets come back in every launch, so whatever looks at 32 threads is remembered by them. NumPy
would take longer to load than an analysis takes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

WARP = 32
ALL = (1 << WARP) - 1
SECTOR, _LINE, _BANKS, _BANK = 32, 128, 32, 4

Masks = tuple[int, ...]  # for each warp, a bit for each of its threads


@dataclass(frozen=True, slots=True, eq=False)
class Offsets:
    """Of a warp's threads. `_offsets` makes one object of equal ones, which is quick to look up."""

    values: tuple[int, ...]
    low: int
    high: int


@lru_cache(maxsize=2048)
def _offsets(values: tuple[int, ...]) -> Offsets:
    return Offsets(values, min(values), max(values))


_LEVEL = _offsets((0,) * WARP)


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    bases: Sequence[int]  # for each warp
    offsets: tuple[Offsets, ...] = ()  # for each warp; none if all its threads agree

    @classmethod
    def of(cls, values: Sequence[int]) -> Column:
        """From the value of each thread."""
        warps = [values[start : start + WARP] for start in range(0, len(values), WARP)]
        offsets = tuple(_offsets(tuple(x - warp[0] for x in warp)) for warp in warps)
        return cls([warp[0] for warp in warps], offsets)

    def by_thread(self) -> list[int]:
        pairs = zip(self.bases, self.offsets or repeat(_LEVEL), strict=False)
        return [base + x for base, offsets in pairs for x in offsets.values]


def weighted_sum(const: int, terms: Sequence[tuple[Column, int]], warps: int) -> Column:
    bases = [const] * warps
    offsets: tuple[Offsets, ...] = ()
    for column, scale in terms:
        bases = [total + scale * base for total, base in zip(bases, column.bases, strict=True)]
        if column.offsets:
            offsets = _all_added(offsets, column.offsets, scale)
    return Column(bases, offsets)


@lru_cache(maxsize=1024)
def _all_added(
    totals: tuple[Offsets, ...], terms: tuple[Offsets, ...], scale: int
) -> tuple[Offsets, ...]:
    return tuple(map(_added, totals or repeat(_LEVEL), terms, repeat(scale)))


@lru_cache(maxsize=2048)
def _added(total: Offsets, term: Offsets, scale: int) -> Offsets:
    return _offsets(tuple([a + scale * b for a, b in zip(total.values, term.values, strict=True)]))


def quotient(column: Column, divisor: int) -> Column:
    return Column([base // divisor for base in column.bases], _carries(column, divisor))


def remainder(column: Column, divisor: int) -> Column:
    carries = _carries(column, divisor)
    offsets = _all_added(column.offsets, carries, -divisor) if carries else column.offsets
    return Column([base % divisor for base in column.bases], offsets)


def _carries(column: Column, divisor: int) -> tuple[Offsets, ...]:
    """How far each thread's quotient is from that of its base."""
    carries = [
        _LEVEL
        if -offsets.low <= base % divisor < divisor - offsets.high
        else _divided(offsets, base % divisor, divisor)
        for base, offsets in zip(column.bases, column.offsets, strict=False)
    ]
    return () if carries.count(_LEVEL) == len(carries) else tuple(carries)


@lru_cache(maxsize=2048)
def _divided(offsets: Offsets, base: int, divisor: int) -> Offsets:
    return _offsets(tuple([(base + x) // divisor for x in offsets.values]))


def not_negative(column: Column) -> list[int]:
    """The mask of such threads, for each warp."""
    if not column.offsets:
        return [ALL if base >= 0 else 0 for base in column.bases]
    return [
        ALL if base + offsets.low >= 0 else 0 if base + offsets.high < 0 else _from(offsets, -base)
        for base, offsets in zip(column.bases, column.offsets, strict=True)
    ]


@lru_cache(maxsize=1024)
def _from(offsets: Offsets, least: int) -> int:
    return sum(1 << thread for thread, x in enumerate(offsets.values) if x >= least)


def footprints(
    addresses: Column, size: int, is_shared: bool, active: Masks
) -> tuple[Sequence[int], Sequence[int]]:
    """The passes through the cache and the sectors, in each warp, for elements of `size` bytes."""
    # Lines, sectors and banks all start again after a line's bytes.
    starts = tuple([base * size % _LINE for base in addresses.bases])
    return _footprints(addresses.offsets, starts, active, size, is_shared)


@lru_cache(maxsize=1024)
def _footprints(
    offsets: tuple[Offsets, ...], starts: tuple[int, ...], active: Masks, size: int, is_shared: bool
) -> tuple[Sequence[int], Sequence[int]]:
    by_warp = zip(offsets or repeat(_LEVEL), starts, active, strict=False)
    passes, sectors = zip(*(_footprint(*warp, size, is_shared) for warp in by_warp), strict=True)
    return passes, sectors


@lru_cache(maxsize=4096)
def _footprint(
    offsets: Offsets, start: int, mask: int, size: int, is_shared: bool
) -> tuple[int, int]:
    places = [start + x * size for thread, x in enumerate(offsets.values) if mask >> thread & 1]
    if is_shared:
        banks = Counter(word % _BANKS for word in {x // _BANK for x in places})
        passes = max(banks.values(), default=0)
    else:
        passes = len({x // _LINE for x in places})
    return passes, len({x // SECTOR for x in places})
