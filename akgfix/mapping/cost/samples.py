"""A fixed sample of a launch's warps, each at one iteration of its loops.

Indices are evaluated for all its threads at once, on plain lists: NumPy would take longer to load
than an analysis takes.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from akgfix.ir.index import Data, Div, Guard, Index, Var
from akgfix.ir.sizes import known

WARP = 32
FIRST, OTHERS = 6, 14  # samples of a block's first warp, which is the busiest, and of the others
_MOST_BLOCKS = 4096  # that are tested for a condition
# Multiples of these, less their whole parts, spread evenly and independently.
_STRIDES = tuple(math.sqrt(prime) % 1 for prime in (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37))

Column = list[int]


class Points:
    """Values of variables, a column for each. One that has none is spread over its range."""

    def __init__(self, columns: dict[Var, Column], count: int, repeat: int = 1) -> None:
        self.columns, self.count, self.repeat = columns, count, repeat
        self.known: dict[Index, Column] = {}

    def of(self, index: Index) -> Column:
        if index not in self.known:
            total = [known(index.const)] * self.count
            for atom, scale in index.terms:
                if isinstance(atom, Var | Data):
                    column = self._leaf(atom)
                else:
                    inner, k = self.of(atom.inner), known(atom.divisor)
                    is_div = isinstance(atom, Div)
                    column = [x // k for x in inner] if is_div else [x % k for x in inner]
                factor = known(scale)
                total = [t + factor * x for t, x in zip(total, column, strict=True)]
            self.known[index] = total
        return self.known[index]

    def holds(self, cases: Iterable[Guard]) -> list[bool]:
        found = [False] * self.count
        for guard in cases:
            least = map(min, [0] * self.count, *map(self.of, guard)) if guard else [0] * self.count
            found = [before or x >= 0 for before, x in zip(found, least, strict=True)]
        return found

    def _leaf(self, atom: Var | Data) -> Column:
        if isinstance(atom, Data):  # as if at random, anew whenever one of its loops moves
            moves = [column for var, column in self.columns.items() if var.name in atom.loops]
            points = zip([0] * self.count, *moves, strict=True)
            return [hash(point) % known(atom.extent) for point in points]
        if atom not in self.columns:
            stride = _STRIDES[len(self.columns) % len(_STRIDES)]
            shares = ((n + 0.5) * stride % 1 for n in range(self.count // self.repeat))
            self.columns[atom] = _repeated(
                (int(s * known(atom.extent)) for s in shares), self.repeat
            )
        return self.columns[atom]


def _repeated(values: Iterable[int], times: int) -> Column:
    return [x for value in values for x in [value] * times]


def _unravelled(numbers: Column, variables: Sequence[Var]) -> dict[Var, Column]:
    """x moves fastest."""
    columns, stride = {}, 1
    for var in variables:
        columns[var] = [n // stride % var.static_extent for n in numbers]
        stride *= var.static_extent
    return columns


def some_blocks(blocks: Sequence[Var]) -> tuple[Column, Points]:
    """The numbers of all the blocks; or of those at both ends, and of some between."""
    total = math.prod(var.static_extent for var in blocks)
    ends = (*range(min(total, 64)), *range(max(total - 64, 0), total))
    numbers = sorted({*ends, *range(0, total, -(-total // _MOST_BLOCKS))})
    return numbers, Points(_unravelled(numbers, blocks), len(numbers))


def some_warps(
    numbers: Column, blocks: Sequence[Var], threads: Sequence[Var]
) -> tuple[Points, list[bool]]:
    """Warps from the blocks with these numbers, thread by thread, and which threads exist."""
    size = math.prod(var.static_extent for var in threads)
    later = -(-size // WARP) - 1
    warps = [0] * FIRST + [1 + n * later // OTHERS for n in range(OTHERS if later else 0)]
    golden = (math.sqrt(5) - 1) / 2
    chosen = (numbers[int((n + 0.5) * golden % 1 * len(numbers))] for n in range(len(warps)))
    ids = [warp * WARP + lane for warp in warps for lane in range(WARP)]
    columns = _unravelled(_repeated(chosen, WARP), blocks) | _unravelled(ids, threads)
    return Points(columns, len(ids), WARP), [thread < size for thread in ids]


def all_threads(threads: Sequence[Var]) -> Points:
    """Those of one block, at one iteration."""
    size = math.prod(var.static_extent for var in threads)
    return Points(_unravelled(list(range(size)), threads), size, size)
