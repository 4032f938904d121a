"""The mapped schedule that tuning attrs ask of AKG, for one band.

for each tile, if it is this block's:
    for each group in the tile, if it is this thread's:
        the statements, on the group's lanes
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from akgfix.akg.cuda.workers import SHARED_BLOCK_NAME
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.tiles import Tiled, is_vector
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Guard, Index, Var, constant, point_of
from akgfix.ir.sizes import always_equal, may_differ
from akgfix.ir.targets import TARGETS
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    Item,
    Launch,
    Loop,
    LoopKind,
    MappedSchedule,
    guarded,
    instance,
    transfer,
    updating,
)
from akgfix.mapping.tasks import all_in_parallel, nested
from akgfix.poly.program import Access, Program, Statement
from akgfix.prove.verdict import Cause, UnknownError

NEEDS_THE_TREE = "how AKG maps and combines this reduction shows only with --akg"


@dataclass(frozen=True, slots=True)
class _Axis:
    """A member, with the loops that it becomes."""

    member: Tiled
    tile: Var
    group: Var
    lane: Var

    @property
    def in_tile(self) -> Index:
        return self.group.index * self.member.vector + self.lane.index

    @property
    def value(self) -> Index:
        return self.tile.index * self.member.tile + self.in_tile

    @property
    def inside(self) -> Guard:
        return self.member.tile - 1 - self.in_tile, self.member.loop.extent - 1 - self.value


def _axis(member: Tiled) -> _Axis:
    sizes = {"tile": member.tiles, "group": member.groups, "lane": member.vector}
    return _Axis(member, *(Var(f"_{kind}_{member.loop.name}", n) for kind, n in sizes.items()))


def under_setting(
    band: TunableBand,
    members: Sequence[Tiled],
    grid: Sequence[int],
    block: Sequence[int],
    lanes: int,
) -> MappedSchedule:
    named = [member.block for member in members if member.block != "-"]
    if len(set(named)) < len(named):
        raise UnknownError(Cause.UNMODELLED, SHARED_BLOCK_NAME)
    if all(member.thread == "-" for member in members) and math.prod(block) > 1:
        raise UnknownError(Cause.UNMODELLED, "dim names no thread, so AKG picks the threads")
    axes = [_axis(member) for member in members]
    blocks = tuple(Var(f"_b{n}", count) for n, count in enumerate(grid))
    threads = tuple(Var(f"_t{n}", count) for n, count in enumerate(block))
    # With no block named, each does everything, and AKG also lets only thread 0 work.
    of_block = _ownership(axes, blocks) if named else (threads[0].index * -1,)
    of_thread = _ownership(axes, threads)
    statements = _in_order(band)
    if all(band.coincident):
        items = [_item(statement, axes, lanes) for statement in statements]
        body = _over_tile(axes, of_thread, items)
    else:
        statements, body = _reduction(band, statements, axes, threads, of_thread)
    body = nested([(axis.tile, "serial") for axis in axes], guarded(of_block, body))
    return _schedule(band, statements, Launch(body, blocks, threads))


def under_any_tiling(band: TunableBand) -> MappedSchedule:
    """Every iteration on another thread, which is the least order that AKG's own tiles can give."""
    statements = _in_order(band)
    return _schedule(band, statements, Launch(all_in_parallel(band.loops, statements)))


def _in_order(band: TunableBand) -> list[Statement]:
    """AKG's program runs each statement whole, in turn."""
    times = ((constant(n + 1), *point_of(band.loops)) for n in range(len(band.statements)))
    return [replace(s, time=time) for s, time in zip(band.statements, times, strict=True)]


def _schedule(band: TunableBand, statements: Sequence[Statement], launch: Launch) -> MappedSchedule:
    buffers = {a.tensor.name: a.tensor for s in statements for a in s.accesses}
    program = Program(
        tuple(statements), buffers, frozenset(s.write.tensor.name for s in statements)
    )
    filters = dict.fromkeys(program.by_name, band.filter)
    return MappedSchedule(program, TARGETS["cuda"], (launch,), filters)


def _ownership(axes: Sequence[_Axis], workers: Sequence[Var]) -> Guard:
    """Which tiles a block runs, or which groups a thread. A name on several members is split."""

    def conditions() -> Iterator[Index]:
        for worker in workers:
            name, used = worker.name[1:], 1
            sharing = [a for a in reversed(axes) if name in (a.member.block, a.member.thread)]
            if not sharing:
                yield worker.index
            for axis in sharing:
                piece = axis.tile if name[0] == "b" else axis.group
                left = worker.static_extent // used
                share = left if axis is sharing[-1] else min(piece.static_extent, left)
                yield piece.index % share - worker.index // used % share
                used *= share

    return tuple(bound for zero in conditions() for bound in (zero, zero * -1))


