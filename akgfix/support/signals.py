"""End soon after Ctrl-C or SIGTERM, whatever the process is doing.

The handler raises `Stopped`, so that children and scratch files go as the stack unwinds. But Python
runs a handler only between two bytecodes, and one call into NumPy can take minutes. So a thread
hears of the signal too, and ends the process if it is still there a moment later. That thread
needs the interpreter's lock: a long call that keeps it belongs in `deadlines` or `processes`.
"""

from __future__ import annotations

import fcntl
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from akgfix.support import scratch

STOPS = (signal.SIGINT, signal.SIGTERM)
GRACE_SECONDS = 1.0  # for unwinding

_received: int | None = None


class Stopped(SystemExit):
    """A signal ends this process. Uncaught, it gives the shell's status, and no traceback."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)


def stop_on(numbers: Collection[int], last_words: Callable[[int], None] | None = None) -> None:
    """Make these signals end this process. `last_words` runs if it has to end without unwinding."""
    reading, writing = map(_above_the_streams, os.pipe())
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    sys.unraisablehook = _unless_stopped
    watchdog = threading.Thread(target=_watch, args=(reading, numbers, last_words), daemon=True)
    # The thread inherits the mask, so that signals go to the main thread and wake it.
    with held(), suppress(RuntimeError):  # a limit on threads or memory is no reason to fail
        for number in numbers:
            signal.signal(number, _unwind)
        watchdog.start()


def raise_if_stopped() -> None:
    """For code that catches any error: an extension may have turned `Stopped` into another."""
    if _received:
        raise Stopped(_received)


@contextmanager
def held() -> Iterator[None]:
    """Delay the signals. Around a fork, this lets the child set its handlers, and `release`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)  # this may run a handler, which raises
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def release() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)


def _above_the_streams(descriptor: int) -> int:
    """If the caller closed a standard stream, a new pipe takes its number."""
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    os.close(descriptor)
    return moved


def _unwind(number: int, _frame: object) -> None:
    global _received
    if not _received:  # a second signal would cut the cleaning short
        _received = number
        raise Stopped(number)


def _unless_stopped(unraisable: Any) -> None:
    """Raised in a finalizer, `Stopped` is lost. The watchdog then ends the process."""
    if not _received:
        sys.__unraisablehook__(unraisable)


def _watch(
    wakeups: int, numbers: Collection[int], last_words: Callable[[int], None] | None
) -> NoReturn:
    while (number := os.read(wakeups, 1)[0]) not in numbers:
        pass
    time.sleep(GRACE_SECONDS)
    try:
        scratch.remove_all()
        if last_words:
            last_words(number)
    finally:
        os._exit(128 + number)  # every kind of child notices, and ends
