"""Messages on standard error. This loads nothing heavy, since `--help` needs it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TextIO

from akgfix.render.words import printable


def say(message: str) -> None:
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError:  # a message that is lost must not change the status
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def bug_message(cause: str) -> str:
    return f"a bug in akgfix ({cause}); AKGFIX_DEBUG=1 shows where"


def show_if_debugging(traceback: str) -> None:
    if os.environ.get("AKGFIX_DEBUG"):
        with suppress(OSError):
            print(traceback, end="", file=sys.stderr, flush=True)
