"""The usual dependences, between whole boxes of instances, in a form that names no extent.

isl builds such a relation far sooner than it parses one, and kernels that differ only in their
sizes can share the scheduler's answer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Literal

import islpy as isl

from akgfix.ir.sizes import all_known
from akgfix.poly.program import Statement

_IN, _OUT = isl.dim_type.in_, isl.dim_type.out
Extents = tuple[int, ...]  # of a statement's loops
Pick = int | Literal["first", "last"]


@dataclass(frozen=True, slots=True)
class WithWriter:
    """Each instance of a reference, with one instance of the statement that writes its cell."""

    # For each of the writer's loops: the position of the reference's loop that it equals, and that
    # is as long; or the iteration that it is at.
    picks: tuple[Pick, ...]
    from_writer: bool  # the writer is the source

    @property
    def ends_in_last(self) -> bool:
        """Then which trees are legal may depend on which of two loops is longer."""
        return "last" in self.picks and not self.from_writer

    def relation(self, source: Extents, sink: Extents) -> isl.Map:
        own, writer = (sink, source) if self.from_writer else (source, sink)
        point = (f"x{pick}" if type(pick) is int else f"y{n}" for n, pick in enumerate(self.picks))
        pairs = _boxed(_unbounded(len(own), tuple(point)), [(0, extent - 1) for extent in own])
        for n, pick in enumerate(self.picks):
            if type(pick) is not int:
                pairs = pairs.fix_val(_OUT, n, isl.Val(0 if pick == "first" else writer[n] - 1))
        return pairs.reverse() if self.from_writer else pairs


@dataclass(frozen=True, slots=True)
class NextStep:
    """Each step of a reduction, with the next: one loop goes on, and those inside start again."""

    reduced: tuple[int, ...]  # the positions of its loops
    ends_in_last = False

    def relation(self, source: Extents, sink: Extents) -> isl.Map:
        pieces = []
        for depth, loop in enumerate(self.reduced):
            point = [f"x{n}" for n in range(len(source))]
            ranges = [(0, extent - 1) for extent in source]
            point[loop], ranges[loop] = f"x{loop} + 1", (0, source[loop] - 2)
            for inner in self.reduced[depth + 1 :]:
                point[inner], ranges[inner] = "0", (source[inner] - 1, source[inner] - 1)
            pieces.append(_boxed(_unbounded(len(source), tuple(point)), ranges))
        return reduce(isl.Map.union, pieces)


Pairing = WithWriter | NextStep


def extents_of(statement: Statement) -> Extents:
    return all_known(statement.extents.values())


@lru_cache(maxsize=512)
def relation_of(pairing: Pairing, source: Extents, sink: Extents) -> isl.Map:
    return pairing.relation(source, sink)


@lru_cache(maxsize=256)
def _unbounded(loops: int, point: tuple[str, ...]) -> isl.Map:
    return isl.Map(f"{{ [{', '.join(f'x{n}' for n in range(loops))}] -> [{', '.join(point)}] }}")


def _boxed(pairs: isl.Map, ranges: Sequence[tuple[int, int]]) -> isl.Map:
    for n, (least, most) in enumerate(ranges):
        if least == most:
            pairs = pairs.fix_val(_IN, n, isl.Val(least))
        else:
            pairs = pairs.lower_bound_val(_IN, n, isl.Val(least))
            pairs = pairs.upper_bound_val(_IN, n, isl.Val(most))
    return pairs
