"""Sizes at which to look for a fault that could not be ruled out for all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from akgfix.ir.index import Stretch
from akgfix.ir.resized import at_sizes
from akgfix.mapping.schedule import MappedSchedule

_SIZES = (1, 2, 5, 6, 12, 33, 64, 66)
_MOST_TRIALS = 20
# Some faults need one symbol to be a multiple of the lanes and another not, or a large size.
_MIXED, _MIXES = (3, 4, 6, 8, 13, 16, 4097, 4098, 4104), 16

Sizes = dict[str, int]


def trials(
    mapped: MappedSchedule, hints: Sequence[Mapping[str, int]]
) -> Iterator[tuple[Sizes, MappedSchedule]]:
    """Each hint has sizes for some symbols. Without a hint there is nothing to look for."""
    names = mapped.program.symbols
    guesses = [hint for hint in hints if hint][:3]
    if hints:
        guesses.append({})
    found = (tuple(hint.get(name, size) for name in names) for size in _SIZES for hint in guesses)
    rng = Random(0)
    mixed = (tuple(rng.choices(_MIXED, k=len(names))) for _ in range(_MIXES if hints else 0))
    for values in dict.fromkeys([*islice(dict.fromkeys(found), _MOST_TRIALS), *mixed]):
        sizes = dict(zip(names, values, strict=True))
        static = at_sizes(mapped, sizes.get)
        if _broadcasts(static):
            yield sizes, replace(static, program=replace(static.program, symbols=()))


def _broadcasts(static: MappedSchedule) -> bool:
    """Each operand is as long as its result, or is 1."""
    indices = (i for s in static.program.statements for a in s.accesses for i in a.point)
    return not any(isinstance(atom, Stretch) for index in indices for atom in index.atoms())
