"""A mapped schedule that was read from source code, where each line is a statement of its own.

Its tensors are flat, as the code sees them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from akgfix.ir.expr import Call, Const, Expr
from akgfix.ir.index import Index
from akgfix.mapping.schedule import MappedSchedule
from akgfix.poly.program import Statement

THREAD_ROW = "thread_row"  # if it is the first of the threads, it counts whole runs of thread_x
Way = Literal[
    "",
    "compensated",  # it adds by Kahan's method
    "error",  # it takes away the rounding error that such a sum carries along
    "flag",  # it stores only where its term is not zero
]


@dataclass(frozen=True, eq=False)
class Line(Statement):
    number: int = 0
    value: Expr | None = None  # that it stores, or for an update its term. Its loads are flat
    way: Way = ""
    counters: Mapping[str, Index] | None = None  # of a CPU's loops around it, by their names

    @property
    def raises_to(self) -> float | None:
        """What it stores, if it sets a flag."""
        match self.value:
            case Call("select", (_, Const(value), _)) if self.way == "flag":
                return value
        return None


@dataclass(frozen=True, eq=False)
class MappedSource(MappedSchedule):
    # Tensors that lie in one array of bytes, each from its start, to that array's name.
    overlays: Mapping[str, str] = field(default_factory=dict)
    opaque: frozenset[str] = frozenset()  # tensors that code which is left out may touch
