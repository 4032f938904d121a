"""The command `exec`: its log, and what it says on standard error."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from akgfix.live.command import Executed, run_command
from akgfix.render.messages import say
from akgfix.support.errors import UnsupportedError
from akgfix.support.files import require_apart, write_atomically
from akgfix.support.units import counted

_MOST_NAMED = 3
_IN_A_FILE, _ON_A_TERMINAL = 15.0, 0.2  # seconds between two reports


def execute(command: Sequence[str], log: str | None) -> int:
    if log:
        require_apart(log, *command)
        write_atomically(log, "")  # so that a bad name shows before the training, not after it
    progress = BuildProgress()
    result = run_command(command, progress.show)
    progress.clear()
    if log:
        write_atomically(log, "".join(json.dumps(asdict(entry)) + "\n" for entry in result.used))
    if result.refusal:
        raise UnsupportedError(result.refusal)
    for line in closing_lines(result):
        say(f"akgfix: {line}")
    return result.status


class BuildProgress:
    """One line that is drawn anew, or in a file a line now and then. It is gone between batches."""

    def __init__(self) -> None:
        self._is_terminal, self._is_drawn, self._next = sys.stderr.isatty(), False, 0.0

    def show(self, built: int, pending: int) -> None:
        if not pending:
            self.clear()
        elif time.monotonic() >= self._next:
            text = f"akgfix: compiling and checking kernels: {built} of {built + pending} done"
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


def closing_lines(result: Executed) -> list[str]:
    if not result.used:
        return [
            "the command never reached the compiler, so nothing was fused. "
            "MindSpore fuses only graphs: those of GRAPH_MODE, or of @jit"
        ]
    by_akg, cached = [e for e in result.used if e.by == "akg"], len(result.used) - result.built
    origins = [f"{result.built} compiled in {result.seconds:.0f} s"] if result.built else []
    origins += [f"{cached} from the cache"] if cached else []
    lines = [f"{counted(len(result.used), 'fused kernel')}: {', '.join(origins)}"]
    if len(by_akg) < len(result.used):
        lines.append(f"{len(result.used) - len(by_akg)} by akgfix, each proved and tested")
    if by_akg:
        lines.append(f"{len(by_akg)} by AKG, each tested")
    return lines + [f"  {entry.kernel}: {entry.why}" for entry in by_akg[:_MOST_NAMED]]
