"""Which references can meet, by the ranges of their subscripts. A Concat has thousands."""

from __future__ import annotations

from collections.abc import Sequence

from akgfix.ir.index import Index
from akgfix.ir.sizes import at_least, is_symbolic
from akgfix.poly.program import Access


def overlaps(accesses: Sequence[Access]) -> list[tuple[int, int]]:
    """The positions of each write and of every access, itself too, that may touch its elements."""
    points = [access.point for access in accesses]
    axes = range(min(map(len, points)))
    axis = max(axes, key=lambda n: len({point[n].low for point in points}), default=None)
    spans = [(0, 0) if axis is None else (p[axis].low, p[axis].high) for p in points]
    if is_symbolic(end for span in spans for end in span):  # which cannot be sorted
        spans = [(0, 0)] * len(spans)
    found = []
    still_open: dict[bool, list[int]] = {True: [], False: []}  # the writes, and the reads
    for n in sorted(range(len(points)), key=spans.__getitem__):
        writes = accesses[n].is_write
        still_open[writes].append(n)
        for other_writes in (True, False) if writes else (True,):
            still_open[other_writes] = [
                m for m in still_open[other_writes] if spans[m][1] >= spans[n][0]
            ]
            for m in still_open[other_writes]:
                pairs = zip(points[n], points[m], strict=False)
                if not any(_is_below(a, b) or _is_below(b, a) for a, b in pairs):
                    if writes:
                        found.append((n, m))
                    if other_writes and m != n:
                        found.append((m, n))
    return sorted(found)


def _is_below(a: Index, b: Index) -> bool:
    return at_least(b.low - 1, a.high)
