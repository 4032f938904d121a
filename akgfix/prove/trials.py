"""Sizes at which to look for a fault that could not be ruled out for all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from akgfix.ir.index import Stretch
from akgfix.ir.resized import at_sizes
from akgfix.mapping.schedule import MappedSchedule

_SIZES = (1, 2, 5, 6, 12, 33, 64, 66)
_MOST_TRIALS = 20

Sizes = dict[str, int]


def trials(
    mapped: MappedSchedule, hints: Sequence[Mapping[str, int]]
) -> Iterator[tuple[Sizes, MappedSchedule]]:
    """Each hint has sizes for some symbols. Without a hint there is nothing to look for."""
    names = mapped.program.symbols
    guesses = [hint for hint in hints if hint][:3] + [{}] * bool(hints)
    found = (tuple(hint.get(name, size) for name in names) for size in _SIZES for hint in guesses)
    for values in islice(dict.fromkeys(found), _MOST_TRIALS):
        sizes = dict(zip(names, values, strict=True))
        static = at_sizes(mapped, sizes.get)
        if _broadcasts(static):
            yield sizes, replace(static, program=replace(static.program, symbols=()))


def _broadcasts(static: MappedSchedule) -> bool:
    """Each operand is as long as its result, or is 1."""
    indices = (i for s in static.program.statements for a in s.accesses for i in a.point)
    return not any(isinstance(atom, Stretch) for index in indices for atom in index.atoms())
