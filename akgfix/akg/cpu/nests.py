"""The threads and vector loops of a CPU kernel's loop nests."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from akgfix.akg.dumps.files import read_text
from akgfix.akg.dumps.loops import DumpedStore, pass_file


@dataclass(frozen=True, slots=True)
class CpuNest:
    threads: int  # the tasks that it offers to MindSpore's pool
    lanes: int

    def __str__(self) -> str:
        lanes = f"{self.lanes} lanes" if self.lanes > 1 else "no vectors"
        return f"{lanes}, " + (f"{self.threads:,} tasks" if self.threads > 1 else "1 thread")


def nest_of(stores: Sequence[DumpedStore]) -> CpuNest:
    """That of the store which runs most often, and so of neither a tail nor a sum's start."""
    loops = max((s.loops for s in stores), key=lambda x: math.prod(n.extent for n in x), default=())
    tasks, lanes = (
        math.prod(loop.extent for loop in loops if loop.kind == kind)
        for kind in ("parallel", "vectorized")
    )
    return CpuNest(tasks, lanes)


def calls_matrix_transpose(folder: Path) -> bool | None:
    """None if the dump does not say."""
    path = pass_file(folder, "MatrixTranspose")
    return "MatrixTranspose(" in read_text(path) if path else None
