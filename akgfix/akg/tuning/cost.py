"""The work of AKG's kernel under a setting, without AKG."""

from __future__ import annotations

import math
from collections.abc import Sequence

from akgfix.akg.cuda.sketch import Axis, Nest, sketch
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.remarks import busy_blocks
from akgfix.akg.tuning.settings import Setting
from akgfix.akg.tuning.tiles import Tiled, applied, lanes_of
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.demand import Demand
from akgfix.mapping.cost.model import Work


def work_under(bands: Sequence[TunableBand], setting: Setting, demand: Demand) -> Work | None:
    """None without `dim`, or if one name serves several members."""
    if not setting.entries or setting.unmodelled:
        return None
    nests, blocks, lanes = [], 1, lanes_of(bands, setting.vector_bits)
    for band, members in zip(bands, applied(bands, setting), strict=True):
        names = [name for m in members for name in (m.block, m.thread) if name != "-"]
        if len(set(names)) < len(names):
            return None
        # Thread x moves fastest, and so comes last.
        pairs = zip(members, band.coincident, strict=True)
        ordered = sorted(pairs, key=lambda pair: -int(pair[0].thread[1:] or 9))
        axes = tuple(_axis(member, not parallel, setting, lanes) for member, parallel in ordered)
        nests.append(Nest(axes, band.statements, {loop.name: loop.index for loop in band.loops}))
        blocks = max(blocks, busy_blocks(members, setting))
    threads = math.prod(setting.block)
    return Work(demand, counts_of(sketch(nests, blocks, threads)), threads)


def _axis(member: Tiled, is_reduced: bool, setting: Setting, lanes: int) -> Axis:
    threads = setting.block[int(member.thread[1])] if member.thread != "-" else 1
    tile = member.tile if member.block != "-" else member.loop.static_extent
    return Axis(member.loop, tile, threads, lanes if member.vector == lanes > 1 else 1, is_reduced)
