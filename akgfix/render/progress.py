"""Progress on standard error, when that is a terminal and the work has taken a second."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from akgfix.render.words import printable
from akgfix.support import activity

_DELAY, _PERIOD = 1.0, 0.2  # seconds


@dataclass
class _Count:
    done: int = 0
    total: int = 0


_files = _Count()


@contextmanager
def counting(total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of a batch's files."""

    def advance() -> None:
        _files.done += 1

    _files.done, _files.total = 0, total
    try:
        yield advance
    finally:
        _files.total = 0


@contextmanager
def progress(command: str) -> Iterator[None]:
    """What is printed meanwhile goes above it.

    A timer draws it. A thread could hold the terminal's lock just as a worker is forked.
    """
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    text = TextColumn("{task.description}", markup=False)
    console, start = Console(stderr=True, soft_wrap=True), time.monotonic()
    bar = Progress(
        BarColumn(16),
        text,
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("", total=None, visible=False)

    def draw(*_: object) -> None:
        is_batch = _files.total > 1
        words = [f"{command}, {time.monotonic() - start:.0f} s", activity.current()]
        if is_batch:
            words.insert(1, f"{_files.done:,} of {_files.total:,} files")
        description = printable(": ".join(filter(None, words)))
        with suppress(RuntimeError, OSError):  # it may have interrupted a write
            total = _files.total if is_batch else None
            bar.update(
                task,
                description=description,
                completed=_files.done,
                total=total,
                visible=True,
                refresh=True,
            )
        signal.setitimer(signal.ITIMER_REAL, _PERIOD)

    with bar:
        before = signal.signal(signal.SIGALRM, draw)
        signal.setitimer(signal.ITIMER_REAL, _DELAY)
        try:
            yield
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
