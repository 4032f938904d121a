"""What the passes have marked: each mark must leave the work of the mapped schedule as it is.

The other obligations read the schedule without its marks, and a printer obeys them blindly.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from akgfix.ir.expr import Load, indices, walk
from akgfix.ir.index import ZERO
from akgfix.ir.sizes import always_equal
from akgfix.mapping.magnitudes import largest_index
from akgfix.mapping.schedule import (
    Barrier,
    Body,
    Concurrent,
    If,
    Item,
    Loop,
    MappedSchedule,
    children,
    each_of,
    items,
    nodes,
    variables,
)
from akgfix.prove.verdict import Cause, UnknownError


def require_sound_marks(mapped: MappedSchedule) -> None:
    if mapped.index_bits < 64 and largest_index(mapped) >= 1 << mapped.index_bits - 2:
        raise UnknownError(Cause.UNMODELLED, f"an index may not fit {mapped.index_bits} bits")
    if fault := next((f for launch in mapped.launches for f in _faults(launch.body)), None):
        raise UnknownError(Cause.UNMODELLED, fault)


def _faults(body: Body) -> Iterator[str]:
    for is_straight, run in groupby(body, lambda node: isinstance(node, Item)):
        if is_straight:
            yield from _of_stores(list(items(tuple(run))))
            continue
        for node in run:
            if isinstance(node, Loop):
                yield from _of_loop(node)
            bodies: Sequence[Body] = [children(node)]
            if isinstance(node, If | Concurrent):
                bodies = (node.body, node.otherwise) if isinstance(node, If) else node.branches
            yield from (fault for inner in bodies for fault in _faults(inner))


def _of_stores(run: Sequence[Item]) -> Iterator[str]:
    latest: dict[str, Item] = {}
    unmade: set[str] = set()
    for item in run:
        for position, read in enumerate(item.accesses[:-1]):
            who, name = item.statement.name, read.tensor.name
            if position not in item.forwarded:
                if name in unmade:
                    yield f"{who} loads {name} while a store to it waits"
                continue
            source = latest.get(name)
            if not source or source.write.may or source.update != "plain":
                yield f"{who} takes a value of {name} that is not sure to be stored"
            elif read.guard or read.data or each_of(read):
                yield f"{who} takes a value of {name} that it is not sure to read"
            elif source.placed(source.write.address) != item.placed(read.address):
                yield f"{who} takes the value of another element of {name}"
        latest[item.write.tensor.name] = item
        unmade = unmade | {item.write.tensor.name} if item.waits else set()
    if unmade:
        yield f"the store of {run[-1].statement.name} waits for nothing"


def _of_loop(loop: Loop) -> Iterator[str]:
    name = loop.var.name.lstrip("_")
    if loop.register and (
        loop.var.extent % loop.register or any(i.folds for i in items(loop.body))
    ):
        yield f"registers of {loop.register} cannot hold the lanes of {name}"
    if loop.exits and not _is_idle_after_failing(loop):
        yield f"the loop {name} may end while it has work left"
    if loop.shuffles and not _copies_a_square(loop):
        yield f"the loop {name} is done by shuffles, and is no transposition"


def _is_idle_after_failing(loop: Loop) -> bool:
    """The test of its first item can be made anywhere in it, and decides on every store."""
    if any(isinstance(node, Barrier) for node in nodes(loop.body)):
        return False
    first = next(items(loop.body))
    test = first.statement.store and first.statement.store.when
    parts, inner = list(walk([test] if test else [])), {var.name for var in variables((loop,))}
    for item in items(loop.body):
        store = item.statement.store
        if not (test and store and store.when is test and item.accesses == item.statement.accesses):
            return False
        for index in (index for part in parts for index in indices(part)):
            if item.placed(index) != first.placed(index) or item.placed(index).loops & inner:
                return False
    loads = (part for part in parts if isinstance(part, Load))
    subscripts = (pair for x in loads for pair in zip(x.point, x.tensor.shape, strict=True))
    return all(first.placed(index).lies_in(extent) for index, extent in subscripts)


def _copies_a_square(loop: Loop) -> bool:
    """Each step reads one vector, and the steps of each lane are written as one.

    The obligation of alignment sees the reads' width, but not that of these writes.
    """
    match loop.body:
        case (Loop(var=lane, body=(Item(transfer=True, accesses=(source, target)) as copy,)),):
            side, start = loop.var.extent, copy.placed(target.address) - loop.var.index
            is_copy = source.tensor != target.tensor and source.tensor.dtype == target.tensor.dtype
            is_square = always_equal((lane.extent, copy.widths[0]), (side, side))
            if loop.kind != "parallel" or not is_copy or not is_square or each_of(source):
                return False
            return loop.var.name not in start.loops and start % side == ZERO
    return False
