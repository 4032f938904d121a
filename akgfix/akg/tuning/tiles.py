"""How a setting tiles a band, as AKG applies it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.settings import Entry, Setting
from akgfix.ir.index import Var
from akgfix.ir.sizes import always_equal
from akgfix.poly.program import Access


@dataclass(frozen=True, slots=True)
class Tiled:
    """One member under a setting."""

    loop: Var
    tile: int
    vector: int
    block: str  # such as b0, or - for none
    thread: str

    @property
    def tiles(self) -> int:
        return -(-self.loop.static_extent // self.tile)

    @property
    def groups(self) -> int:
        return -(-self.tile // self.vector)


def lanes_of(bands: Sequence[TunableBand], bits: int) -> int:
    sizes = (a.tensor.dtype.size for band in bands for s in band.statements for a in s.accesses)
    return bits // 8 // max(sizes)


def entries_for(setting: Setting, number: int) -> list[Entry]:
    """In written order: `axis` does not reorder them. Later bands reuse band 0's."""
    number = number if any(entry.band >= number for entry in setting.entries) else 0
    return [entry for entry in setting.entries if entry.band == number]


def tiled(band: TunableBand, setting: Setting, number: int, vectors: bool) -> list[Tiled]:
    entries, members = entries_for(setting, number), []
    for position, loop in enumerate(band.loops):
        untiled = Entry(number, position, loop.static_extent, 1)
        sizes = entries[position] if position < len(entries) else untiled
        if setting.named:
            naming = next((entry for entry in entries if entry.axis == position), untiled)
            names = [naming.block, naming.thread]
        else:  # x serves the innermost coincident member, and y the next
            axis = sum(band.coincident[position + 1 :])
            pairs = (("b", setting.grid), ("t", setting.block))
            names = [
                f"{k}{axis}" if band.coincident[position] and axis < len(n) else "-"
                for k, n in pairs
            ]
        tile = min(sizes.tile, loop.static_extent)
        members.append(Tiled(loop, tile, min(sizes.vector, tile) if vectors else 1, *names))
    return members


def is_vector(access: Access, last: Tiled, lanes: int, rank: int) -> bool:
    """AKG moves it as a vector: along the last member, in rows that the lanes divide."""
    along = always_equal(access.address.step(last.loop.name), 1) and access.tensor.dtype.size > 1
    flat = rank == 1 or access.address.loops == {last.loop.name}
    return along and last.vector == lanes > 1 and (flat or last.loop.static_extent % lanes == 0)


def applied(bands: Sequence[TunableBand], setting: Setting) -> list[list[Tiled]]:
    """Each band's members. If one eligible band has the wrong vector tiles, none keeps any."""
    lanes = lanes_of(bands, setting.vector_bits)
    restarts = any(
        band.eligible and math.prod(m.vector for m in tiled(band, setting, number, True)) != lanes
        for number, band in enumerate(bands)
    )
    return [tiled(b, setting, n, b.eligible and not restarts) for n, b in enumerate(bands)]


def busy_grid(members: Sequence[Tiled], setting: Setting) -> list[int]:
    """The blocks that get a tile, along each dimension."""
    return [
        min(count, math.prod(m.tiles for m in members if m.block == f"b{n}"))
        for n, count in enumerate(setting.grid)
    ]
