"""Lower a transpose: its crossed reads go into tiles along one loop, and out along the other."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index, Var, constant
from akgfix.ir.sizes import at_least, ceil_div, is_symbolic, known
from akgfix.mapping.blocks import Range, on_threads
from akgfix.mapping.buffers import Buffers, cell, stage_read
from akgfix.mapping.elementwise import GROUPS, in_vectors
from akgfix.mapping.lanes import vectorize, versioned
from akgfix.mapping.nest import Nest, in_parallel, nest_of, part_of
from akgfix.mapping.rewrites import Piece, peel, reorder, split, tile, unroll
from akgfix.mapping.schedule import Allocate, Barrier, Body
from akgfix.plan.stages import Plan, Transpose, lanes_in

_SQUARES = ("square", "step")


@dataclass(frozen=True, slots=True)
class _Staged:
    tiles: tuple[Tensor, ...]
    fills: tuple[Nest, ...]
    work: Nest


def _staged(nest: Nest, stage: Transpose, place: Index, size: int, buffers: Buffers) -> _Staged:
    tiles, fills = [], []
    for reads in stage.crossed:
        tiles.append(buffers.promoted("tile", size, reads[0][1].tensor.dtype))
        fill, nest = stage_read(nest, reads, cell(tiles[-1], place))
        fills.append(fill)
    return _Staged(tuple(tiles), tuple(fills), nest)


def transpose_in_blocks(stage: Transpose, plan: Plan, buffers: Buffers) -> Range:
    """A block has one tile, in shared memory."""
    rows = tile(nest_of(stage.nest), stage.across, stage.rows, ("tile", "row"))
    columns = tile(rows.nest, stage.nest.innermost, stage.columns, ("tile", "column"))
    row, column = rows.inner, columns.inner
    blocks = reorder(columns.nest.without(row, column), rows.outer, columns.outer).variables
    pitch = stage.columns | 1  # so that a column's elements lie in different banks
    place, nest = row.index * pitch + column.index, columns.nest.without(*blocks)
    staged = _staged(nest, stage, place, stage.rows * pitch, buffers)

    def along(nest: Nest, var: Var, lanes: int) -> Body:
        return on_threads(vectorize(tile(reorder(nest, var), var, lanes, GROUPS).nest, plan))

    fill = nest.around(node for one in staged.fills for node in one.body)
    work = along(staged.work, column, lanes_in(stage.nest, plan.decisions))
    body = (*along(fill, row, stage.read_lanes), Barrier(), *versioned(work, plan))
    return Range(blocks, (Allocate(staged.tiles, "shared", body),))


@dataclass(frozen=True, slots=True)
class _Side:
    """Of a tile: some blocks, which are what a thread transposes in its registers."""

    nest: Nest
    tile: Var
    block: Var
    within: Var

    @property
    def size(self) -> int:
        return self.block.static_extent * self.within.static_extent

    @property
    def place(self) -> Index:
        return self.block.index * self.within.extent + self.within.index


def _sides(nest: Nest, var: Var, block: int, most: int) -> Iterator[_Side | Piece]:
    """Tiles of whole blocks. The last block overlaps the one before, if there is sure to be one.

    Otherwise the rest is a Piece, which goes through no tile.
    """
    overlaps = not is_symbolic([var.extent]) and at_least(var.extent, block)
    sizes = [block] if overlaps or block == 1 else [block, 1]
    for piece in peel(nest, var, sizes, ("block", "within"), overlaps):
        if piece.inner.static_extent < block:
            yield replace(piece, nest=piece.nest.where(constant(piece.outer.extent - 1)))
            continue
        count, in_tile = piece.outer.extent, most // block
        if not is_symbolic([count]):
            in_tile = ceil_div(known(count), ceil_div(known(count), in_tile))
        tiles, slot = part_of(var, "tile", ceil_div(count, in_tile)), part_of(var, "slot", in_tile)
        yield _Side(split(piece.nest, piece.outer, tiles, slot), tiles, slot, piece.inner)


def transpose_in_thread(stage: Transpose, plan: Plan, buffers: Buffers) -> list[Body]:
    """A thread has one tile, in its L1 cache. It gives the bulk of the rows, and then any rest."""
    fused, whole = stage.nest, nest_of(stage.nest)
    outer, along = whole.without(stage.across, fused.innermost), fused.innermost
    wide = max(stage.read_lanes, lanes_in(fused, plan.decisions))

    def strip(rows: _Side | Piece) -> Body:
        if isinstance(rows, Piece):
            return sum(in_vectors(rows.nest, fused, plan), ())
        body = Body()
        for columns in _sides(rows.nest.without(rows.tile), along, wide, stage.columns):
            if isinstance(columns, Piece):
                body += columns.nest.closed()
            else:
                work = _through_tile(stage, rows, columns, plan, buffers)
                body += in_parallel([columns.tile], work).closed()
        return in_parallel([rows.tile], body).closed()

    sides = _sides(whole.without(*outer.variables), stage.across, stage.read_lanes, stage.rows)
    strips = list(map(strip, sides))
    return [outer.around(sum(strips, ())).closed()] if outer.levels else strips


def _through_tile(
    stage: Transpose, rows: _Side, columns: _Side, plan: Plan, buffers: Buffers
) -> Body:
    place, size = rows.place * columns.size + columns.place, rows.size * columns.size
    staged = _staged(columns.nest.without(columns.tile), stage, place, size, buffers)

    squares = [tile(fill, columns.within, stage.read_lanes, _SQUARES) for fill in staged.fills]
    outer = (columns.block, squares[0].outer, rows.block)
    each = (reorder(one.nest.without(*outer), one.inner, rows.within) for one in squares)
    fill = in_parallel(outer, (node for one in each for node in vectorize(one, plan).closed()))
    groups = tile(staged.work, columns.within, lanes_in(stage.nest, plan.decisions), GROUPS)
    work = reorder(groups.nest, columns.block, groups.outer, groups.inner)
    work = vectorize(unroll(work, columns.block, stage.nest.unroll), plan)
    return (Allocate(staged.tiles, "private", fill.closed() + work.closed()),)
