"""Groups with a reduction, on a GPU. A block takes a tile of rows through all of the sweeps.

A team of threads deals out the terms of each row, and merges its sums in shared memory. Where the
rows are too few to fill the GPU, several blocks share them. These add atomically if the caller has
cleared the result, and otherwise the last of them adds up what the others have left.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.expr import Const
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Index, Point
from akgfix.mapping.fused.gpu_sweeps import (
    BUSY_BLOCKS,
    MOST_BLOCKS,
    THREAD,
    Range,
    bytes_read,
    lanes_along,
    laps,
    on_threads,
    unravelled,
)
from akgfix.mapping.fused.groups import Group, row_values
from akgfix.mapping.fused.items import (
    Homes,
    Layout,
    added_to_result,
    cell,
    each,
    in_row,
    into,
    moved,
    sum_type,
    sweep_at,
)
from akgfix.mapping.fused.sweeps import At, Dim, Sweep
from akgfix.mapping.schedule import Allocate, Barrier, Body, Item
from akgfix.poly.program import Access, Program, Statement

_THREAD_BYTES = 64  # worth reading for each sum that a thread hands on
_LINE = 128  # bytes that neighbouring threads should read together
_MOST_MERGED, _FAN = 32, 16  # values that one thread merges, and those of a first step beyond that
_SECTORS = 4  # of a line, each of which can be fetched by itself
_MOST_PARTS = 2048
_FEW_LAPS, _MOST_LAPS = 12, 32  # of a thread: not worth sharing out, and worth it at any size
_UNROLLED_BYTES = 96  # that a thread loads before it waits for the first
_LEAST_REVISITING, _MOST_IN_FEW_BLOCKS = 16, 1 << 18  # blocks, or else terms
_MOST_IN_BLOCK = 32  # bytes of one thread's sums, for each reduction


def may_revisit(group: Group) -> bool:
    blocks = group.lead.rows // (32 if group.is_across else 1)
    return blocks >= _LEAST_REVISITING or group.lead.size <= _MOST_IN_FEW_BLOCKS


@dataclass(frozen=True, slots=True)
class _Row:
    """Across rows, it is a group of as many as there are lanes."""

    at: At
    slot: Index  # within its tile


@dataclass(frozen=True, slots=True)
class _Sums:
    """For each row and reduction, `count` values that add up to its result."""

    count: int
    cells: Callable[[_Row, Index], Mapping[Statement, Access]]

    def of(self, row: _Row) -> Mapping[Statement, Access]:
        return self.cells(row, each(self.count))


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def can_add_atomically(group: Group, program: Program, zeroed: Collection[str]) -> bool:
    """Nothing but the caller looks at the results, which it has cleared."""
    lead, tensors = group.lead, [start.write.tensor for start in group.lead.starts]
    values = [start.store.value for start in lead.starts if start.store]
    return (
        len(group.sweeps) == 1
        and all(reduction.combine == "add" for reduction in lead.reductions)
        and all(t.name in zeroed and t.dtype == FLOAT32 for t in tensors)
        and all(len(program.users[t.name]) == 2 for t in tensors)
        and all(isinstance(value, Const) and not value.value for value in values)
    )


class Rows:
    def __init__(self, layout: Layout, group: Group, atomic: bool, may_split: bool) -> None:
        self.layout, self.group, self.lead = layout, group, group.lead
        self.across, self.last = group.is_across, group.lead.order[-1]
        self.outer = [dim for dim in group.lead.order if dim in self.lead.row_dims]
        self.inner = [dim for dim in group.lead.order if dim not in self.outer]
        whole = [sweep for sweep in group.sweeps if sweep.size == self.lead.size]
        most = min(self.lead.lanes, 8 if self.across else 16)
        self.lanes = max(lanes_along(layout, sweep, self.last, most) for sweep in whole)
        self.row_lanes = self.lanes if self.across else 1
        self.units, self.steps = (math.prod(self._shape(dims)) for dims in (self.outer, self.inner))
        self.step_bytes = self.lanes * bytes_read(self.lead)
        self.team = self._team()
        self.slots = THREAD.extent // self.team
        self.tile = layout.supply.loop(-(-self.units // self.slots))
        self.part = layout.supply.loop(self._parts(atomic) if may_split and group.can_split else 1)
        self.atomic = atomic and self.part.extent > 1
        self.shared: list[Tensor] = []
        size, hidden = self.slots * self.row_lanes, row_values(group, layout.program)
        self.values = {t: layout.supply.stand_in(t.name, size, t.dtype) for t in hidden}

    def _shape(self, dims: Sequence[Dim]) -> list[int]:
        return [dim.extent // (self.lanes if dim == self.last else 1) for dim in dims]

    def _team(self) -> int:
        """The threads of one row."""
        size = min(a.tensor.dtype.size for s in self.lead.statements for a in s.accesses)
        neighbours = max(_LINE // (self.lanes * max(size, 2)), 1)
        busy = _power_of_two(BUSY_BLOCKS * THREAD.extent // (2 * self.units))
        each_thread = max(_THREAD_BYTES // self.step_bytes, 1)
        if self.across:
            most = THREAD.extent // min(neighbours, _power_of_two(self.units))
            long = _power_of_two(self.steps // 16)
            return max(min(max(busy, long), _power_of_two(self.steps // each_thread), most), 1)
        wanted = max(_power_of_two(self.steps // each_thread), busy, neighbours // _SECTORS)
        return min(wanted, _power_of_two(self.steps), THREAD.extent)

    def _parts(self, atomic: bool) -> int:
        """The blocks of one tile. Without atomics, to share it costs some trips to memory."""
        count, tiles = self.steps // self.team, self.tile.extent
        each_thread = max(_THREAD_BYTES // self.step_bytes, 1)
        if tiles >= BUSY_BLOCKS or count <= (each_thread if atomic else _FEW_LAPS):
            return 1
        wanted = max(-(-BUSY_BLOCKS // (2 * tiles)), count // _MOST_LAPS)
        parts = max(min(wanted, count // each_thread, _MOST_PARTS, MOST_BLOCKS // tiles), 1)
        return parts if atomic or parts <= _MOST_MERGED else 1 << parts.bit_length() - 1

    def range(self) -> Range:
        blocks, lead = (self.tile, self.part), self.lead
        if self.part.extent == 1:
            return Range(blocks, self._scope(self._sweeps(self._summed)))
        body, sums = self._summed(lead)
        if self.atomic:
            return Range(blocks, self._scope(body + self._each_row(lambda r: self._added(r, sums))))
        parts, new = self.part.extent, self.layout.supply.partial
        partials = {
            r: new(parts * lead.rows, sum_type(r, self._additions)) for r in lead.reductions
        }

        def cells(row: _Row, part: Index) -> Mapping[Statement, Access]:
            return {r: cell(t, part * lead.rows + lead.row_at(row.at)) for r, t in partials.items()}

        def handed_on(row: _Row) -> list[Item]:
            return [moved(r, sums.of(row)[r], to) for r, to in cells(row, self.part.index).items()]

        first = self._scope(body + self._each_row(handed_on), with_values=False)
        finish = self._sweeps(lambda sweep: self._narrowed(sweep, (), _Sums(parts, cells)))
        return Range(blocks, first, self._scope(finish))

    @property
    def _additions(self) -> int:
        """On the way of one term. Each merge is a tree."""
        sharers = self.team * self.part.extent
        return -(-self.steps // sharers) + (sharers * self.lanes).bit_length()

    def _scope(self, body: Body, with_values: bool = True) -> Body:
        tensors, self.shared = (*self.shared, *(self.values.values() if with_values else ())), []
        return (Allocate(tensors, "shared", body),)

    def _added(self, row: _Row, sums: _Sums) -> list[Item]:
        number = self.lead.row_at(row.at)
        added = (added_to_result(r, total, number, {}) for r, total in sums.of(row).items())
        return [replace(item, update="atomic", any_order=True) for item in added]

    def _homes(self, row: _Row) -> Homes:
        return {tensor: cell(stand_in, row.slot) for tensor, stand_in in self.values.items()}

    def _at_slot(self, slot: Index, body: Callable[[Callable[[Index], _Row]], Body]) -> Body:
        """`body` gets the row of each lane, if the tile has one in this slot."""

        def inside(point: Point) -> Body:
            def row(lane: Index) -> _Row:
                at = self._point(self.outer, point, lane)
                return _Row(at, slot * self.row_lanes + (lane if self.across else ZERO))

            return body(row)

        number = self.tile.index * self.slots + slot
        return unravelled(self.layout, number, self._shape(self.outer), inside)

    def _point(self, dims: Sequence[Dim], point: Point, lane: Index) -> dict[Dim, Index]:
        pairs = zip(dims, point, strict=True)
        return {dim: i * self.lanes + lane if dim == self.last else i for dim, i in pairs}

    def _each_row(self, make: Callable[[_Row], Sequence[Item]]) -> Body:
        return self._each_row_times(1, lambda row, _: make(row))

    def _each_row_times(self, times: int, make: Callable[[_Row, Index], Sequence[Item]]) -> Body:
        def one(place: Point) -> Body:
            n, slot, lane = place
            return self._at_slot(slot, lambda row: self.layout.one_by_one(make(row(lane), n)))

        return on_threads(self.layout, [times, self.slots, self.row_lanes], one)

    def _in_teams(self, body: Callable[[Callable[[Index], _Row], Index], Body]) -> Body:
        """`body` also gets the thread's number in its team. Neighbours read neighbouring cells."""
        step = -1 if self.across else 1

        def one(place: Point) -> Body:
            slot, member = place[::step]
            return self._at_slot(slot, lambda row: body(row, member))

        return on_threads(self.layout, [self.slots, self.team][::step], one)

    def _terms(
        self,
        sweep: Sweep,
        row: Callable[[Index], _Row],
        member: Index,
        sums: Mapping[Statement, Tensor],
    ) -> Body:
        """A last, partial lap is apart, so that no test keeps loads from overlapping."""
        sharers = self.team * self.part.extent

        def make(point: Point, lane: Index) -> list[Item]:
            homes = dict(self._homes(row(lane)))
            for reduction, tensor in sums.items():
                homes |= into(reduction, cell(tensor, lane))
            return sweep_at(sweep, {**row(lane).at, **self._point(self.inner, point, lane)}, homes)

        def one(lap: Index) -> Body:
            def in_lanes(point: Point) -> Body:
                return self.layout.on_lanes(self.lanes, lambda lane: make(point, lane))

            number = lap * sharers + self.part.index * self.team + member
            return unravelled(self.layout, number, self._shape(self.inner), in_lanes)

        count, left = divmod(self.steps, sharers)
        unroll = min(max(_UNROLLED_BYTES // (self.lanes * bytes_read(sweep)), 1), 8)
        return laps(self.layout, count, one, unroll) + (one(ZERO + count) if left else ())

    def _shared(self, sweep: Sweep, count: int) -> _Sums:
        """Neighbouring threads write and read it in different banks."""
        rows, pitch = self.slots * self.row_lanes, count | 1
        size, stand_in = rows * (count if self.across else pitch), self.layout.supply.stand_in
        tensors = {
            r: stand_in("team", size, sum_type(r, self._additions)) for r in sweep.reductions
        }
        self.shared += tensors.values()

        def cells(row: _Row, n: Index) -> Mapping[Statement, Access]:
            at = n * rows + row.slot if self.across else row.slot * pitch + n
            return {reduction: cell(tensor, at) for reduction, tensor in tensors.items()}

        return _Sums(count, cells)

    def _summed(self, sweep: Sweep) -> tuple[Body, _Sums]:
        lanes, layout, shared = self.lanes, self.layout, self._shared(sweep, self.team)
        stand_in = layout.supply.stand_in
        sums = {r: stand_in("sum", lanes, sum_type(r, self._additions)) for r in sweep.reductions}

        def thread(row: Callable[[Index], _Row], member: Index) -> Body:
            def handed_on(lane: Index) -> list[Item]:
                own, cells = lane if self.across else each(lanes), shared.cells(row(lane), member)
                return [moved(r, cell(sums[r], own), to) for r, to in cells.items()]

            body = layout.on_lanes(
                lanes, lambda n: [moved(r, None, cell(t, n)) for r, t in sums.items()]
            )
            body += self._terms(sweep, row, member, sums) + layout.on_lanes(
                self.row_lanes, handed_on
            )
            return (Allocate(tuple(sums.values()), "private", body),)

        return self._narrowed(sweep, (*self._in_teams(thread), Barrier()), shared)

    def _narrowed(self, sweep: Sweep, body: Body, sums: _Sums) -> tuple[Body, _Sums]:
        """Merge in steps, until one thread can add up the rest."""
        if sums.count <= _MOST_MERGED:
            return body, sums
        fewer = self._shared(sweep, sums.count // _FAN)

        def merged(row: _Row, n: Index) -> list[Item]:
            sources = sums.cells(row, each(_FAN) * fewer.count + n)
            return [moved(r, sources[r], to) for r, to in fewer.cells(row, n).items()]

        body += (*self._each_row_times(fewer.count, merged), Barrier())
        return self._narrowed(sweep, body, fewer)

    def _sweeps(self, summed: Callable[[Sweep], tuple[Body, _Sums]]) -> Body:
        """A thread has the same terms in every sweep, and the same results; only a change between
        the two needs a barrier."""
        body: Body = ()
        waiting: list[tuple[Sweep, _Sums | None]] = []  # work on results

        def on_results(row: _Row) -> list[Item]:
            number, homes, found = self.lead.row_at(row.at), self._homes(row), []
            for sweep, sums in waiting:
                found += in_row(sweep.starts if sums else sweep.statements, number, homes)
                totals = sums.of(row).items() if sums else ()
                found += [added_to_result(r, total, number, homes) for r, total in totals]
            return found

        for sweep in self.group.sweeps:
            if sweep.size < self.lead.size:
                body += (Barrier(),) * bool(body and not waiting)
                waiting.append((sweep, None))
                continue
            body += (*self._each_row(on_results), Barrier()) if waiting else ()
            waiting.clear()
            if sweep.starts:
                terms, sums = summed(sweep)
                waiting.append((sweep, sums))
            else:
                terms = self._in_teams(partial(self._terms, sweep, sums={}))
            body += terms
        return body + (self._each_row(on_results) if waiting else ())
