"""Deadlines on calls that cannot be interrupted, by making them in a copy of this process."""

from __future__ import annotations

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NoReturn, TypeVar

from akgfix.support.errors import UnsupportedError

Result = TypeVar("Result")


class DeadlineError(Exception):
    """The work ran past its deadline. The caller falls back, or answers "unknown"."""


def each_within(seconds: float, results: Callable[[], Iterable[Result]]) -> Iterator[Result]:
    """What `results` yields, with a deadline on each. They are pickled; side effects are lost.

    The deadline is in processor time, so that a busy machine gives the same answers. The child
    keeps it by itself, and so ends even if this process is killed.
    """
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()  # it takes no lock that another thread may hold
    if not child:
        os.close(reading)
        _send_each(seconds, results, writing)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, value = pickle.load(pipe)
                if kind == "end":
                    return
                if kind == "error":
                    raise value
                yield value
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGPROF:
        raise DeadlineError(f"ran past its deadline of {seconds:g} s")
    raise UnsupportedError(f"a child process ended with status {status}; it may lack memory")


def within(seconds: float, result: Callable[[], Result]) -> Result:
    (only,) = each_within(seconds, lambda: [result()])
    return only


def _send_each(seconds: float, results: Callable[[], Iterable[object]], to: int) -> NoReturn:
    try:
        for number in (signal.SIGPROF, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
        signal.set_wakeup_fd(-1)
        with open(to, "wb") as pipe:

            def send(kind: str, value: object) -> None:
                pipe.write(pickle.dumps((kind, value)))
                pipe.flush()

            try:
                signal.setitimer(signal.ITIMER_PROF, seconds)
                for result in results():
                    send("result", result)
                    signal.setitimer(signal.ITIMER_PROF, seconds)
                send("end", None)
            except Exception as error:
                import traceback

                error.add_note("".join(traceback.format_tb(error.__traceback__)))
                send("error", error)
    finally:
        os._exit(0)  # the buffers and the exit handlers are the parent's
