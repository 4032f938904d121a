"""A reduction's tile in the hands of a GPU's block.

A team of threads deals out the terms of each row, and merges its sums in shared memory.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import ceil_div, is_multiple, product
from akgfix.mapping.blocks import affine_split, in_steps, on_threads
from akgfix.mapping.buffers import Buffers, Cells, accumulate, cells, cleared, each, moved
from akgfix.mapping.elementwise import GROUPS
from akgfix.mapping.lanes import vectorize
from akgfix.mapping.nest import Nest, in_parallel, part_of
from akgfix.mapping.reduction import Finish, Phase, Sums, row_loops, slot_of
from akgfix.mapping.rewrites import bind, split, tile
from akgfix.mapping.schedule import Allocate, Body, Space, Unravel, items
from akgfix.plan.gpu import FAN, MOST_MERGED, row_lanes
from akgfix.plan.stages import FusedNest, Plan, Reduction, lanes_in

_SINGLE = Var("_single", 1)


@dataclass(frozen=True, slots=True)
class _Rows:
    """The rows of a block, in groups of lanes. They are numbered in bundles of such groups."""

    outer: tuple[Var, ...]  # loops over rows that tell blocks apart
    numbered: tuple[Var, ...]  # the others. The last is over bundles
    place: Var  # of a bundle, in the tile
    sub: Var  # a group of its bundle
    lane: Var


@dataclass(frozen=True)
class BlockWorker:
    stage: Reduction
    plan: Plan
    buffers: Buffers
    space: Space = "shared"

    def _rows(self, lanes: int) -> _Rows:
        """A bundle is one group, unless nests with other lanes would cut the tiles elsewhere."""
        *others, row = row_loops(self.stage)
        most = row_lanes(self.stage, self.plan.decisions)
        is_even = len(affine_split((*others, row))[1]) == 1 or is_multiple(row.extent, most)
        size = lanes if is_even else most
        bundle = part_of(row, "bundle", ceil_div(row.extent, size))
        return _Rows(
            *affine_split((*others, bundle)),
            place=Var("_place", self.stage.rows // size),
            sub=part_of(row, "sub", size // lanes),
            lane=part_of(row, "lane", lanes),
        )

    @cached_property
    def tiles(self) -> tuple[Var, ...]:
        rows = self._rows(1)
        bundles = product(var.extent for var in rows.numbered)
        return (*rows.outer, Var("_tile", ceil_div(bundles, rows.place.extent)))

    def _member(self) -> Var:
        return Var("_member", self.stage.team)

    def _at_rows(self, nest: Nest, lanes: int) -> Nest:
        """Of the loops over rows, only the lanes are left, in the place of the innermost."""
        rows, stage = self._rows(lanes), self.stage
        slot = (rows.place.index * rows.sub.extent + rows.sub.index) * lanes + rows.lane.index
        nest = split(nest, stage.row_loop, rows.numbered[-1], rows.sub, rows.lane)
        nest = nest.without(*rows.outer, *rows.numbered, rows.sub)
        return nest.substituted({slot_of(stage).name: slot})

    def _on_threads(self, body: Body, lanes: int, extra: Var, is_slowest: bool) -> Body:
        """A thread for so many rows, and for each value of `extra`."""
        rows = self._rows(lanes)
        number = self.tiles[-1].index * rows.place.extent + rows.place.index
        loops = (extra, rows.place, rows.sub) if is_slowest else (rows.place, rows.sub, extra)
        return on_threads(in_parallel(loops, [Unravel(number, rows.numbered, body)]))

    def _each_row(self, nest: Nest, times: Var = _SINGLE) -> Phase:
        instances = (item for item in items(nest.body) if not item.transfer)
        lanes = max((self.plan.decisions[i.statement.name].lanes for i in instances), default=1)
        body = vectorize(self._at_rows(nest, lanes), self.plan).closed()
        return Phase(self._on_threads(body, lanes, times, True), ("rows", lanes, times))

    def _in_teams(self, body: Body, lanes: int) -> Phase:
        """Neighbouring threads read neighbouring elements."""
        is_across = self.stage.is_across
        dealt = self._on_threads(body, lanes if is_across else 1, self._member(), is_across)
        return Phase(dealt, ("terms", lanes))

    def _lane(self, fused: FusedNest) -> Var:
        return part_of(fused.innermost, GROUPS[1], lanes_in(fused, self.plan.decisions))

    def _terms(self, nest: Nest, fused: FusedNest, part: Var) -> Body:
        """One thread's. A last, partial step is apart, as loads do not overlap across a test."""
        lanes = self._lane(fused).static_extent
        if self.stage.is_across:
            nest = self._at_rows(nest, lanes)
        else:
            nest = self._at_rows(nest, 1).without(self._rows(1).lane)
            nest = tile(nest, fused.innermost, lanes, GROUPS).nest
        nest = vectorize(nest, self.plan)
        inner, sharers = affine_split(nest.variables)[1], self.stage.team * part.static_extent
        size = product(var.extent for var in inner)
        step, own = (
            Var("_step", size // sharers),
            part.index * self.stage.team + self._member().index,
        )
        body = in_steps(step, bind(nest, inner, step.index * sharers + own).body, fused.unroll)
        if size % sharers:
            body += bind(nest, inner, own + step.extent * sharers).body
        return nest.without(*inner).around(body).closed()

    def run(self, nest: Nest, fused: FusedNest) -> list[Phase]:
        if not fused.with_role("reduction"):
            return [self._each_row(nest)]
        return [self._in_teams(self._terms(nest, fused, _SINGLE), self._lane(fused).static_extent)]

    def summed(self, nest: Nest, fused: FusedNest, part: Var, finish: Finish) -> list[Phase]:
        lane, plan, is_across = self._lane(fused), self.plan, self.stage.is_across
        sums = self.buffers.accumulators("sum", lane.static_extent, fused.reductions)
        shared, tensors = self._shared(fused, self.stage.team)
        begin = vectorize(in_parallel([lane], cleared(cells(sums, lane.index))), plan).body
        terms = self._terms(accumulate(nest, cells(sums, lane.index)), fused, part)
        own = cells(sums, lane.index if is_across else each(lane.static_extent))
        end = in_parallel(row_loops(self.stage), moved(own, shared.at(self._member().index)))
        end = vectorize(self._at_rows(end, lane.static_extent if is_across else 1), plan)
        scope = Allocate(tuple(sums.values()), "private", begin + terms + end.closed())
        phase = replace(self._in_teams((scope,), lane.static_extent), buffers=tensors)
        return [phase, *self.merged(shared, fused, finish)]

    def merged(self, sums: Sums, fused: FusedNest, finish: Finish) -> list[Phase]:
        """In steps, until one thread can add up the rest."""
        if sums.count <= MOST_MERGED:
            return [self._each_row(finish(sums.all))]
        fewer, tensors = self._shared(fused, sums.count // FAN)
        number = Var("_merged", fewer.count)
        body = moved(sums.at(each(FAN) * fewer.count + number.index), fewer.at(number.index))
        phase = self._each_row(in_parallel(row_loops(self.stage), body), number)
        return [replace(phase, buffers=tensors), *self.merged(fewer, fused, finish)]

    def _shared(self, fused: FusedNest, count: int) -> tuple[Sums, tuple[Tensor, ...]]:
        """Neighbouring threads write and read it in different banks."""
        rows, slot, is_across = self.stage.rows, slot_of(self.stage).index, self.stage.is_across
        pitch = count if is_across else count | 1
        tensors = self.buffers.accumulators("team", rows * pitch, fused.reductions)

        def at(number: Index) -> Cells:
            return cells(tensors, number * rows + slot if is_across else slot * pitch + number)

        return Sums(count, at), tuple(tensors.values())
