"""A reduction's tile in the hands of one thread. Memory is read in its own order.

    for the outer reduced loops, for each row of the tile, for each chunk:
        sum = 0;  for a few steps: sum += x;  total += sum

Each short sum stays in a register, and the processor overlaps one with the next.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from akgfix.ir.index import ZERO, Index, Var
from akgfix.ir.sizes import always_equal, ceil_div, is_symbolic, known
from akgfix.mapping.buffers import (
    Accumulators,
    Buffers,
    accumulate,
    cells,
    cleared,
    each,
    moved,
    transfer_at,
)
from akgfix.mapping.edits import factored
from akgfix.mapping.elementwise import in_groups, in_vectors, narrower_sizes
from akgfix.mapping.lanes import vectorize
from akgfix.mapping.nest import Level, Nest, in_parallel, part_of
from akgfix.mapping.reduction import Finish, Phase, Sums, row_loops, slot_of
from akgfix.mapping.rewrites import Piece, peel, peel_rest, reorder, split, unroll
from akgfix.mapping.schedule import Allocate, Body, Space, guarded, items
from akgfix.plan.stages import FusedNest, Plan, Reduction

_CHUNKS = ("chunk", "step")
_RUN = 64  # iterations that a part takes at a time, of a loop of symbolic length


@dataclass(frozen=True)
class ThreadWorker:
    stage: Reduction
    plan: Plan
    buffers: Buffers
    space: Space = "private"

    @cached_property
    def _tile(self) -> Var:
        row = self.stage.row_loop
        return part_of(row, "tile", ceil_div(row.extent, self.stage.rows))

    @property
    def tiles(self) -> tuple[Var, ...]:
        return (*row_loops(self.stage)[:-1], self._tile)

    def run(self, nest: Nest, fused: FusedNest) -> list[Phase]:
        if fused.innermost == self.stage.row_loop:
            return [Phase(self._across_rows(nest, fused))]
        rows = self._row_by_row(nest)
        inner = (var for var in rows.variables if var in fused.with_role("reduction"))
        return [Phase(sum(in_vectors(reorder(rows, *inner), fused, self.plan), ()))]

    def merged(self, sums: Sums, fused: FusedNest, finish: Finish) -> list[Phase]:
        nest = finish(sums.all)
        is_across = self.stage.is_across
        return [
            Phase(self._across_rows(nest, fused) if is_across else self._row_by_row(nest).closed())
        ]

    def summed(self, nest: Nest, fused: FusedNest, part: Var, finish: Finish) -> list[Phase]:
        add_up = self._columns if self.stage.is_across else self._rows
        return [Phase(add_up(nest, fused, part, finish))]

    def _with_slots(self, nest: Nest) -> Nest:
        row, stage = self.stage.row_loop, self.stage
        slot = {slot_of(stage).name: row.index - self._tile.index * stage.rows}
        return nest.without(*row_loops(stage)[:-1]).substituted(slot)

    def _in_tile(self, piece: Piece) -> Piece:
        """Of some groups of rows, those in the tile. All but the first piece lie in the last."""
        stage, number = self.stage, self._tile.index
        if always_equal(self._tile.extent, 1):
            return piece
        if piece.first:
            is_last = (number + 1) * stage.rows - stage.row_loop.extent
            return replace(piece, nest=piece.nest.where(is_last))
        slot = part_of(stage.row_loop, "slot", stage.rows // piece.inner.static_extent)
        nest = split(piece.nest, piece.outer, self._tile, slot).without(self._tile)
        return Piece(nest, slot, piece.inner)

    def _row_by_row(self, nest: Nest) -> Nest:
        (piece,) = peel(self._with_slots(nest), self.stage.row_loop, [1], ("row", "only"))
        return self._in_tile(piece).nest.without(piece.inner)

    def _groups_of_rows(self, nest: Nest, fused: FusedNest) -> list[Piece]:
        sizes = narrower_sizes(fused, self.plan)
        pieces = in_groups(self._with_slots(nest), replace(fused, overlaps=False), self.plan, sizes)
        return list(map(self._in_tile, pieces))

    def _across_rows(self, nest: Nest, fused: FusedNest) -> Body:
        """For a nest whose lanes lie across the rows."""
        inner = nest.without(*fused.with_role("reduction"))
        pieces = self._groups_of_rows(inner, fused)
        body = (node for piece in pieces for node in vectorize(piece.nest, self.plan).closed())
        return nest.without(*inner.variables).around(body).closed()

    def _columns(self, nest: Nest, fused: FusedNest, part: Var, finish: Finish) -> Body:
        """Each lane has a row of its own, and each chunk goes through all the rows of the tile."""
        *outer, last = fused.with_role("reduction")
        totals = self.buffers.accumulators("total", self.stage.rows, fused.reductions)
        total = cells(totals, slot_of(self.stage).index)
        terms = Body()
        for chunks in peel_rest(
            accumulate(nest, total).without(*outer), last, fused.steps, _CHUNKS
        ):
            pieces = self._groups_of_rows(chunks.nest.without(chunks.outer), fused)
            body = sum((self._short_sum(p.nest, chunks.inner, p.inner, fused) for p in pieces), ())
            loop = Nest((Level(chunks.outer, "reduction"),), body)
            terms += loop.closed() if outer else _share(loop, part, is_rest=bool(chunks.first))
        if outer:
            terms = _share(Nest(tuple(Level(var, "reduction") for var in outer), terms), part)
        begin = self._across_rows(in_parallel(row_loops(self.stage), cleared(total)), fused)
        body = begin + terms + self._across_rows(finish(total), fused)
        return (Allocate(tuple(totals.values()), "private", body),)

    def _rows(self, nest: Nest, fused: FusedNest, part: Var, finish: Finish) -> Body:
        """The lanes share a row. There are totals for each size of group, folded one into the next.

        With one reduced loop, each row is finished by itself, and its totals stay in registers.
        """
        *outer, _ = fused.with_role("reduction")
        slot, rows = (slot_of(self.stage).index, self.stage.rows) if outer else (ZERO, 1)
        sizes = narrower_sizes(fused, self.plan)
        pieces = in_groups(nest.without(*outer, *row_loops(self.stage)), fused, self.plan, sizes)
        used = [piece.inner.static_extent for piece in pieces]
        totals = {
            size: self.buffers.accumulators("total", rows * size, fused.reductions)
            for size in sizes
            if size <= max(used, default=1)
        }
        begin, terms = Body(), Body()
        for piece, size in zip(pieces, used, strict=True):
            total = cells(totals[size], slot * size + piece.inner.index)
            begin += vectorize(in_parallel([piece.inner], cleared(total)), self.plan).body
            added = replace(piece, nest=accumulate(piece.nest, total))
            terms += self._along_row(added, fused, replace(part, extent=1) if outer else part)
        end = self._folded(totals, used, slot) + finish(cells(totals[1], slot)).body
        tensors = tuple(tensor for total in totals.values() for tensor in total.values())

        def each_row(body: Body) -> Body:
            return self._row_by_row(in_parallel(row_loops(self.stage), body)).closed()

        if not outer:
            return each_row((Allocate(tensors, "private", begin + terms + end),))
        terms = _share(Nest(tuple(Level(var, "reduction") for var in outer), each_row(terms)), part)
        return (Allocate(tensors, "private", each_row(begin) + terms + each_row(end)),)

    def _along_row(self, piece: Piece, fused: FusedNest, part: Var) -> Body:
        if piece.first and is_symbolic([piece.outer.extent]):  # too few steps for a short sum
            return _share(vectorize(piece.nest, self.plan), part, is_rest=True)
        body = Body()
        for chunks in peel_rest(piece.nest, piece.outer, fused.steps, _CHUNKS):
            short = self._short_sum(
                chunks.nest.without(chunks.outer), chunks.inner, piece.inner, fused
            )
            loop = Nest((Level(chunks.outer, "reduction"),), short)
            body += _share(loop, part, is_rest=bool(piece.first or chunks.first))
        return body

    def _folded(self, totals: Mapping[int, Accumulators], used: Sequence[int], slot: Index) -> Body:
        body = Body()
        for wide, narrow in pairwise(totals):
            lane = Var("_lane", narrow)
            source = cells(totals[wide], slot * wide + each(wide // narrow) * narrow + lane.index)
            fold = moved(source, cells(totals[narrow], slot * narrow + lane.index), narrow in used)
            body += vectorize(in_parallel([lane], fold), self.plan).body
        return body

    def _short_sum(self, nest: Nest, step: Var, lane: Var, fused: FusedNest) -> Body:
        """Add up a few steps in registers, before they go to their total.

        for step, lanes:          sum = 0
            total += x       →    for step, lanes: sum += x
                                  for lanes: total += sum
        """
        nest, plan = reorder(nest, step, lane), self.plan
        if always_equal(step.extent, 1):
            return vectorize(nest, plan).closed()
        sums = self.buffers.accumulators("sum", lane.static_extent, fused.reductions)
        own, outer = cells(sums, lane.index), nest.without(step, lane)
        updates = (item for item in items(nest.body) if item.statement in sums)
        added = (transfer_at(item, own[item.statement], item.write, adds=True) for item in updates)
        is_whole = not any(step.name in index.loops for index in factored(nest.body)[0])
        steps = accumulate(nest, own).without(*outer.variables)
        steps = unroll(steps, step, fused.unroll if is_whole else 1)
        shared, terms = factored(vectorize(steps, plan).closed())
        begin, end = (vectorize(in_parallel([lane], b), plan).body for b in (cleared(own), added))
        scope = Allocate(tuple(sums.values()), "private", begin + terms + end)
        return outer.around(guarded(shared, [scope])).closed()


def _share(nest: Nest, part: Var, is_rest: bool = False) -> Body:
    """A part's share of the outermost loop. The first part takes what is left over of a loop."""
    parts, var = part.static_extent, nest.variables[0]
    if parts == 1:
        return nest.closed()
    if is_rest:
        return nest.where(part.index * -1).closed()
    size = _RUN if is_symbolic([var.extent]) else ceil_div(known(var.extent), parts)
    turn = part_of(var, "turn", ceil_div(var.extent, parts * size))
    return split(nest, var, turn, part, part_of(var, "own", size)).without(part).closed()
