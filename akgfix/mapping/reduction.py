"""Lower a reduction stage. A worker takes a tile of rows through each of the stage's nests.

    for each tile:  for k: total[slot] += x[row, k]
                    y[row] = 0;  y[row] += total[slot]
                    the other nests

Where several workers share a tile, each takes a part of the terms:

    for each tile and part:  for k in the part: total[slot] += x[row, k]
                             partial[part, row] = total[slot]
    for each tile:           y[row] = 0;  y[row] += partial[each part, row]
                             the other nests

A worker is one thread, or a GPU's block. What differs between those is behind `Worker`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Index, Var, point_of, ravel
from akgfix.ir.sizes import known
from akgfix.mapping.buffers import Buffers, Cells, cell, cells, each, moved, promote, transfer_at
from akgfix.mapping.edits import with_items
from akgfix.mapping.lanes import versioned
from akgfix.mapping.nest import Nest, in_parallel, item_at, nest_of
from akgfix.mapping.schedule import Allocate, Barrier, Body, Space, guarded
from akgfix.plan.stages import FusedNest, Plan, Reduction


@dataclass(frozen=True, slots=True)
class Phase:
    """Some of a worker's work on its tile."""

    body: Body
    # Equal for two phases in which each thread has the same elements. Others need a barrier.
    dealt: object = None
    buffers: tuple[Tensor, ...] = ()  # that later phases use too


@dataclass(frozen=True, slots=True)
class Sums:
    """For each row and reduction, `count` values that add up to its result."""

    count: int
    at: Callable[[Index], Cells]

    @property
    def all(self) -> Cells:
        return self.at(each(self.count))


Finish = Callable[[Cells], Nest]  # from a row's sums to what is done with them, in the row loops


class Worker(Protocol):
    @property
    def space(self) -> Space: ...

    @property
    def tiles(self) -> tuple[Var, ...]:
        """The loops that tell one tile from another."""

    def run(self, nest: Nest, fused: FusedNest) -> list[Phase]:
        """The tile's share of a nest without a reduction."""

    def summed(self, nest: Nest, fused: FusedNest, part: Var, finish: Finish) -> list[Phase]:
        """Add up the terms of the tile's rows that belong to a part."""

    def merged(self, sums: Sums, fused: FusedNest, finish: Finish) -> list[Phase]:
        """Add up what the parts have left."""


@dataclass(frozen=True, slots=True)
class TileWork:
    body: Body  # for each tile and part
    gather: Body = ()  # for each tile, once all of its parts are done


def slot_of(stage: Reduction) -> Var:
    """A row's place in its tile. It may be used in any nest, and the worker gives it a value."""
    return Var("_slot", stage.rows)


def row_loops(stage: Reduction) -> tuple[Var, ...]:
    return stage.lead.with_role("parallel") or (stage.row_loop,)


def tile_work(
    stage: Reduction, part: Var, worker: Worker, plan: Plan, buffers: Buffers
) -> TileWork:
    lead, slot = stage.lead, slot_of(stage).index
    values = {t: buffers.promoted(t.name, stage.rows, t.dtype) for t in stage.promoted}
    homes = {tensor: cell(buffer, slot) for tensor, buffer in values.items()}

    def whole(fused: FusedNest) -> Nest:
        nest = nest_of(fused)
        if stage.row_loop not in nest.variables:  # all is reduced to one row
            nest = replace(nest, levels=in_parallel([stage.row_loop], ()).levels + nest.levels)
        return promote(nest, homes)

    def results(fused: FusedNest, totals: Cells) -> Nest:
        return promote(in_parallel(row_loops(stage), _added_to_results(fused, totals)), homes)

    def phases_of(nests: Sequence[FusedNest]) -> list[Phase]:
        found = []
        for fused in nests:
            if fused.reductions:
                found += worker.summed(whole(fused), fused, part, partial(results, fused))
            else:
                found += worker.run(whole(fused), fused)
        return found

    def in_turn(phases: Sequence[Phase], promoted: Sequence[Tensor] = ()) -> Body:
        return _in_turn(phases, promoted, worker.space, plan)

    if part.static_extent == 1:
        return TileWork(in_turn(phases_of(stage.nests), list(values.values())))
    if stage.atomic:
        return TileWork(in_turn(worker.summed(whole(lead), lead, part, partial(_atomic, stage))))
    rows, loops = known(lead.extent("parallel")), row_loops(stage)
    row = ravel(point_of(loops), [var.extent for var in loops])
    partials = buffers.partial_results(part.static_extent * rows, lead.reductions)
    sums = Sums(part.static_extent, lambda number: cells(partials, number * rows + row))

    def handed_on(totals: Cells) -> Nest:
        return in_parallel(loops, moved(totals, sums.at(part.index)))

    gather = worker.merged(sums, lead, partial(results, lead)) + phases_of(stage.nests[1:])
    first = in_turn(worker.summed(whole(lead), lead, part, handed_on))
    return TileWork(first, in_turn(gather, list(values.values())))


def _added_to_results(fused: FusedNest, totals: Cells) -> Body:
    """The inits, and then for each reduction: result += total."""
    reduced = dict.fromkeys((var.name for var in fused.with_role("reduction")), ZERO)
    body: Body = tuple(map(item_at, fused.inits))
    for placement in (p for p in fused.placements if p.statement in totals):
        statement = placement.statement
        added = transfer_at(item_at(placement), totals[statement], statement.write, adds=True)
        has_result = tuple(c for c in placement.inside if c.loops.isdisjoint(reduced))
        body += guarded(has_result, [replace(added, then=(*added.then, reduced))])
    return body


def _atomic(stage: Reduction, totals: Cells) -> Nest:
    """The caller has done the work of the inits."""
    added = _added_to_results(replace(stage.lead, inits=()), totals)
    body = with_items(added, lambda item: replace(item, update="atomic", any_order=True))
    return in_parallel(row_loops(stage), body)


def _in_turn(phases: Sequence[Phase], promoted: Sequence[Tensor], space: Space, plan: Plan) -> Body:
    body = Body()
    for before, phase in zip([*phases[:1], *phases], phases, strict=False):
        body += phase.body if phase.dealt == before.dealt else (Barrier(), *phase.body)
    buffers = (*(buffer for phase in phases for buffer in phase.buffers), *promoted)
    body = versioned(body, plan)
    return (Allocate(buffers, space, body),) if buffers else body
