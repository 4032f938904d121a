"""Transposing a square block in vector registers."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.ir.index import ZERO
from akgfix.mapping.schedule import Item, Loop

_LANE_BYTES = 16  # x86 shuffles cheaply only within such parts of a register
Shuffle = tuple[int, int, list[int]]  # two rows, and elements of the two side by side


def swapping_copy(loop: Loop) -> Item | None:
    """The loop's one item, if that reads a vector in each step, and writes it down a column."""
    inner = loop.body[0]
    if len(loop.body) > 1 or not isinstance(inner, Loop) or inner.kind != "lanes":
        return None
    item, side = inner.body[0], loop.var.extent
    if len(inner.body) > 1 or not isinstance(item, Item) or not item.transfer:
        return None
    if inner.var.extent != side or item.widths != (side, 1):
        return None
    source, target = item.accesses
    start = item.placed(target.address) - loop.var.index
    is_copy = source.tensor.dtype == target.tensor.dtype and source.tensor != target.tensor
    return item if is_copy and loop.var.name not in start.loops and start % side == ZERO else None


def transposition(side: int, element_size: int) -> Iterator[list[Shuffle]]:
    """Rounds of shuffles, each of which makes all rows anew.

    To interleave row i with row i + n/2, log2(n) times, transposes n rows. That is done first to
    the elements within each 16 bytes, and then to those parts as wholes.
    """
    part = min(side, _LANE_BYTES // element_size)
    for unit, count in ((1, part), (part, side // part)):
        for _ in range(count.bit_length() - 1):
            yield [_interleaved(row, side, unit, count) for row in range(side)]


def _interleaved(row: int, side: int, unit: int, count: int) -> Shuffle:
    def place(n: int) -> tuple[int, int]:
        """Among the `count` rows or columns that lie `unit` apart: its own place, and the first."""
        return n // unit % count, n - n // unit % count * unit

    own, first = place(row)
    picks = [
        start + (own % 2 * count // 2 + n // 2) * unit + n % 2 * side
        for n, start in map(place, range(side))
    ]
    return first + own // 2 * unit, first + (own // 2 + count // 2) * unit, picks
