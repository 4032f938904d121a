"""Advice for a user who keeps AKG on a CPU."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from akgfix.akg.dumps.cache import has_cpu_binary
from akgfix.akg.dumps.files import Dump

WAITS = (
    "Between fused kernels, idle threads spin and slow other operators: "
    "set OMP_WAIT_POLICY=passive, or use akgfix exec."
)


def has_chosen_waits(environment: Mapping[str, str]) -> bool:
    return "OMP_WAIT_POLICY" in environment or "GOMP_SPINCOUNT" in environment


def advice_on_waits(entries: Sequence[Dump]) -> list[str]:
    """Only for a network's cache."""
    is_due = (
        len(entries) > 1 and any(map(has_cpu_binary, entries)) and not has_chosen_waits(os.environ)
    )
    return [WAITS] if is_due else []
