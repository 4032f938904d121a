"""A mapped schedule that was read from source code, where each line is a statement of its own.

Its tensors are flat, as the code sees them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from akgfix.ir.index import Index
from akgfix.mapping.schedule import MappedSchedule
from akgfix.poly.program import Statement


@dataclass(frozen=True, eq=False)
class Line(Statement):
    number: int = 0
    form: str = ""  # its arithmetic, without the addresses; empty for a copy
    constant: float | None = None  # the value, if that is all that it stores
    positions: tuple[Index, ...] = ()  # indices that it uses as values


@dataclass(frozen=True, eq=False)
class MappedSource(MappedSchedule):
    # Tensors that lie in one array of bytes, each from its start, to that array's name.
    overlays: Mapping[str, str] = field(default_factory=dict)
    opaque: frozenset[str] = frozenset()  # tensors that code which is left out may touch
