"""A sketch of the code that AKG makes for tiles of given sizes.

It has that code's accesses, barriers and library calls, so its time can be estimated. It is never
proved or printed.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Guard, Index, Var, unravel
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


@dataclass(frozen=True, slots=True)
class Axis:
    loop: Var
    tile: int  # of one block
    threads: int = 1
    lanes: int = 1
    is_reduced: bool = False

    @property
    def tiles(self) -> int:
        return -(-self.loop.static_extent // self.tile)

    @property
    def step(self) -> Var:
        return Var(f"_step{self.loop.name}", -(-self.tile // (self.threads * self.lanes)))


@dataclass(frozen=True, slots=True)
class Nest:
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


def sketch(nests: Sequence[Nest], blocks: int, threads: int) -> Launch:
    """A nest with more tiles than there are blocks takes several rounds."""
    block, thread = Var("_block", blocks), Var("_thread", threads)
    body: list[Loop | Allocate] = []
    for nest in nests:
        rounds = Var("_round", -(-nest.tiles // blocks))
        tile = rounds.index * blocks + block.index
        its = nest.tiles - 1 - tile, nest.threads - 1 - thread.index
        body.append(Loop(rounds, "serial", guarded(its, _tile(nest, tile, thread.index))))
    return Launch(tuple(body), (block,), (thread,))


@dataclass(frozen=True, slots=True)
class _Place:
    """Where in a nest a thread is."""

    values: Mapping[str, Index]  # of the axes' loops
    threads: Mapping[str, Index]  # its number along each
    inside: Mapping[str, Guard]


def _place(axes: Sequence[Axis], tiles: Sequence[Index], thread: Index, lane: Var) -> _Place:
    numbers = unravel(thread, [axis.threads for axis in axes])
    values, inside = {}, {}
    for axis, tile, number in zip(axes, tiles, numbers, strict=True):
        offset = (axis.step.index * axis.threads + number) * axis.lanes
        value = tile * axis.tile + offset
        inside[axis.loop.name] = (axis.tile - 1 - offset, axis.loop.extent - 1 - value)
        values[axis.loop.name] = value + (lane.index if axis.lanes > 1 else ZERO)
    return _Place(values, dict(zip(values, numbers, strict=True)), inside)


def _over(axes: Sequence[Axis], place: _Place, body: Body) -> Body:
    for axis in reversed(axes):
        body = (Loop(axis.step, "serial", guarded(place.inside[axis.loop.name], body)),)
    return body


def _tile(nest: Nest, tile: Index, thread: Index) -> Body:
    axes, lane = nest.axes, Var("_lane", max((axis.lanes for axis in nest.axes), default=1))
    tiles = unravel(tile, [axis.tiles for axis in axes])
    place = _place(axes, tiles, thread, lane)
    items = [_item(statement, nest, place, lane) for statement in nest.statements]
    reduced = [axis for axis in axes if axis.is_reduced]
    if reduced:
        return _reduction(items, [a for a in axes if not a.is_reduced], reduced, place, thread)
    turned = list(dict.fromkeys(_turned(nest)))
    if not turned:
        return _over(axes, place, (Loop(lane, "lanes", tuple(items)),))
    # AKG reads these along their own rows, into shared memory.
    order = sorted(range(len(axes)), key=lambda n: _step(nest, turned[0], axes[n]) == 1)
    across = _place([axes[n] for n in order], [tiles[n] for n in order], thread, lane)
    cells = {read: _cell(read.tensor, thread) for read in turned}
    binding = {name: index.substitute(across.values) for name, index in nest.binding.items()}
    loads = tuple(transfer(nest.statements[0], binding, [read], cells[read]) for read in turned)
    uses = (replace(i, accesses=tuple(cells.get(a, a) for a in i.accesses)) for i in items)
    body = (*_over(axes, across, loads), Barrier(), *_over(axes, place, tuple(uses)), Barrier())
    return (Allocate(tuple(cell.tensor for cell in cells.values()), "shared", body),)


def _cell(tensor: Tensor, index: Index) -> Access:
    copy = Tensor(f"a copy of {tensor.name}", (index.high + 1,), tensor.dtype)
    return Access(copy, "read", (index,))


def _step(nest: Nest, access: Access, axis: Axis) -> int:
    address = access.address.substitute(nest.binding)
    return address.at({axis.loop.name: 1}) - address.at({})


def _turned(nest: Nest) -> Iterator[Access]:
    """The reads whose rows lie across those of the result."""
    for read in (a for s in nest.statements for a in s.accesses[:-1] if len(nest.axes) > 1):
        is_across = any(_step(nest, read, a) == 1 and a.tile > 1 for a in nest.axes[:-1])
        if is_across and _step(nest, read, nest.axes[-1]) > 1:
            yield read


def _item(statement: Statement, nest: Nest, place: _Place, lane: Var) -> Item:
    binding = {name: index.substitute(place.values) for name, index in nest.binding.items()}
    item = instance(statement, binding)
    if lane.static_extent == 1:
        return item
    widths = (
        lane.static_extent if _step(nest, a, nest.axes[-1]) == 1 and a.tensor.dtype.size > 1 else 1
        for a in statement.accesses
    )
    return replace(item, widths=tuple(widths), lane=lane)


def _reduction(
    items: Sequence[Item],
    kept: Sequence[Axis],
    reduced: Sequence[Axis],
    place: _Place,
    thread: Index,
) -> Body:
    """Each thread sums its terms, the library combines the threads, and the first one stores."""
    sums: list[Item | Barrier] = []
    terms, stores, private = [], [], []
    group = sum((place.threads[a.loop.name] * 1024**n for n, a in enumerate(kept)), ZERO)
    for item in items:
        if not item.statement.combine:
            terms.append(item)
            continue
        own, shared = _cell(item.write.tensor, ZERO), _cell(item.write.tensor, group)
        shared = replace(shared, tensor=replace(shared.tensor, name=f"{own.tensor.name}, shared"))
        private.append((own.tensor, shared.tensor))
        terms.append(replace(item, accesses=(*item.sources, *updating(own, True))))
        if any(axis.threads > 1 for axis in reduced):
            merge = replace(transfer(item.statement, {}, [own], shared, True), update="group")
            sums += [transfer(item.statement, {}, [own], shared), Barrier(), merge]
        store = transfer(
            item.statement, item.binding, [own], replace(item.write, accumulator=False)
        )
        if any(axis.tiles > 1 for axis in reduced):
            store = replace(
                transfer(item.statement, item.binding, [own], item.write, True), update="atomic"
            )
        stores.append(store)
    first = tuple(place.threads[axis.loop.name] * -1 for axis in reduced)
    row = (*_over(reduced, place, tuple(terms)), *sums, *guarded(first, stores))
    body = (Barrier(), *_over(kept, place, row), Barrier(), Barrier())
    owns, shareds = zip(*private, strict=True) if private else ((), ())
    return (Allocate(owns, "private", (Allocate(shareds, "shared", body),)),)
