"""Sweeps without a reduction, on a CPU."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from akgfix.ir.index import Index, constant
from akgfix.mapping.fused.items import Homes, Layout, sweep_along, sweep_at
from akgfix.mapping.fused.sweeps import At, Dim, Sweep
from akgfix.mapping.fused.transposes import Crossing, crossing_of
from akgfix.mapping.schedule import Allocate, Body, Item, Loop, LoopKind

FEWEST_LANES, _LONG_RUN = 4, 64
_BLOCK = 8  # rows and columns that are transposed in registers
_TILE_BYTES = 256  # of a tile's side
_SHORT_CHAIN, _LONG_CHAIN = 8, 48  # operations
_FUNCTIONS, _FUNCTION = ("exp", "tanh", "div", "quotient", "sqrt"), 8  # each counts as so many


def loop(
    layout: Layout,
    extent: int,
    body: Callable[[Index], Body],
    kind: LoopKind = "parallel",
    unroll: int = 1,
) -> Body:
    if extent <= 1:
        return body(constant(0)) if extent else ()
    var = layout.supply.loop(extent)
    return (Loop(var, kind, body(var.index), min(unroll, extent)),)


def loops(
    layout: Layout,
    dims: Sequence[Dim],
    at: At,
    body: Callable[[At], Body],
    kind: LoopKind = "parallel",
) -> Body:
    if not dims:
        return body(at)

    def inner(index: Index) -> Body:
        return loops(layout, dims[1:], {**at, dims[0]: index}, body, kind)

    return loop(layout, dims[0].extent, inner, kind)


def lanes_of(layout: Layout, sweep: Sweep, extent: int) -> int:
    """The plan's, as far as a register holds what is computed, and the loop has so many steps."""
    dtypes = {node.dtype for call in sweep.calls for node in (call, *call.args)}
    dtypes |= {reduction.write.tensor.dtype for reduction in sweep.reductions}
    size = max((max(d.size, 4) if d.is_float else d.size for d in dtypes), default=1)
    lanes = min(sweep.lanes, max(layout.target.vector_bytes // size, FEWEST_LANES))
    return min(lanes, 1 << extent.bit_length() - 1)


def copies_of(sweep: Sweep, groups: int) -> int:
    """Registers that go through a long chain of operations side by side, to hide its latency."""
    calls = sweep.calls
    length = sum(_FUNCTION if call.function in _FUNCTIONS else 1 for call in calls)
    wanted = 4 if length > _SHORT_CHAIN and len(calls) <= _LONG_CHAIN else 1
    while wanted > 1 and groups % wanted and groups < 16 * wanted:
        wanted //= 2
    return wanted


def unroll_of(sweep: Sweep) -> int:
    is_short = len(sweep.calls) + len(sweep.streams) <= _SHORT_CHAIN
    return 4 if is_short and copies_of(sweep, 0) == 1 else 1


def _is_repeatable(layout: Layout, sweep: Sweep) -> bool:
    """It overwrites nothing that it has read, so a last vector may overlap the one before."""
    read = set()
    for statement in sweep.statements:
        read |= {access.tensor for access in statement.accesses[:-1]}
        if statement.write.tensor in read:
            return False
    return not layout.target.aligned


def in_vectors(layout: Layout, sweep: Sweep, dims: Sequence[Dim], at: At, homes: Homes) -> Body:
    """Loops over `dims`, the last in vectors. The other loops are at `at`."""
    run = list(dims[-1:])
    if run and run[0].extent < FEWEST_LANES:  # the small operands are then read lane by lane
        while len(run) < len(dims) and math.prod(dim.extent for dim in run) < _LONG_RUN:
            run = list(dims[-len(run) - 1 :])
    outer, extent = [dim for dim in dims if dim not in run], math.prod(dim.extent for dim in run)
    lanes = lanes_of(layout, sweep, extent)
    wide = lanes * (copies_of(sweep, extent // lanes) if lanes > 1 else 1)
    groups, tail = divmod(extent, lanes)

    def innermost(at: At) -> Body:
        def one(first: Index, count: int) -> Body:
            def make(lane: Index) -> list[Item]:
                return sweep_along(sweep, at, run, first + lane, homes)

            return layout.on_lanes(count, make, lanes)

        body = loop(layout, extent // wide, lambda n: one(n * wide, wide), unroll=unroll_of(sweep))
        done = extent // wide * wide
        body += loop(layout, extent % wide // lanes, lambda n: one(n * lanes + done, lanes))
        if tail > 1 and (outer or at) and _is_repeatable(layout, sweep):
            return body + one(constant(extent - lanes), lanes)
        return body + loop(layout, tail, lambda n: one(n + groups * lanes, 1))

    return loops(layout, outer, at, innermost)


def elementwise(layout: Layout, sweep: Sweep) -> list[Body]:
    """A stage for each outermost loop, so that threads can share it."""
    body = _elementwise(layout, sweep)
    runs = groupby(body, lambda node: None if isinstance(node, Item) else node)
    return [tuple(nodes) for _, nodes in runs]


def _elementwise(layout: Layout, sweep: Sweep) -> Body:
    crossing = crossing_of(sweep)
    if crossing and _is_repeatable(layout, sweep):
        shortest = min(crossing.along.extent, crossing.across.extent)
        if shortest >= FEWEST_LANES:
            return _in_tiles(
                layout, sweep, crossing, _BLOCK if shortest >= _BLOCK else FEWEST_LANES
            )
    return in_vectors(layout, sweep, sweep.order, {}, {})


@dataclass(frozen=True, slots=True)
class _Side:
    first: Index
    size: int


def _in_tiles(layout: Layout, sweep: Sweep, crossing: Crossing, block: int) -> Body:
    """The crossed reads are transposed into a tile in the L1 cache, a square block at a time."""
    along, across, side = crossing.along, crossing.across, _TILE_BYTES // crossing.element_size
    block = min(block, layout.target.vector_bytes // crossing.element_size)

    def tiled(dim: Dim, most: int, body: Callable[[_Side], Body]) -> Iterator[Body]:
        """Each tile holds whole blocks, so the last may overlap the one before."""
        size = min(most, dim.extent // block * block)
        yield loop(layout, dim.extent // size, lambda n: body(_Side(n * size, size)))
        if rest := -(-(dim.extent % size) // block) * block:
            yield body(_Side(constant(dim.extent - rest), rest))

    def tile(at: At, rows: _Side, columns: _Side) -> Body:
        tiles = crossing.tiles(layout.supply, rows.size * columns.size)

        def point(row: Index, column: Index) -> At:
            return {**at, across: rows.first + row, along: columns.first + column}

        def filled(row: Index, column: Index, n: int) -> Body:
            return layout.on_lanes(
                block,
                lambda lane: [
                    tiles.filled(point(row + lane, column), (row + lane) * columns.size + column)[n]
                ],
            )

        def square(row: Index, column: Index) -> Body:
            each = (partial(filled_at, row, column, n) for n in range(len(tiles.reads)))
            return tuple(node for one in each for node in loop(layout, block, one))

        def filled_at(row: Index, column: Index, n: int, step: Index) -> Body:
            return filled(row, column + step, n)

        lanes = min(lanes_of(layout, replace(sweep, lanes=block), columns.size), block)

        def computed(row: Index, first: Index) -> Body:
            def make(lane: Index) -> list[Item]:
                homes = tiles.homes(row * columns.size + first + lane)
                return sweep_at(sweep, point(row, first + lane), homes)

            return layout.on_lanes(lanes, make)

        fill = _grid(
            layout,
            columns.size // block,
            rows.size // block,
            lambda c, r: square(r * block, c * block),
        )
        work = _grid(
            layout,
            rows.size,
            columns.size // lanes,
            lambda r, c: computed(r, c * lanes),
            unroll_of(sweep),
        )
        return (Allocate(tuple(tiles.reads), "private", fill + work),)

    def matrix(at: At) -> Body:
        def strip(rows: _Side) -> Body:
            return sum(tiled(along, side, partial(tile, at, rows)), ())

        return sum(
            tiled(across, max(side // len(crossing.reads), block) // block * block, strip), ()
        )

    return loops(layout, [dim for dim in sweep.dims if dim not in (along, across)], {}, matrix)


def _grid(
    layout: Layout, outer: int, inner: int, body: Callable[[Index, Index], Body], unroll: int = 1
) -> Body:
    return loop(layout, outer, lambda n: loop(layout, inner, partial(body, n), unroll=unroll))
