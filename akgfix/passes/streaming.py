"""Streaming stores: write a large result past a CPU's caches, which saves reading it first."""

from __future__ import annotations

from dataclasses import replace

from akgfix.ir.index import ZERO, Var
from akgfix.mapping.edits import in_each_launch, with_items
from akgfix.mapping.schedule import Item, MappedSchedule, items


def stream_stores(mapped: MappedSchedule, results: frozenset[str]) -> MappedSchedule:
    """Those of the results that are never loaded, where the vectors are aligned in them."""
    if not results:
        return mapped
    loaded = {
        read.tensor.name
        for launch in mapped.launches
        for item in items(launch.body)
        for position, read in enumerate(item.accesses[:-1])
        if position not in item.forwarded
    }

    def change(item: Item) -> Item:
        is_wanted = item.write.tensor.name in results - loaded
        return replace(item, streams=True) if is_wanted and _is_aligned(item) else item

    return in_each_launch(mapped, lambda body: with_items(body, change))


def _is_aligned(item: Item) -> bool:
    lane, width = item.lane, item.widths[-1]
    if not lane or width == 1:
        return False
    starts = {lane.name: Var("_piece", lane.extent // width).index * width}
    return item.placed(item.write.address).substitute(starts) % width == ZERO
