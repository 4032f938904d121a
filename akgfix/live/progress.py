"""How far the kernels are built, on standard error."""

from __future__ import annotations

import sys
import time
from contextlib import suppress

from akgfix.render.messages import say

_IN_A_FILE, _ON_A_TERMINAL = 15.0, 0.2  # seconds between two reports


class BuildProgress:
    """One line that is drawn anew, or in a file a line now and then. It is gone between batches."""

    def __init__(self) -> None:
        self._is_terminal, self._is_drawn, self._next = sys.stderr.isatty(), False, 0.0

    def show(self, built: int, pending: int) -> None:
        if not pending:
            self.clear()
        elif time.monotonic() >= self._next:
            text = f"akgfix: building kernels: {built} of {built + pending} done"
            self._next = time.monotonic() + (_ON_A_TERMINAL if self._is_terminal else _IN_A_FILE)
            if self._is_terminal:
                self._draw(text)
            else:
                say(text)

    def clear(self) -> None:
        if self._is_drawn:
            self._draw("")

    def _draw(self, text: str) -> None:
        self._is_drawn = bool(text)
        with suppress(OSError):
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
