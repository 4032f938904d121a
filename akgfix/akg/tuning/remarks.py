"""What AKG ignores or changes in a setting, and what makes one slow."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.settings import Setting, warning
from akgfix.akg.tuning.tiles import busy_grid, entries_for, lanes_of, tiled
from akgfix.ir.findings import Finding


def remarks(bands: Sequence[TunableBand], setting: Setting) -> Iterator[Finding]:
    lanes = lanes_of(bands, setting.vector_bits)
    if any(entry.band >= len(bands) for entry in setting.entries):
        yield warning("ignored", f"dim names a band past the last one, {len(bands) - 1}")
    for number, band in enumerate(bands):
        entries, rank = entries_for(setting, number), len(band.loops)
        members = tiled(band, setting, number, vectors=True)
        if entries and entries[0].band != number:
            yield warning(
                "changed", f"dim does not name band {number}, which reuses band 0's entries"
            )
        if len(entries) > rank:
            yield warning(
                "ignored",
                f"band {number} has {rank} merged axes, and dim has {len(entries)} entries",
            )
        if len(entries) < rank:
            yield warning(
                "changed", f"axis {len(entries)} of band {number} has no entry, and stays untiled"
            )
        product = math.prod(member.vector for member in members)
        if band.eligible and lanes > 1 and product != lanes:
            message = f"band {number}'s vector tiles multiply to {product}, not {lanes}"
            yield warning("slow", f"{message}, so AKG restarts, and the kernel gets no vectors")
        elif band.eligible and lanes > 1 and members[-1].vector != lanes:
            yield warning(
                "slow",
                f"band {number} has its vector tile on an outer axis: strided, scalar access",
            )
        elif product > 1 and not (band.eligible and lanes > 1):
            yield warning(
                "ignored", f"AKG does not vectorize band {number}, so its vector tile has no effect"
            )
        working = math.prod(busy_grid(members, setting))
        if 2 * working <= math.prod(setting.grid) and working < math.prod(m.tiles for m in members):
            message = (
                f"only {working:,} of {math.prod(setting.grid):,} blocks get work in band {number}"
            )
            yield warning(
                "slow", message, "with four-field dim, the first bind serves the innermost axis"
            )
