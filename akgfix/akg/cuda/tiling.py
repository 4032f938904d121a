"""The launch that AKG makes of tiled bands. Both the estimate and a setting's proof go by it.

for each of the block's tiles:
    for each of the thread's groups in the tile:
        the statements, on the group's lanes

AKG also passes values through scratch memory, to turn a transpose and inside its library for sums.
That costs time and changes no value. So it is spelled out `with_scratch`, which is for counting;
without, it is taken to be right, as in the proof of AKG's tree.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Guard, Index, Var, combine, unravel
from akgfix.ir.sizes import known
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    Item,
    Launch,
    Loop,
    guarded,
    instance,
    transfer,
    updating,
)
from akgfix.poly.program import Access, Statement


@dataclass(frozen=True)
class Axis:
    loop: Var
    tile: int  # of one block
    threads: int = 1
    lanes: int = 1  # iterations in a row that go to one thread
    is_reduced: bool = False
    vectors: frozenset[Index] = frozenset()  # addresses that move as vectors along it

    @property
    def tiles(self) -> int:
        return -(-self.loop.static_extent // self.tile)

    @cached_property
    def step(self) -> Var:
        return Var(f"_step{self.loop.name}", -(-self.tile // (self.threads * self.lanes)))


@dataclass(frozen=True, slots=True)
class TiledBand:
    """Statements under one tiling. Neighbouring threads differ in the last axis."""

    axes: tuple[Axis, ...]
    statements: tuple[Statement, ...]
    binding: Mapping[str, Index]  # their loops, in terms of the axes' loops

    @property
    def tiles(self) -> int:
        return math.prod(axis.tiles for axis in self.axes)

    @property
    def threads(self) -> int:
        return math.prod(axis.threads for axis in self.axes)


@dataclass(frozen=True, slots=True)
class Share:
    """The part of a band that falls to a block and a thread, in terms of their numbers."""

    rounds: tuple[Var, ...]  # the loops over a block's tiles
    tiles: tuple[Index, ...]  # for each axis, the number of the tile
    threads: tuple[Index, ...]  # for each axis, the thread's number along it
    guard: Guard  # where there is any work


def in_turn(band: TiledBand, block: Var, thread: Var) -> Share:
    """Blocks take the tiles in row-major order, in several rounds if they are too few."""
    rounds = Var("_round", -(-band.tiles // block.static_extent))
    tile = rounds.index * block.static_extent + block.index
    return Share(
        rounds=(rounds,),
        tiles=unravel(tile, [axis.tiles for axis in band.axes]),
        threads=unravel(thread.index, [axis.threads for axis in band.axes]),
        guard=(band.tiles - 1 - tile, band.threads - 1 - thread.index),
    )


def tiled_launch(
    bands: Sequence[tuple[TiledBand, Share]],
    blocks: tuple[Var, ...],
    threads: tuple[Var, ...],
    *,
    with_scratch: bool,
) -> Launch:
    body: Body = ()
    for band, share in bands:
        if any(axis.is_reduced for axis in band.axes):
            tile = _reduction(band, share, with_scratch)
        elif with_scratch and (turned := list(dict.fromkeys(_turned(band)))):
            tile = _transpose(band, share, turned, _numbered(threads))
        else:
            place = _place(band.axes, share.tiles, share.threads)
            tile = _over(band.axes, place, _over_lanes(band.axes, place, _items(band, place)))
        tile = guarded(share.guard, tile)
        for rounds in reversed(share.rounds):
            tile = (Loop(rounds, "serial", tile),)
        body += tile
    return Launch(body, blocks, threads)


def _numbered(threads: Sequence[Var]) -> Index:
    """x moves fastest."""
    strides = (math.prod(var.static_extent for var in threads[:n]) for n in range(len(threads)))
    return combine(zip((var.index for var in threads), strides, strict=True))


@dataclass(frozen=True, slots=True)
class _Place:
    """Where in a band a thread is. All but `ragged` go by the name of an axis' loop."""

    values: Mapping[str, Index]
    threads: Mapping[str, Index]  # its number along the axis
    lanes: Mapping[str, Var]
    inside: Mapping[str, Guard]  # its group starts inside the tile and the loop
    ragged: Guard  # so does its lane, where a group may reach past either


