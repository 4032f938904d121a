"""Advice for a user who keeps AKG on a CPU."""

from __future__ import annotations

import os
from collections.abc import Sequence

from akgfix.akg.dumps.cache import has_cpu_binary
from akgfix.akg.dumps.files import Dump
from akgfix.render.messages import say

WAITS = (
    "between fused kernels, threads spin and slow the other operators: "
    "try OMP_WAIT_POLICY=passive, or run the script under akgfix exec"
)


def has_chosen_waits() -> bool:
    return "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ


def tell_of_waits(entries: Sequence[Dump]) -> None:
    """Only of a network's cache."""
    if len(entries) > 1 and any(map(has_cpu_binary, entries)) and not has_chosen_waits():
        say(f"akgfix: {WAITS}")
