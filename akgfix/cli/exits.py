"""Exit statuses, and how every way of ending becomes one."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Iterable
from typing import NoReturn, TextIO

import click

from akgfix.cli.interrupts import INTERRUPTED
from akgfix.render.messages import bug_message, discard, say, show_if_debugging
from akgfix.support.errors import AkgfixError, out_of_memory
from akgfix.support.signals import STOPS, Stopped, raise_if_stopped

FINE, REFUTED, BAD_INPUT, BUG = 0, 1, 2, 3
_STATUSES = {"fine": FINE, "refuted": REFUTED, "refused": BAD_INPUT, "failed": BUG}


def status_of(endings: Iterable[str]) -> int:
    """The status of a batch, from how its kernels ended: the highest wins."""
    return max(_STATUSES[ending] for ending in endings)


def _is_stuck(stream: TextIO) -> bool:
    try:
        stream.flush()
        os.write(stream.fileno(), b"")
    except OSError:
        discard(stream)
        return True
    return False


def run(command: click.Group) -> NoReturn:
    # A stream that the caller closed is None.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_status(command))
    except Stopped as stop:
        for number in STOPS:  # Python drops its handlers as it shuts down
            signal.signal(number, signal.SIG_IGN)
        # A full pipe blocks this. The watchdog ends that wait, but not one as Python shuts down.
        _is_stuck(sys.stdout)
        if stop.code == 128 + signal.SIGINT:
            say(INTERRUPTED)
        raise


def _invoke(command: click.Group) -> int:
    try:
        # Not command.main(), which would turn a closed pipe into status 1: "refuted".
        with command.make_context("akgfix", sys.argv[1:]) as context:
            status = command.invoke(context)
        sys.stdout.flush()
        return int(status or FINE)
    finally:
        raise_if_stopped()


def _status(command: click.Group) -> int:
    try:
        return _invoke(command)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show(text := io.StringIO())
        for line in text.getvalue().splitlines():
            say(line)
        return BAD_INPUT
    except AkgfixError as error:
        say(f"akgfix: {error}")
        return BAD_INPUT
    except BrokenPipeError:
        discard(sys.stdout)
        return 128 + 13
    except MemoryError as error:
        say(f"akgfix: {out_of_memory(error)}")
        return BAD_INPUT
    except OSError as error:
        place = "standard output" if _is_stuck(sys.stdout) else error.filename
        say(f"akgfix: {place}: {error.strerror}" if place else f"akgfix: {error}")
        return BAD_INPUT
    except Exception as error:
        from traceback import format_exc

        show_if_debugging(format_exc())
        say("akgfix: " + bug_message(f"{type(error).__name__}: {error}"))
        return BUG
