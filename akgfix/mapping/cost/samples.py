"""A fixed sample of a launch's warps, each at one iteration of its loops."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import and_, or_

from akgfix.ir.index import Atom, Data, Div, Guard, Index, Var
from akgfix.ir.sizes import known
from akgfix.mapping.cost.columns import (
    ALL,
    WARP,
    Column,
    Masks,
    not_negative,
    quotient,
    remainder,
    weighted_sum,
)

FIRST, OTHERS = 6, 14  # samples of a block's first warp, which is the busiest, and of the others
_MOST_BLOCKS, _END_BLOCKS = 4096, 64  # that are tested for a condition: evenly, and at each end
# Multiples of these, less their whole parts, spread evenly and independently.
_STRIDES = tuple(math.sqrt(prime) % 1 for prime in (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37))
_GOLDEN = (math.sqrt(5) - 1) / 2

Blocks = tuple[range | tuple[int, ...], ...]  # the numbers of some blocks, in rising runs


class Points:
    """Values of variables in some warps. One that has none is spread over its range.

    Warps that are `together` are all at the same iteration.
    """

    def __init__(self, columns: Mapping[Var, Column], warps: int, together: bool = False) -> None:
        self.columns, self.warps, self.together = dict(columns), warps, together
        self.known: dict[Index, Column] = {}

    def of(self, index: Index) -> Column:
        column = self.known.get(index)
        if column is None:
            terms = [(self._atom(atom), known(scale)) for atom, scale in index.terms]
            if len(terms) == 1 and terms[0][1] == 1 and not index.const:
                column = terms[0][0]
            else:
                column = weighted_sum(known(index.const), terms, self.warps)
            self.known[index] = column
        return column

    def holds(self, cases: Iterable[Guard]) -> Masks:
        found = (0,) * self.warps
        for guard in cases:
            masks: Iterable[int] = (ALL,) * self.warps
            for index in guard:
                masks = map(and_, masks, not_negative(self.of(index)))
            found = tuple(map(or_, found, masks))
        return found

    def _atom(self, atom: Atom) -> Column:
        if isinstance(atom, Var):
            if atom not in self.columns:
                self.columns[atom] = self._spread(atom.static_extent)
            return self.columns[atom]
        if isinstance(atom, Data):  # as if at random, anew whenever one of its loops moves
            moves = [c.by_thread() for var, c in self.columns.items() if var.name in atom.loops]
            points = zip([0] * self.warps * WARP, *moves, strict=True)
            return Column.of([hash(point) % known(atom.extent) for point in points])
        return (quotient if isinstance(atom, Div) else remainder)(
            self.of(atom.inner), known(atom.divisor)
        )

    def _spread(self, extent: int) -> Column:
        if extent == 1:
            return Column([0] * self.warps)
        shares = _shares(_STRIDES[len(self.columns) % len(_STRIDES)], self.warps)
        if self.together:
            return Column([int(shares[0] * extent)] * self.warps)
        return Column([int(share * extent) for share in shares])


@lru_cache(maxsize=64)
def _shares(stride: float, count: int) -> tuple[float, ...]:
    return tuple((n + 0.5) * stride % 1 for n in range(count))


def _unravelled(numbers: Column, variables: Sequence[Var]) -> dict[Var, Column]:
    """x moves fastest."""
    columns, stride = {}, 1
    for var in variables:
        columns[var] = remainder(
            quotient(numbers, stride) if stride > 1 else numbers, var.static_extent
        )
        stride *= var.static_extent
    return columns


def some_blocks(total: int) -> Blocks:
    """All the blocks; or those at both ends, and some between."""
    step = -(-total // _MOST_BLOCKS)
    start = min(total, _END_BLOCKS)
    end = max(total - _END_BLOCKS, start)
    return range(start), range(-(-start // step) * step, end, step), range(end, total)


def block_points(numbers: Sequence[int], blocks: Sequence[Var]) -> Points:
    """A warp for each of these blocks."""
    return Points(_unravelled(Column(numbers), blocks), len(numbers))


def some_warps(
    among: Blocks, blocks: Sequence[Var], threads: tuple[Var, ...]
) -> tuple[Points, Masks]:
    """Warps from these blocks, and which of their threads exist."""
    columns, existing = _sampled_threads(threads)
    of_blocks = _sampled_blocks(among, tuple(blocks), len(existing))
    return Points({**of_blocks, **columns}, len(existing)), existing


@lru_cache(maxsize=256)
def _sampled_blocks(among: Blocks, blocks: tuple[Var, ...], warps: int) -> Mapping[Var, Column]:
    count = sum(map(len, among))
    chosen = [_nth(among, int(share * count)) for share in _shares(_GOLDEN, warps)]
    return _unravelled(Column(chosen), blocks)


def _nth(among: Blocks, position: int) -> int:
    for run in among:
        if position < len(run):
            break
        position -= len(run)
    return run[position]


def all_warps(threads: tuple[Var, ...]) -> tuple[Points, Masks]:
    """Those of one block, at one iteration, and which of their threads exist."""
    columns, existing = _threads_in(tuple(range(warps_of(threads))), threads)
    return Points(columns, len(existing), together=True), existing


def warps_of(threads: Sequence[Var]) -> int:
    return -(-math.prod(var.static_extent for var in threads) // WARP)


@lru_cache(maxsize=256)
def _sampled_threads(threads: tuple[Var, ...]) -> tuple[Mapping[Var, Column], Masks]:
    later = warps_of(threads) - 1
    others = [1 + n * later // OTHERS for n in range(OTHERS)] if later else []
    return _threads_in((*[0] * FIRST, *others), threads)


_IN_ORDER = Column.of(range(WARP)).offsets


@lru_cache(maxsize=256)
def _threads_in(
    warps: tuple[int, ...], threads: tuple[Var, ...]
) -> tuple[Mapping[Var, Column], Masks]:
    numbers = Column([warp * WARP for warp in warps], _IN_ORDER * len(warps))
    last = math.prod(var.static_extent for var in threads) - 1
    existing = not_negative(weighted_sum(last, [(numbers, -1)], len(warps)))
    return _unravelled(numbers, threads), tuple(existing)
