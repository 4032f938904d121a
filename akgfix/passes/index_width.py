"""Index width: a GPU computes addresses far faster in 32 bits."""

from __future__ import annotations

from dataclasses import replace

from akgfix.mapping.magnitudes import largest_index
from akgfix.mapping.schedule import MappedSchedule

_MOST_IN_INT32 = 1 << 30  # leaves room for the sum of two


def narrow_indices(mapped: MappedSchedule) -> MappedSchedule:
    fits = not mapped.program.symbols and largest_index(mapped) < _MOST_IN_INT32
    return replace(mapped, index_bits=32) if fits else mapped
