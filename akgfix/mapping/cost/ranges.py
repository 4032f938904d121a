"""Our own launch, in the form that the counts take: a branch for each range, and no Unravel."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from akgfix.ir.index import Guard, Index, tighten, unravel
from akgfix.ir.sizes import known
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    If,
    Item,
    Last,
    Launch,
    Loop,
    Unravel,
    guarded,
)


def by_ranges(launch: Launch) -> Launch:
    """Every block of a group counts as its last, as none is done before that one."""
    block, body = launch.blocks[0].index, Body()
    for node in reversed([node for node in launch.body if isinstance(node, If)]):
        own = _flat(node.body, {})
        for last in (last for last in launch.body if isinstance(last, Last)):
            if all(
                index.at({launch.blocks[0].name: known(last.first)}) >= 0 for index in node.cases[0]
            ):
                group = {last.group.name: (block - last.first) // last.size}
                own += (Barrier(), *_flat(last.body, group))
        body = (If(node.cases, own, body),)
    return replace(launch, body=body)


def _flat(body: Body, values: Mapping[str, Index]) -> Body:
    def moved(guard: Guard) -> Guard:
        return tighten(index.substitute(values) for index in guard)

    found = Body()
    for node in body:
        if isinstance(node, Item):
            found += (replace(node, then=(*node.then, values)),)
        elif isinstance(node, Unravel):
            number, shape = node.number.substitute(values), [var.extent for var in node.point]
            point = dict(zip((var.name for var in node.point), unravel(number, shape), strict=True))
            found += guarded(
                (math.prod(shape) - 1 - number,), _flat(node.body, {**values, **point})
            )
        elif isinstance(node, If):
            inside, otherwise = _flat(node.body, values), _flat(node.otherwise, values)
            found += (If(tuple(map(moved, node.cases)), inside, otherwise),)
        elif isinstance(node, Loop | Allocate):
            found += (replace(node, body=_flat(node.body, values)),)
        else:
            found += (node,)
    return found