def _item(statement: Statement, axes: Sequence[_Axis], lanes: int) -> Item:
    item = instance(statement, {axis.member.loop.name: axis.value for axis in axes})
    last = axes[-1]
    moved = [is_vector(access, last.member, lanes, len(axes)) for access in statement.accesses]
    if not any(moved):
        return item
    return replace(item, widths=tuple(lanes if vector else 1 for vector in moved), lane=last.lane)


def _over_tile(axes: Sequence[_Axis], of_thread: Guard, items: Sequence[Item]) -> Body:
    body = guarded(tuple(c for axis in axes for c in axis.inside), items)
    serial = [axis.lane for axis in axes]
    if any(item.lane for item in items):
        body = (Loop(serial.pop(), "lanes", body),)
    loops: list[tuple[Var, LoopKind]] = [(v, "serial") for v in (*(a.group for a in axes), *serial)]
    return nested(loops, guarded(of_thread, body))


def _reduction(
    band: TunableBand,
    statements: Sequence[Statement],
    axes: Sequence[_Axis],
    threads: Sequence[Var],
    of_thread: Guard,
) -> tuple[list[Statement], Body]:
    """A tile's results start in shared memory, where groups of threads add their sums to them."""
    if not _suits_the_library(band, axes, threads):
        raise UnknownError(Cause.UNMODELLED, NEEDS_THE_TREE)
    (update,), (kept, reduced) = statements, axes
    result = replace(update.write, accumulator=False)
    init = Statement(f"{update.name}_init", band.loops[:1], (), (ZERO,), (result,), role="init")
    shared = replace(
        result, tensor=replace(result.tensor, name=f"{result.tensor.name} in shared memory")
    )
    private = Access(
        Tensor(f"the accumulator of {update.name}", (1,), result.tensor.dtype), "read", (ZERO,)
    )
    item = _item(update, axes, 1)
    adds = replace(item, accesses=(*item.sources, *updating(private, True)), any_order=True)
    merge = replace(transfer(update, item.binding, [private], shared, True), update="group")

    def by_one_thread(work: Item, *conditions: Index) -> Body:
        alone = (*(var.index * -1 for var in threads), *kept.inside, *conditions)
        return nested([(kept.group, "serial")], guarded(alone, [work]))

    of_row = tuple(
        c for c in of_thread if not c.loops <= {reduced.group.name, f"_{reduced.member.thread}"}
    )
    terms = nested(
        [(reduced.group, "serial")], guarded((*of_thread, *kept.inside, *reduced.inside), [adds])
    )
    row = (transfer(update, {}, (), private), *terms, *guarded((*of_row, *kept.inside), [merge]))
    body = (
        *by_one_thread(
            replace(instance(init, item.binding), accesses=(shared,)), reduced.tile.index * -1
        ),
        Barrier(),
        *nested([(kept.group, "serial")], [Allocate((private.tensor,), "private", row)]),
        Barrier(),
        *by_one_thread(transfer(update, item.binding, [shared], result)),
        Barrier(),
    )
    return [init, update], (Allocate((shared.tensor,), "shared", body, by_element=True),)


def _suits_the_library(band: TunableBand, axes: Sequence[_Axis], threads: Sequence[Var]) -> bool:
    """One sum of rows or columns, with its threads along the axes that the library assumes."""
    if len(band.statements) != 1 or band.coincident != (True, False) or len(threads) > 2:
        return False
    kept, reduced = (axis.member for axis in axes)
    # The library combines along x if the terms lie side by side in memory, and else along y.
    steps = (read.address.step(reduced.loop.name) for read in band.statements[0].accesses[:-2])
    side_by_side = {always_equal(step, 1) for step in steps if may_differ(step, 0)}
    if len(side_by_side) != 1:
        return False
    along = 0 if all(side_by_side) else 1
    across = 1 - along
    others = threads[across].static_extent if across < len(threads) else 1
    return (
        bool(band.statements[0].combine)
        and reduced.thread == f"t{along}"
        and (kept.thread == f"t{across}" or (kept.thread == "-" and others == 1))
        and others <= kept.tile
        and (reduced.tiles == 1 or reduced.block != "-")
        and kept.block != "-"
    )
