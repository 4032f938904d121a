"""What a body touches in global memory, by which it is sorted into a wave."""

from __future__ import annotations

from collections.abc import Mapping

from akgfix.mapping.schedule import Body, global_tensors, items
from akgfix.plan.waves import Footprint, footprint


def footprint_of(body: Body, filters: Mapping[str, int]) -> Footprint:
    tensors = global_tensors(body)
    touches = ((item.statement, access) for item in items(body) for access in item.accesses)
    return footprint((touch for touch in touches if touch[1].tensor.name in tensors), filters)
