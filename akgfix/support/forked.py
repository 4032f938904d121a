"""Run a generator in a forked child, and read what it yields through a pipe."""

from __future__ import annotations

import fcntl
import gc
import os
import pickle
import signal
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, NoReturn, TypeVar

from akgfix.support import signals
from akgfix.support.errors import UnsupportedError

Result = TypeVar("Result")


def each_from_child(
    seconds: float, results: Callable[[], Iterable[Result]]
) -> Generator[Result, None, bool]:
    """Returns False if a result took more than `seconds` of processor time."""
    with ExitStack() as stack:
        answers, answering = stack.enter_context(_pipe())
        lifeline, holding = stack.enter_context(_pipe())
        child = status = 0
        try:
            with signals.held():
                if not (child := _fork()):
                    answers.close()
                    holding.close()
                    _serve(seconds, results, answering, lifeline)
            answering.close()
            for kind, value in _messages(answers):
                if kind == "end":
                    return True
                if kind == "error":
                    raise value
                yield value
        finally:
            if child:
                status = _reap(child)
    if status == -signal.SIGPROF:
        return False
    raise UnsupportedError(f"a child process ended with status {status}; it may lack memory")


@contextmanager
def _pipe() -> Iterator[tuple[BinaryIO, BinaryIO]]:
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        yield source, sink


def _fork() -> int:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return os.fork()  # the child takes no lock that another thread may hold
    except OSError as error:
        raise UnsupportedError(f"cannot start a child process: {error.strerror}") from None


def _messages(pipe: BinaryIO) -> Iterator[tuple[str, Any]]:
    with suppress(EOFError, pickle.UnpicklingError):  # the child may die in the middle of one
        while True:
            yield pickle.load(pipe)


def _reap(child: int) -> int:
    try:
        os.kill(child, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except (ProcessLookupError, ChildProcessError):
        return -signal.SIGPROF  # the host program ignores SIGCHLD; this is the likeliest cause


def _serve(
    seconds: float, results: Callable[[], Iterable[object]], to: BinaryIO, lifeline: BinaryIO
) -> NoReturn:
    def send(kind: str, value: object) -> None:
        to.write(pickle.dumps((kind, value)))
        to.flush()

    try:
        gc.freeze()  # the finalizers of the parent's garbage are the parent's to run
        _reset_signals()
        _die_when_closed(lifeline)
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds)
            for result in results():
                send("result", result)
                signal.setitimer(signal.ITIMER_PROF, seconds)
            send("end", None)
        except Exception as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            send("error", _sendable(error))
    finally:
        os._exit(0)  # the buffers and the exit handlers are the parent's


def _reset_signals() -> None:
    for number in (signal.SIGPROF, signal.SIGIO, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signal.set_wakeup_fd(-1)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _die_when_closed(lifeline: BinaryIO) -> None:
    """Linux sends SIGIO when the last writer goes, and that kills even in the middle of a call.

    Elsewhere the child of a killed process lasts until its deadline.
    """
    with suppress(OSError):
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _sendable(error: Exception) -> Exception:
    """The error with its traceback as a note; a stand-in if it does not survive pickling."""
    import traceback

    where = "".join(traceback.format_tb(error.__traceback__))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(where)
    return error
