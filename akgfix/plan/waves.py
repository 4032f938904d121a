"""Sort stages into waves. Those of one wave are independent, and follow all earlier waves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from akgfix.poly.program import Access, Statement

Stage = TypeVar("Stage")
_Key = tuple[int, str]  # a filter, and a tensor. Filters are independent, whatever they touch


@dataclass(frozen=True, slots=True)
class Footprint:
    uses: frozenset[_Key]
    writes: frozenset[_Key]

    def conflicts_with(self, other: Footprint) -> bool:
        return bool(self.uses & other.writes or self.writes & other.uses)


def footprint(touches: Iterable[tuple[Statement, Access]], filters: Mapping[str, int]) -> Footprint:
    keys = [((filters[s.name], access.tensor.name), access.is_write) for s, access in touches]
    return Footprint(frozenset(k for k, _ in keys), frozenset(k for k, writes in keys if writes))


def waves(stages: Iterable[Stage], footprint_of: Callable[[Stage], Footprint]) -> list[list[Stage]]:
    """`stages` are in an order in which they can run. Each joins the first wave that it can."""
    found: list[list[Stage]] = []
    last_use: dict[_Key, int] = {}
    last_write: dict[_Key, int] = {}
    for stage in stages:
        own = footprint_of(stage)
        earlier = [last_write.get(key, -1) for key in own.uses]
        earlier += [last_use.get(key, -1) for key in own.writes]
        wave = max(earlier, default=-1) + 1
        if wave == len(found):
            found.append([])
        found[wave].append(stage)
        last_write |= dict.fromkeys(own.writes, wave)
        last_use |= {key: max(wave, last_use.get(key, 0)) for key in own.uses}
    return found