def _vector_axis(axes: Sequence[Axis]) -> Axis:
    return next((axis for axis in axes if axis.vectors), axes[-1])


def _place(axes: Sequence[Axis], tiles: Sequence[Index], threads: Sequence[Index]) -> _Place:
    values, lanes, inside, along = {}, {}, {}, _vector_axis(axes)
    ragged: Guard = ()
    for axis, tile, thread in zip(axes, tiles, threads, strict=True):
        name, extent = axis.loop.name, axis.loop.static_extent
        lane = lanes[name] = Var("_lane" if axis is along else f"_lane{name}", axis.lanes)
        offset = combine([(axis.step.index, axis.threads * axis.lanes), (thread, axis.lanes)])
        first = combine([(tile, axis.tile), (offset, 1)])
        values[name] = first + lane.index if axis.lanes > 1 else first
        inside[name] = _below(offset, axis.tile) + _below(first, extent)
        if axis.tile % axis.lanes or extent % axis.lanes:
            ragged += _below(offset + lane.index, axis.tile) + _below(values[name], extent)
    return _Place(values, dict(zip(values, threads, strict=True)), lanes, inside, ragged)


def _below(index: Index, end: int) -> Guard:
    return () if known(index.high) < end else (end - 1 - index,)


def _over(axes: Sequence[Axis], place: _Place, body: Body) -> Body:
    for axis in reversed(axes):
        body = (Loop(axis.step, "serial", guarded(place.inside[axis.loop.name], body)),)
    return body


def _over_lanes(axes: Sequence[Axis], place: _Place, items: Sequence[Item]) -> Body:
    """Along other axes than that of the vectors, a group's iterations run one by one."""
    along = place.lanes[_vector_axis(axes).loop.name]
    body: Body = (Loop(along, "lanes", guarded(place.ragged, items)),)
    for lane in reversed(list(place.lanes.values())):
        if lane is not along and lane.static_extent > 1:
            body = (Loop(lane, "serial", body),)
    return body


def _bound(band: TiledBand, place: _Place) -> dict[str, Index]:
    return {name: index.substitute(place.values) for name, index in band.binding.items()}


def _items(band: TiledBand, place: _Place) -> list[Item]:
    binding, axis = _bound(band, place), _vector_axis(band.axes)

    def item(statement: Statement) -> Item:
        if not axis.vectors:
            return instance(statement, binding)
        # AKG moves one-byte elements singly.
        widths = tuple(
            axis.lanes if access.address in axis.vectors and access.tensor.dtype.size > 1 else 1
            for access in statement.accesses
        )
        lane = place.lanes[axis.loop.name]
        return Item(statement, binding, statement.accesses, widths, lane=lane)

    return [item(statement) for statement in band.statements]


def first_step(band: TiledBand, address: Index, axis: Axis) -> int:
    """How far an address moves between the first two iterations of an axis."""
    before, after = (
        address.at({name: index.at({axis.loop.name: n}) for name, index in band.binding.items()})
        for n in (0, 1)
    )
    return after - before


def _turned(band: TiledBand) -> Iterator[Access]:
    """The reads whose rows lie across those of the result."""
    *outer, last = band.axes
    outer = [axis for axis in outer if axis.tile > 1]
    for read in (a for s in band.statements for a in s.accesses[:-1]) if outer else ():
        if first_step(band, read.address, last) > 1 and any(
            first_step(band, read.address, axis) == 1 for axis in outer
        ):
            yield read


def _transpose(band: TiledBand, share: Share, turned: Sequence[Access], thread: Index) -> Body:
    """AKG reads what is `turned` along its own rows, into shared memory."""
    axes, place = band.axes, _place(band.axes, share.tiles, share.threads)
    rows = turned[0].address
    order = sorted(range(len(axes)), key=lambda n: first_step(band, rows, axes[n]) == 1)
    across = _place(
        [axes[n] for n in order],
        [share.tiles[n] for n in order],
        unravel(thread, [axes[n].threads for n in order]),
    )
    cells = {read: _cell(read.tensor, f"a copy of {read.tensor.name}", thread) for read in turned}
    binding = _bound(band, across)
    loads = tuple(transfer(band.statements[0], binding, [read], cells[read]) for read in turned)
    uses = tuple(
        replace(item, accesses=tuple(cells.get(access, access) for access in item.accesses))
        for item in _items(band, place)
    )
    body = (*_over(axes, across, loads), Barrier(), *_over(axes, place, uses), Barrier())
    return (Allocate(tuple(cell.tensor for cell in cells.values()), "shared", body),)


