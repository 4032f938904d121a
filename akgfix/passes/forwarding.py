"""Store forwarding, among items with no other node between them.

    t[i] = f(x[i])         v = f(x[i]);  w = g(v)
    y[i] = g(t[i])    →    t[i] = v;  y[i] = w

Stores wait until a load needs them, so that no load has to wait for a store.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from akgfix.ir.index import Index
from akgfix.mapping.edits import in_each_launch, with_bodies
from akgfix.mapping.schedule import Body, Item, MappedSchedule, each_of, items


def forward_stores(mapped: MappedSchedule) -> MappedSchedule:
    return in_each_launch(mapped, _in_body)


def _in_body(body: Body) -> Body:
    found = Body()
    for is_straight, run in groupby(body, lambda node: isinstance(node, Item)):
        if is_straight:
            found += _in_run(items(tuple(run)))
        else:
            found += tuple(with_bodies(node, _in_body) for node in run)
    return found


def _in_run(run: Iterable[Item]) -> Body:
    found: list[Item] = []
    latest: dict[str, Index | None] = {}  # where each tensor was stored to, if that is sure
    waiting: set[str] = set()
    for item in run:
        forwarded, loaded = set(), set()
        for position, read in enumerate(item.accesses[:-1]):
            is_plain = not (read.guard or read.may or each_of(read)) and item.update == "plain"
            if is_plain and latest.get(read.tensor.name) == item.placed(read.address):
                forwarded.add(position)
            else:
                loaded.add(read.tensor.name)
        if found and waiting.isdisjoint(loaded):
            found[-1] = replace(found[-1], waits=True)
        else:
            waiting.clear()
        found.append(replace(item, forwarded=frozenset(forwarded)) if forwarded else item)
        write = item.write
        is_sure = not write.may and item.update == "plain"
        latest[write.tensor.name] = item.placed(write.address) if is_sure else None
        waiting.add(write.tensor.name)
    return tuple(found)
