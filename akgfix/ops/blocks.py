"""Walk a large array in small pieces, so that temporaries stay small."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from akgfix.ir.graph import StaticShape

BLOCK = 8192  # elements
Block = tuple[slice, ...]


def blocks(shape: StaticShape) -> Iterator[Block]:
    """Subscripts of at most BLOCK elements each, which cover `shape` in row-major order."""
    whole, inner = len(shape), 1  # the axes from `whole` on fit in one block
    while whole and inner * shape[whole - 1] <= BLOCK:
        whole -= 1
        inner *= shape[whole]
    if not whole:
        yield ()
        return
    *outer, extent = shape[:whole]
    step = BLOCK // inner
    for point in product(*map(range, outer)):
        for start in range(0, extent, step):
            yield (*(slice(n, n + 1) for n in point), slice(start, start + step))