def _cell(like: Tensor, name: str, index: Index) -> Access:
    return Access(Tensor(name, (index.high + 1,), like.dtype), "read", (index,))


@dataclass(frozen=True, slots=True)
class _Sum:
    """What a thread does for one reduction, around its own terms."""

    shared: Tensor
    before: Body
    after: Body
    store: Item  # by the first of the threads that share the sum


def _reduction(band: TiledBand, share: Share, with_scratch: bool) -> Body:
    """Each thread sums its terms, the library combines the threads, and the first one stores."""
    place = _place(band.axes, share.tiles, share.threads)
    kept = [axis for axis in band.axes if not axis.is_reduced]
    reduced = [axis for axis in band.axes if axis.is_reduced]
    inits, terms, owns, sums = [], [], [], []
    for item in _items(band, place):
        if item.statement.role == "init":
            inits.append(replace(item, accesses=(_in_shared_memory(item.write),)))
        elif not item.statement.combine:
            terms.append(item)
        else:
            own = _cell(item.write.tensor, f"the accumulator of {item.write.tensor.name}", ZERO)
            owns.append(own.tensor)
            accesses = (*item.sources, *updating(own, True))
            terms.append(replace(item, accesses=accesses, any_order=True))
            sums.append(
                _in_scratch(item, own, kept, reduced, place) if with_scratch else _merged(item, own)
            )
    is_first = tuple(place.threads[axis.loop.name] * -1 for axis in reduced)
    tiles = zip(band.axes, share.tiles, strict=True)
    is_first_tile = tuple(tile * -1 for axis, tile in tiles if axis.is_reduced) if inits else ()
    row = (
        *(node for one in sums for node in one.before),
        *_over(reduced, place, tuple(terms)),
        *(node for one in sums for node in one.after),
    )
    body = (
        *(_over(kept, place, guarded(is_first + is_first_tile, inits)) if inits else ()),
        Barrier(),
        *_over(kept, place, (Allocate(tuple(owns), "private", row),)),
        Barrier(),
        *_over(kept, place, guarded(is_first, [one.store for one in sums])),
        Barrier(),
    )
    shared = tuple(one.shared for one in sums)
    return (Allocate(shared, "shared", body, by_element=not with_scratch),)


def _in_shared_memory(result: Access) -> Access:
    tensor = replace(result.tensor, name=f"{result.tensor.name} in shared memory")
    return replace(result, tensor=tensor, accumulator=False)


def _merged(update: Item, own: Access) -> _Sum:
    """What the library's call means: the threads add their sums to the tile's own result."""
    statement, binding, total = update.statement, update.binding, _in_shared_memory(update.write)
    return _Sum(
        shared=total.tensor,
        before=(transfer(statement, {}, (), own),),
        after=(replace(transfer(statement, binding, [own], total, True), update="group"),),
        store=transfer(statement, binding, [total], update.write),
    )


def _in_scratch(
    update: Item, own: Access, kept: Sequence[Axis], reduced: Sequence[Axis], place: _Place
) -> _Sum:
    """What it costs: the sums meet in scratch memory, and blocks that share one add atomically."""
    statement, result = update.statement, update.write
    # Threads with the same numbers along the kept axes have the same cell.
    group = combine((place.threads[axis.loop.name], 1024**n) for n, axis in enumerate(kept))
    cell = _cell(result.tensor, f"the scratch of {result.tensor.name}", group)
    after: Body = ()
    if any(axis.threads > 1 for axis in reduced):
        merge = replace(transfer(statement, {}, [own], cell, True), update="group")
        after = (transfer(statement, {}, [own], cell), Barrier(), merge)
    if any(axis.tiles > 1 for axis in reduced):
        store = replace(transfer(statement, update.binding, [own], result, True), update="atomic")
    else:
        store = transfer(statement, update.binding, [own], result)
    return _Sum(shared=cell.tensor, before=(), after=after, store=store)
