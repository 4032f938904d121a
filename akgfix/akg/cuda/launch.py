"""A CUDA kernel's launch, as its meta JSON gives it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from akgfix.akg.dumps.files import Dump, meta_file
from akgfix.formats.text import parse_json
from akgfix.support.errors import InvalidError, located
from akgfix.support.files import read_bytes

BLOCK_LIMITS, GRID_LIMITS = (1024, 1024, 64), (2**31 - 1, 65535, 65535)  # along x, y and z


@dataclass(frozen=True, slots=True)
class Dimensions:
    """The sizes of a launch, along x, y and z."""

    grid: tuple[int, ...]
    block: tuple[int, ...]

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def size(self) -> int:
        return self.blocks * self.threads


def launch_of(dump: Dump) -> Dimensions | None:
    path = meta_file(dump, ".json")
    if not path:
        return None
    with located(str(path)):
        meta = parse_json(read_bytes(path))
        keys = [[f"{kind}Idx.{axis}" for axis in "xyz"] for kind in ("block", "thread")]
        if not isinstance(meta, dict) or any(
            type(meta.get(k)) is not int for k in keys[0] + keys[1]
        ):
            raise InvalidError("it gives no CUDA launch (blockIdx.x to threadIdx.z)")
    return Dimensions(*(tuple(meta[key] for key in axes) for axes in keys))


def workspace_of(dump: Dump) -> tuple[int, ...]:
    """The bytes of each buffer that the kernel wants beside its inputs and outputs."""
    path = meta_file(dump, ".json")
    if not path:
        return ()
    with located(str(path)):
        workspace = parse_json(read_bytes(path)).get("workspace", {"size": []})
        sizes = workspace.get("size") if isinstance(workspace, dict) else None
        if not isinstance(sizes, list) or any(type(n) is not int or n < 0 for n in sizes):
            raise InvalidError("its workspace gives no list of sizes")
    return tuple(sizes)
