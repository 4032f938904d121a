"""Groups with a reduction, on a CPU. Memory is read in its own order, a tile of rows at a time.

    for each tile of rows:
        for the outer reduced loops, for each row of the tile:
            sum = 0;  for a few steps: sum += x;  total[row] += sum
        for each row of the tile: y += total[row]

Each short sum stays in a register, and the processor overlaps one with the next.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Index, constant
from akgfix.mapping.fused.cpu_sweeps import (
    FEWEST_LANES,
    copies_of,
    in_vectors,
    lanes_of,
    loop,
    loops,
)
from akgfix.mapping.fused.groups import Group, row_values
from akgfix.mapping.fused.items import (
    Homes,
    Layout,
    Maker,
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
from akgfix.mapping.schedule import Allocate, Body, Item, guarded
from akgfix.poly.program import Access, Statement

TASKS = 16  # worth having for the threads
_LEAST_PART = 1 << 15  # terms, and
_LEAST_ROW_PART = 64  # terms of each row, that are worth a partial result
_COLUMNS = 2048  # totals that stay in the L1 cache while rows stream past
_TILE_TERMS = 2048  # of rows that later sweeps read again
_SHORT_ROW, _FEW_LANES = 128, 8  # to add up more lanes takes longer than such a row
_STEPS = 12  # of a short sum
_STREAMS = 8  # that a sum of columns reads at a time
Cells = Mapping[Statement, Tensor]


def may_revisit(group: Group) -> bool:
    return not group.is_across and (group.lead.rows >= TASKS or group.lead.size < _LEAST_PART)


def by_rows(layout: Layout, group: Group) -> list[Body]:
    """One stage; or two, where there are too few rows for the threads."""
    rows = _Rows(layout, group)
    if rows.parts == 1:
        return [rows.tiles(lambda tile: rows.sweeps(tile, rows.reduced))]
    lead, size = group.lead, group.lead.rows
    partials = {
        r: layout.supply.partial(rows.parts * size, sum_type(r, lead.size)) for r in lead.reductions
    }

    def share(part: Index) -> Body:
        def handed_on(row: _Row, totals: Mapping[Statement, Access]) -> list[Item]:
            at = part * size + lead.row_at(row.at)
            return [moved(r, total, cell(partials[r], at)) for r, total in totals.items()]

        return rows.tiles(lambda tile: rows.summed(lead, tile, handed_on, part))

    def gathered(sweep: Sweep, tile: _Tile) -> Body:
        def finished(row: _Row) -> list[Item]:
            at = each(rows.parts) * size + lead.row_at(row.at)
            return rows.finished(sweep, row, {r: cell(p, at) for r, p in partials.items()})

        return rows.each_row(tile, finished)

    return [loop(layout, rows.parts, share), rows.tiles(lambda tile: rows.sweeps(tile, gathered))]


@dataclass(frozen=True, slots=True)
class _Tile:
    at: At  # of the outer loops over rows
    number: Index


@dataclass(frozen=True, slots=True)
class _Row:
    at: At
    slot: Index  # within its tile


_Finish = Callable[[_Row, Mapping[Statement, Access]], list[Item]]


class _Rows:
    def __init__(self, layout: Layout, group: Group) -> None:
        self.layout, self.group, self.lead = layout, group, group.lead
        self.inner = [dim for dim in group.lead.order if dim not in self.lead.row_dims]
        # Without rows, one of a single step stands in.
        *self.outer, self.tiled = [d for d in group.lead.order if d not in self.inner] or [
            Dim(0, 1)
        ]
        self.across, self.terms = group.is_across, self.lead.size // self.lead.rows
        whole = [sweep for sweep in group.sweeps if sweep.size == self.lead.size]
        extent = group.lead.order[-1].extent
        self.register = self.lanes = min(lanes_of(layout, sweep, extent) for sweep in whole)
        if not self.across and extent < _SHORT_ROW:
            self.register = self.lanes = min(self.lanes, _FEW_LANES)
        if self.lanes > 1:
            wide = self.lanes * max(copies_of(sweep, extent // self.lanes) for sweep in whole)
            self.lanes = math.gcd(wide, extent // self.lanes * self.lanes) if self.across else wide
        self.row_lanes = self.lanes if self.across else 1
        self.groups, self.tail = divmod(self.tiled.extent, self.row_lanes)
        self.count = -(-self.groups // self._most_in_tile())
        self.slots = -(-self.groups // self.count)  # groups of rows in a tile
        self.size = self.slots * self.row_lanes + self.tail
        hidden = row_values(group, layout.program)
        self.values = {t: layout.supply.stand_in(t.name, self.size, t.dtype) for t in hidden}

    def _on_lanes(self, lanes: int, make: Maker) -> Body:
        return self.layout.on_lanes(lanes, make, self.register)

    def _most_in_tile(self) -> int:
        if self.across:
            return _COLUMNS // len(self.lead.reductions) // self.lanes
        shares = -(-TASKS // math.prod(dim.extent for dim in self.outer))
        is_strided = self.inner[0].unit > self.tiled.unit
        most = 64 if is_strided else min(_TILE_TERMS // self.terms, 64)
        return max(min(most, self.groups // shares), 1)

    @cached_property
    def parts(self) -> int:
        tasks = self.count * math.prod(dim.extent for dim in self.outer)
        most = min(self.lead.size // _LEAST_PART // tasks, self.terms // _LEAST_ROW_PART)
        steps = self.inner[0].extent if len(self.inner) > 1 else self._chunks(self.lead)[0]
        return max(min(TASKS // tasks, most, steps), 1) if self.group.can_split else 1

    def _chunks(self, sweep: Sweep) -> tuple[int, int, int]:
        """The short sums of the last reduced loop, their steps, and the steps that are left."""
        steps = self.inner[-1].extent // (1 if self.across else self.lanes)
        most = max(_STREAMS // max(len(sweep.streams), 1), 2) if self.across else _STEPS
        even = (n for n in range(most, most // 2, -1) if steps % n == 0)
        size = steps if steps <= most else next(even, most)
        return steps // size, size, steps % size

    def tiles(self, body: Callable[[_Tile], Body]) -> Body:
        def each_tile(at: At) -> Body:
            return loop(self.layout, self.count, lambda number: body(_Tile(at, number)))

        return loops(self.layout, self.outer, {}, each_tile)

    def _rows(self, tile: _Tile, body: Callable[[Callable[[Index], _Row], int], Body]) -> Body:
        """`body` gets the row of each lane, and the number of lanes."""

        def rows_from(first: Index, slot: Index) -> Callable[[Index], _Row]:
            return lambda lane: _Row({**tile.at, self.tiled: first + lane}, slot + lane)

        def whole(slot: Index) -> Body:
            number, lanes = tile.number * self.slots + slot, self.row_lanes
            found = body(rows_from(number * lanes, slot * lanes), lanes)
            return guarded((self.groups - 1 - number,), found)

        def rest(n: Index) -> Body:
            return body(rows_from(n + self.groups * self.lanes, n + self.slots * self.lanes), 1)

        in_last_tile = (tile.number - (self.count - 1),)
        tail = guarded(in_last_tile, loop(self.layout, self.tail, rest))
        return loop(self.layout, self.slots, whole) + tail

    def each_row(self, tile: _Tile, make: Callable[[_Row], Iterable[Item]]) -> Body:
        on_lanes = self._on_lanes
        return self._rows(tile, lambda row, lanes: on_lanes(lanes, lambda lane: make(row(lane))))

    def _homes(self, row: _Row) -> Homes:
        return {tensor: cell(stand_in, row.slot) for tensor, stand_in in self.values.items()}

    def sweeps(self, tile: _Tile, reduced: Callable[[Sweep, _Tile], Body]) -> Body:
        def one(sweep: Sweep) -> Body:
            def once(row: _Row) -> list[Item]:
                return in_row(sweep.statements, self.lead.row_at(row.at), self._homes(row))

            def again(row: Callable[[Index], _Row], _lanes: int) -> Body:
                at = row(ZERO)
                return in_vectors(self.layout, sweep, self.inner, at.at, self._homes(at))

            if sweep.starts:
                return reduced(sweep, tile)
            return (
                self._rows(tile, again)
                if sweep.size == self.lead.size
                else self.each_row(tile, once)
            )

        body = tuple(node for sweep in self.group.sweeps for node in one(sweep))
        return (Allocate(tuple(self.values.values()), "private", body),)

    def finished(self, sweep: Sweep, row: _Row, totals: Mapping[Statement, Access]) -> list[Item]:
        number, homes = self.lead.row_at(row.at), self._homes(row)
        added = [added_to_result(r, total, number, homes) for r, total in totals.items()]
        return in_row(sweep.starts, number, homes) + added

    def reduced(self, sweep: Sweep, tile: _Tile) -> Body:
        return self.summed(sweep, tile, lambda row, totals: self.finished(sweep, row, totals))

    def summed(self, sweep: Sweep, tile: _Tile, finish: _Finish, part: Index = ZERO) -> Body:
        chunks, steps, left = self._chunks(sweep)
        outer = math.prod(dim.extent for dim in self.inner[:-1])
        additions = (
            outer * (chunks + bool(left) + self.inner[-1].extent % self.lanes)
            + steps
            + self.lanes.bit_length()
        )
        if not self.across and len(self.inner) == 1:  # each row can be finished by itself
            return self._rows(
                tile, lambda row, _: self._whole_row(sweep, row(ZERO), finish, part, additions)
            )
        width = 1 if self.across else self.lanes
        totals = self._stand_ins(sweep, "total", self.size * width, additions)

        def total_of(row: _Row, lane: Index) -> Mapping[Statement, Access]:
            return {r: cell(total, row.slot * width + lane) for r, total in totals.items()}

        def cleared(row: Callable[[Index], _Row], lanes: int) -> Body:
            def make(lane: Index) -> list[Item]:
                cells = total_of(row(lane), ZERO) if self.across else total_of(row(ZERO), lane)
                return [moved(r, None, total) for r, total in cells.items()]

            return self._on_lanes(lanes * width, make)

        def of_columns(at: At, first: Index, count: int) -> Body:
            def one(row: Callable[[Index], _Row], lanes: int) -> Body:
                def term(step: Index, lane: Index) -> _Row:
                    return replace(
                        row(lane), at={**at, **row(lane).at, self.inner[-1]: first + step}
                    )

                return self._short_sum(
                    sweep, count, lanes, term, lambda lane: total_of(row(lane), ZERO)
                )

            return self._rows(tile, one)

        def terms(at: At, part: Index | None) -> Body:
            if self.across:
                return self._in_chunks(
                    sweep, part, lambda first, count: of_columns(at, first, count)
                )

            def one(row: Callable[[Index], _Row], _lanes: int) -> Body:
                here = replace(row(ZERO), at={**at, **row(ZERO).at})
                return self._along_row(sweep, here, None, lambda lane: total_of(here, lane))

            return self._rows(tile, one)

        def outermost(index: Index) -> Body:
            at = {self.inner[0]: index}
            return loops(self.layout, self.inner[1:-1], at, lambda at: terms(at, None), "serial")

        body = (
            self._share(self.inner[0].extent, part, outermost)
            if self.inner[1:]
            else terms({}, part)
        )
        end = self.each_row(tile, lambda row: finish(row, total_of(row, each(width))))
        return (
            Allocate(tuple(totals.values()), "private", self._rows(tile, cleared) + body + end),
        )

    def _whole_row(
        self, sweep: Sweep, row: _Row, finish: _Finish, part: Index, additions: int
    ) -> Body:
        totals, on_lanes = (
            self._stand_ins(sweep, "total", self.lanes, additions),
            self._on_lanes,
        )

        def total(lane: Index) -> Mapping[Statement, Access]:
            return {r: cell(tensor, lane) for r, tensor in totals.items()}

        body = on_lanes(self.lanes, lambda n: [moved(r, None, to) for r, to in total(n).items()])
        body += self._along_row(sweep, row, part, total)
        body += self.layout.one_by_one(finish(row, total(each(self.lanes))))
        return (Allocate(tuple(totals.values()), "private", body),)

    def _along_row(
        self,
        sweep: Sweep,
        row: _Row,
        part: Index | None,
        total: Callable[[Index], Mapping[Statement, Access]],
    ) -> Body:
        dim, lanes = self.inner[-1], self.lanes

        def short_sum(first: Index, count: int, lanes: int) -> Body:
            def term(step: Index, lane: Index) -> _Row:
                return replace(row, at={**row.at, dim: first + step * lanes + lane})

            return self._short_sum(sweep, count, lanes, term, total)

        body = self._in_chunks(
            sweep, part, lambda first, count: short_sum(first * lanes, count, lanes)
        )
        tail, rest = dim.extent % lanes, Body()
        for narrower in (self.register, FEWEST_LANES, 1):
            if count := tail // narrower:
                rest += short_sum(constant(dim.extent - tail), count, narrower)
                tail -= count * narrower
        return body + self._in_first(part, rest)

    def _in_chunks(
        self, sweep: Sweep, part: Index | None, body: Callable[[Index, int], Body]
    ) -> Body:
        chunks, steps, left = self._chunks(sweep)
        whole = self._share(chunks, part, lambda chunk: body(chunk * steps, steps))
        return whole + (self._in_first(part, body(constant(chunks * steps), left)) if left else ())

    def _in_first(self, part: Index | None, body: Body) -> Body:
        return body if part is None else guarded((part * -1,), body)

    def _share(self, extent: int, part: Index | None, body: Callable[[Index], Body]) -> Body:
        """A serial loop, or one part's share of it."""
        size = extent if part is None else -(-extent // self.parts)

        def step(n: Index) -> Body:
            index = (part or ZERO) * size + n
            return guarded((extent - 1 - index,), body(index))

        return loop(self.layout, size, step, "serial")

    def _short_sum(
        self,
        sweep: Sweep,
        steps: int,
        lanes: int,
        term: Callable[[Index, Index], _Row],
        total: Callable[[Index], Mapping[Statement, Access]],
    ) -> Body:
        sums, on_lanes = self._stand_ins(sweep, "sum", lanes, steps + 2), self._on_lanes

        def added(step: Index, lane: Index) -> list[Item]:
            row = term(step, lane)
            homes = dict(self._homes(row))
            for reduction, tensor in sums.items():
                homes |= into(reduction, cell(tensor, lane))
            return sweep_at(sweep, {d: i for d, i in row.at.items() if d.unit}, homes)

        def handed_on(lane: Index) -> list[Item]:
            return [moved(r, cell(sums[r], lane), to, adds=True) for r, to in total(lane).items()]

        body = on_lanes(
            lanes, lambda lane: [moved(r, None, cell(t, lane)) for r, t in sums.items()]
        )
        unroll = steps if len(sweep.streams) <= 4 and lanes <= self.register else 1
        body += loop(
            self.layout,
            steps,
            lambda n: on_lanes(lanes, lambda lane: added(n, lane)),
            "serial",
            unroll,
        )
        return (Allocate(tuple(sums.values()), "private", body + on_lanes(lanes, handed_on)),)

    def _stand_ins(self, sweep: Sweep, stem: str, size: int, additions: int) -> Cells:
        stand_in = self.layout.supply.stand_in
        return {r: stand_in(stem, size, sum_type(r, additions)) for r in sweep.reductions}
