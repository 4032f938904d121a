"""Transposing a square block in vector registers."""

from __future__ import annotations

from collections.abc import Iterator

_LANE_BYTES = 16  # x86 shuffles cheaply only within such parts of a register
Shuffle = tuple[int, int, list[int]]  # two rows, and elements of the two side by side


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
