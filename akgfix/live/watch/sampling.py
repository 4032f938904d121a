"""After the first calls, pick those to check, within a share of the run's time."""

from __future__ import annotations

from collections.abc import Sequence

from akgfix.live.watch.checks import Watched

SHARE = 0.03


class Sampler:
    """Each kernel gets about as much time as any other, so a small one is checked more often."""

    def __init__(self) -> None:
        self._credit = 0.0  # nanoseconds

    def pick(self, kernels: Sequence[Watched], seconds: float) -> None:
        """The network has run for so many more seconds."""
        self._credit += SHARE * seconds * 1e9
        ready = [
            one
            for one in kernels
            if one.checked and not one.is_wrong and not one.counts.wanted
            if one.counts.calls > one.last_checked
        ]
        for one in sorted(ready, key=lambda one: one.counts.checking):
            if (cost := one.counts.checking / one.checked) > self._credit:
                break
            self._credit -= cost
            one.counts.wanted = 1
