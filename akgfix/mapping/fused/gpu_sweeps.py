"""Sweeps without a reduction, on a GPU, and what all work on a range of blocks shares."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index, Point, Var, point_of
from akgfix.mapping.fused.items import Layout, sweep_along, sweep_at
from akgfix.mapping.fused.sweeps import At, Dim, Sweep
from akgfix.mapping.fused.transposes import Crossing, crossing_of
from akgfix.mapping.schedule import Allocate, Barrier, Body, Item, Loop, Unravel, guarded, items

THREAD = Var("_t0", 256)
MOST_BLOCKS = 1 << 22  # of one range; past that, each thread takes more laps
BUSY_BLOCKS = 1024  # fill a large GPU once
_IN_FLIGHT = 32  # bytes that each thread should be loading, to hide the memory's latency
# Operations, and threads. A long body in few threads goes faster with fewer lanes to each.
_LONG_BODY, _FEW_THREADS = 32, 1 << 16
_TILE, _LEAST_TILE, _LEAST_SIDE = 4096, 1024, 8  # elements


@dataclass(frozen=True, eq=False)
class Range:
    """Work on blocks of its own, one for each point of `blocks`."""

    blocks: tuple[Var, ...]
    body: Body
    # Blocks that differ only in the last of `blocks` are a cohort. The last of them goes on here.
    finish: Body = ()

    @property
    def count(self) -> int:
        return math.prod(var.extent for var in self.blocks)


def unravelled(
    layout: Layout, number: Index, shape: Sequence[int], body: Callable[[Point], Body]
) -> Body:
    """`body` at the point of a box that has this number, if there is one."""
    point = tuple(layout.supply.loop(extent) for extent in shape)
    return (Unravel(number, point, body(point_of(point))),)


def laps(layout: Layout, count: int, body: Callable[[Index], Body], unroll: int) -> Body:
    lap = layout.supply.loop(count)
    if count <= 1:
        return body(lap.index) if count else ()
    return (Loop(lap, "serial", body(lap.index), count if count < 2 * unroll else unroll),)


def on_threads(layout: Layout, shape: Sequence[int], body: Callable[[Point], Body]) -> Body:
    """A block's threads take the points of a box in turn."""
    count = -(-math.prod(shape) // THREAD.extent)

    def one(lap: Index) -> Body:
        return unravelled(layout, lap * THREAD.extent + THREAD.index, shape, body)

    return laps(layout, count, one, 16)


def widest(layout: Layout, most: int, make: Callable[[int, Index], Sequence[Item]]) -> int:
    """The lanes, up to `most`, that some access to a large tensor moves at once."""
    while most > 1:
        widths = [
            (width, access.tensor)
            for item in items(layout.on_lanes(most, partial(make, most)))
            for access, width in zip(item.accesses, item.widths, strict=True)
            if not access.accumulator and access.tensor.name in layout.program.buffers
        ]
        largest = max((tensor.size for _, tensor in widths), default=0)
        if any(width == most and 8 * tensor.size >= largest for width, tensor in widths):
            break
        most //= 2
    return most


def lanes_along(layout: Layout, sweep: Sweep, dim: Dim, most: int) -> int:
    """The lanes that are worth having on a loop, and that leave no tail."""

    def make(lanes: int, lane: Index) -> list[Item]:
        at = {**sweep.anywhere, dim: Var("_group", dim.extent // lanes).index * lanes + lane}
        return sweep_at(sweep, at, {})

    return widest(layout, math.gcd(most, dim.extent), make)


def bytes_read(sweep: Sweep) -> int:
    """By one instance, of the tensors that are streamed."""
    read: set[Tensor] = set()
    computed: set[Tensor] = set()  # within the sweep, so still in a register
    for statement in sweep.statements:
        read |= {a.tensor for a in statement.accesses[:-1] if not a.accumulator} - computed
        computed.add(statement.write.tensor)
    return sum(tensor.dtype.size for tensor in read if 2 * tensor.size >= sweep.size) or 2


def elementwise(layout: Layout, sweep: Sweep) -> list[Range]:
    crossing = crossing_of(sweep)
    if (
        crossing
        and crossing.along.extent * crossing.across.extent >= _LEAST_TILE
        and min(crossing.along.extent, crossing.across.extent) >= _LEAST_SIDE
    ):
        return [_in_tiles(layout, sweep, crossing)]
    order = sweep.order
    run = list(order[-1:])
    tensors = {access.tensor for statement in sweep.statements for access in statement.accesses}
    is_flat = all(tensor in sweep.streams or tensor.size < sweep.size for tensor in tensors)
    if run and run[0].extent % sweep.lanes and is_flat:
        run = list(sweep.dims)  # the small operands are then read lane by lane
    outer, extent = [dim for dim in order if dim not in run], math.prod(dim.extent for dim in run)

    def make(point: Sequence[Index], position: Index) -> list[Item]:
        return sweep_along(sweep, dict(zip(outer, point, strict=True)), run, position, {})

    def probe(lanes: int, lane: Index) -> list[Item]:
        group = Var("_group", extent // lanes).index
        return make([sweep.anywhere[dim] for dim in outer], group * lanes + lane)

    lanes = widest(layout, min(sweep.lanes, 1 << extent.bit_length() - 1), probe)
    if outer:
        lanes = math.gcd(lanes, extent)
    while lanes > 1 and len(sweep.calls) > _LONG_BODY and sweep.size // lanes < _FEW_THREADS:
        lanes //= 2
    groups, tail = divmod(extent, lanes)
    shape = [dim.extent for dim in outer]

    def in_groups(point: Point) -> Body:
        return layout.on_lanes(lanes, lambda lane: make(point[:-1], point[-1] * lanes + lane))

    def in_tail(point: Point) -> Body:
        return layout.one_by_one(make((), point[0] + groups * lanes))

    wanted = _IN_FLIGHT // (lanes * bytes_read(sweep))
    return _spread(layout, [*shape, groups], wanted, in_groups) + _spread(
        layout, [tail], 1, in_tail
    )


def _spread(
    layout: Layout, shape: Sequence[int], wanted: int, body: Callable[[Point], Body]
) -> list[Range]:
    """A thread for each point. Only blocks that need no test take several laps, as loads do not
    overlap across a test."""
    size = math.prod(shape)
    blocks = -(-size // THREAD.extent)
    count = max(min(wanted, blocks // BUSY_BLOCKS, 8), -(-blocks // MOST_BLOCKS), 1)
    whole = size // (count * THREAD.extent) if count > 1 else 0

    def part(first: int, blocks: int, count: int) -> list[Range]:
        block = layout.supply.loop(blocks)

        def one(lap: Index) -> Body:
            number = (block.index * count + lap + first) * THREAD.extent + THREAD.index
            return unravelled(layout, number, shape, body)

        return [Range((block,), laps(layout, count, one, 8))] if blocks else []

    return part(0, whole, count) + part(whole * count, blocks - whole * count, 1)


def _side(extent: int, wanted: int, lanes: int) -> int:
    """Of tiles that are about equal, and hold whole groups of lanes."""
    count = max(round(extent / wanted), 1)
    return -(-extent // (count * lanes)) * lanes


def _in_tiles(layout: Layout, sweep: Sweep, crossing: Crossing) -> Range:
    """A block reads a tile along one loop into shared memory, and writes it along the other."""
    along, across, supply = crossing.along, crossing.across, layout.supply
    most, area = 16 // crossing.element_size, _TILE // len(crossing.reads)
    area //= max(crossing.element_size // 4, 1)
    while area > _LEAST_TILE and sweep.size // area < BUSY_BLOCKS // 2:
        area //= 2

    def probe(lanes: int, lane: Index) -> list[Item]:
        group = Var("_group", across.extent // lanes).index
        return sweep_at(sweep, {**sweep.anywhere, across: group * lanes + lane}, {})

    read_lanes = widest(layout, math.gcd(most, across.extent), probe)
    lanes = lanes_along(layout, sweep, along, most)
    side = 1 << (area.bit_length() // 2)
    columns = _side(along.extent, max(side, area // across.extent), lanes)
    rows = _side(across.extent, max(area // columns, read_lanes), read_lanes)
    pitch = columns | 1  # so that a column's elements lie in different banks
    tiles, outer = (
        crossing.tiles(supply, rows * pitch),
        [d for d in sweep.dims if d not in (along, across)],
    )
    counts = [dim.extent for dim in outer] + [
        -(-across.extent // rows),
        -(-along.extent // columns),
    ]
    blocks = tuple(map(supply.loop, counts))
    *at, tile_row, tile_column = point_of(blocks)

    def point(row: Index, column: Index) -> At:
        inside = {across: tile_row * rows + row, along: tile_column * columns + column}
        return dict(zip(outer, at, strict=True)) | inside

    def if_inside(row: Index, column: Index, body: Body) -> Body:
        here = point(row, column)
        return guarded(tuple(dim.extent - 1 - here[dim] for dim in (along, across)), body)

    def filled(place: Point) -> Body:
        column, row = place[0], place[1] * read_lanes

        def make(lane: Index) -> list[Item]:
            return tiles.filled(point(row + lane, column), (row + lane) * pitch + column)

        return if_inside(row, column, layout.on_lanes(read_lanes, make))

    def computed(place: Point) -> Body:
        row, column = place[0], place[1] * lanes

        def make(lane: Index) -> list[Item]:
            return sweep_at(
                sweep, point(row, column + lane), tiles.homes(row * pitch + column + lane)
            )

        return if_inside(row, column, layout.on_lanes(lanes, make))

    fill = on_threads(layout, [columns, rows // read_lanes], filled)
    work = on_threads(layout, [rows, columns // lanes], computed)
    return Range(blocks, (Allocate(tuple(tiles.reads), "shared", (*fill, Barrier(), *work)),))
