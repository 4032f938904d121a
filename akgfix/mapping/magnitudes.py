"""A bound on the integers that a mapped schedule computes with."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.ir.expr import Coordinate, walk
from akgfix.ir.index import Index, constant
from akgfix.mapping.schedule import Body, If, Item, Last, Loop, MappedSchedule, Node, Unravel, nodes


def largest_index(mapped: MappedSchedule) -> int:
    """Of any subscript, condition or loop, and of the partial sums in those."""
    found = (index for launch in mapped.launches for index in indices_in(launch.body))
    return max((index.magnitude for index in found), default=0)


def indices_in(body: Body) -> Iterator[Index]:
    return (index for node in nodes(body) for index in _indices(node))


def _indices(node: Node) -> Iterator[Index]:
    if isinstance(node, Item):
        yield from (node.placed(i) for a in node.accesses for i in (a.address, *a.guard))
        store = None if node.transfer else node.statement.store
        values = walk(store.roots) if store else ()
        yield from (node.placed(value.index) for value in values if isinstance(value, Coordinate))
        if store and store.drops_nan:
            yield constant(node.statement.box_size)
    elif isinstance(node, If):
        yield from (condition for case in node.cases for condition in case)
    elif isinstance(node, Unravel):
        yield node.number
    elif isinstance(node, Loop):
        yield constant(node.var.extent)
    elif isinstance(node, Last):
        yield constant(node.end)
