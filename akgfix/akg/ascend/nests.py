"""The cores, tiles and instructions of an Ascend kernel's loop nests."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from akgfix.akg.dumps.files import read_text
from akgfix.akg.dumps.loops import DumpedStore
from akgfix.support.units import counted

# The last dump that still has loops: for a 910B, and for the older chips.
EMITTING_PASSES = ("NpuInferenceAdapter", "SplitTail")
LAST_PASSES = ("NpuInferenceAdapter", "DecorateDeviceScope")
_CORES = re.compile(r"blockIdx\.x\)\] thread_extent = (\d{1,9})")


@dataclass(frozen=True, slots=True)
class AscendNest:
    cores: int  # that share its work
    ub_tile: tuple[int, ...]  # along each tiled axis
    instructions: tuple[str, ...]  # by AKG's names, without the copies
    scalar_elements: int  # that a core handles one at a time

    @property
    def unit(self) -> str:
        kinds = {_unit(name) for name in self.instructions}
        return " and ".join(k for k in ("cube", "vector", "scalar") if k in kinds) or "copy"

    def __str__(self) -> str:
        tile = f", UB tile {' x '.join(map(str, self.ub_tile))}" if self.ub_tile else ""
        return f"{self.unit}, {counted(self.cores, 'core')}{tile}"


def _unit(instruction: str) -> str:
    return (
        "scalar"
        if instruction.startswith("scalar")
        else "cube"
        if instruction == "mad"
        else "vector"
    )


def cores_in(path: Path) -> int:
    found = _CORES.search(read_text(path))
    return int(found[1]) if found else 1


def nest_of(stores: Sequence[DumpedStore], cores: int, tile: tuple[int, ...]) -> AscendNest:
    computing = [s for s in stores if s.instruction and not s.instruction.startswith("dma")]
    return AscendNest(
        cores if any("blockIdx.x" in store.text for store in stores) else 1,
        tile,
        tuple(dict.fromkeys(store.instruction for store in computing)),
        sum(
            math.prod(loop.extent for loop in store.loops)
            for store in computing
            if _unit(store.instruction) == "scalar"
        ),
    )
