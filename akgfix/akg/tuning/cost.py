"""The work of AKG's kernel under a setting, without AKG."""

from __future__ import annotations

import math
from collections.abc import Sequence

from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.launch import Workers, launch_under
from akgfix.akg.tuning.settings import Setting
from akgfix.akg.tuning.tiles import applied, busy_grid, lanes_of
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.demand import Demand
from akgfix.mapping.cost.model import Work


def work_under(bands: Sequence[TunableBand], setting: Setting, demand: Demand) -> Work | None:
    """None without `dim`, or if one name serves several members."""
    if not setting.entries or setting.unmodelled:
        return None
    tilings = applied(bands, setting)
    for members in tilings:
        names = [name for m in members for name in (m.block, m.thread) if name != "-"]
        if len(set(names)) < len(names):
            return None
    # Blocks that no band has a tile for end at once.
    grids = [busy_grid(members, setting) for members in tilings]
    launch = launch_under(
        list(zip(bands, tilings, strict=True)),
        Workers.in_a_row("_block", [max(counts) for counts in zip(*grids, strict=True)]),
        Workers.in_a_row("_thread", setting.block),
        lanes_of(bands, setting.vector_bits),
        with_scratch=True,
    )
    return Work(demand, counts_of(launch), math.prod(setting.block))
