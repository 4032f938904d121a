"""A progress bar on standard error, when that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress(total: int, label: str) -> Iterator[Callable[[], None]]:
    """Gives a function that advances the bar. What is printed meanwhile goes above it."""
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        auto_refresh=False,  # that takes a thread, and workers are forked while the bar is up
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        yield partial(bar.update, bar.add_task(label, total=total), advance=1, refresh=True)
