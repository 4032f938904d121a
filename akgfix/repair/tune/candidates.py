"""Tuning settings that are worth trying."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from akgfix.akg.tuning.repository import Attrs, Key


@dataclass(frozen=True, slots=True)
class Candidate:
    attrs: Attrs
    lanes: int
    score: float  # in seconds: estimated for cuda, and timed for a CPU
    detail: str
    seconds: float | None = None  # of AKG's whole kernel with it, on a GPU


@dataclass(frozen=True, eq=False)
class Group:
    """The filters that share one repository entry."""

    key: Key
    filters: tuple[int, ...]
    candidates: tuple[Candidate, ...]  # the legal ones, best first
    pruned: Counter[str]
    why_none: str = ""
