"""Rewrites of loops. Each takes a Nest, and gives one or several that do the same work.

None of them checks that it is legal. The plan has seen to that, and the prover judges the result.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import Extent, ceil_div, has_zero, is_symbolic
from akgfix.mapping.nest import Nest, part_of
from akgfix.mapping.schedule import Unravel


@dataclass(frozen=True, slots=True)
class Piece:
    """The iterations of a loop from `first` on, as two loops."""

    nest: Nest
    outer: Var
    inner: Var
    first: Extent = 0


def _replaced(nest: Nest, var: Var, loops: Sequence[Var], value: Index) -> Nest:
    """The new loops take the old one's place and role."""
    depth = nest.depth_of(var)
    new = (replace(nest.levels[depth], var=loop, unroll=1) for loop in loops)
    levels = (*nest.levels[:depth], *new, *nest.levels[depth + 1 :])
    return replace(nest, levels=levels).substituted({var.name: value})


def split(nest: Nest, var: Var, *loops: Var) -> Nest:
    """Cut a loop into tiles. The new loops, outermost first, must reach at least as far.

    for i < 10:          for a < 3, b < 4:
        S(i)        →        if 4a + b < 10: S(4a + b)
    """
    value = loops[0].index
    for loop in loops[1:]:
        value = value * loop.extent + loop.index
    return _replaced(nest, var, loops, value).where(var.extent - 1 - value)


def tile(nest: Nest, var: Var, size: int, names: tuple[str, str]) -> Piece:
    """`split`, with as many tiles of this size as it takes."""
    outer, inner = part_of(var, names[0], ceil_div(var.extent, size)), part_of(var, names[1], size)
    return Piece(split(nest, var, outer, inner), outer, inner)


def peel(
    nest: Nest, var: Var, sizes: Sequence[int], names: tuple[str, str], overlaps: bool = False
) -> list[Piece]:
    """Cut a loop into whole tiles of each size in turn, so that none needs a test.

    for i < 11:          for a < 2, b < 4: S(4a + b)
        S(i)        →    for a < 3, b < 1: S(8 + a)

    Each size divides the one before. The last must be 1, unless the rest `overlaps`: it is then one
    tile of the least size that holds it, S(7 + b), which runs some iterations again.
    """
    pieces, extent = [], var.extent
    done: Extent = 0
    for size, smaller in zip(sizes, [*sizes[1:], 0], strict=True):
        pieces.append(_piece(nest, var, done, extent // size - done // size, size, names))
        done = extent // size * size
        is_tight = size <= 2 * smaller or smaller <= 1  # no smaller tiles would hold it better
        if overlaps and done and is_tight and extent - done > smaller:
            pieces.append(_piece(nest, var, extent - size, 1, size, names))
            break
    return [piece for piece in pieces if piece]


def _piece(
    nest: Nest, var: Var, first: Extent, count: Extent, size: int, names: tuple[str, str]
) -> Piece | None:
    if has_zero([count]):
        return None
    outer, inner = part_of(var, names[0], count), part_of(var, names[1], size)
    value = outer.index * size + inner.index + first
    return Piece(_replaced(nest, var, (outer, inner), value), outer, inner, first)


def peel_rest(nest: Nest, var: Var, size: int, names: tuple[str, str]) -> list[Piece]:
    """Cut a loop into whole tiles, and one shorter tile for the rest.

    for i < 11:          for a < 2, b < 4: S(4a + b)
        S(i)        →    for b < 3: S(8 + b)

    The rest of a symbolic extent has the most iterations that it can have, and a test.
    """
    count, left = var.extent // size, var.extent % size
    most = size - 1 if is_symbolic([left]) else int(left)
    whole = _piece(nest, var, 0, count, size, names)
    rest = _piece(nest, var, count * size, 1, most, names) if most else None
    if rest:
        rest = replace(rest, nest=rest.nest.where(left - 1 - rest.inner.index))
    return [piece for piece in (whole, rest) if piece]


def reorder(nest: Nest, *innermost: Var) -> Nest:
    """Move loops inward, past all others.

    for i, j, k: S   →   for j, k, i: S
    """
    moved = (nest.levels[nest.depth_of(var)] for var in innermost)
    return replace(nest, levels=(*nest.without(*innermost).levels, *moved))


def unroll(nest: Nest, var: Var, copies: int) -> Nest:
    """Ask for so many copies of a loop's body in the code."""
    levels = (replace(x, unroll=copies) if x.var == var else x for x in nest.levels)
    return replace(nest, levels=tuple(levels))


def bind(nest: Nest, variables: Sequence[Var], number: Index) -> Nest:
    """Run just one iteration of the innermost loops: that with a worker's number.

    for i, j, k: S   →   for i: (j, k) = unravel(number): S
    """
    assert nest.variables[len(nest.levels) - len(variables) :] == tuple(variables)
    if not nest.body or has_zero(var.extent for var in variables):
        return nest.without(*variables).around(())
    return nest.without(*variables).around([Unravel(number, tuple(variables), nest.body)])
