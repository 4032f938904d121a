"""Exit statuses, and how every way of ending becomes one."""

from __future__ import annotations

import io
import os
import signal
import sys
from typing import NoReturn

import click

from akgfix.ir.errors import AkgfixError
from akgfix.render.words import printable

FINE, REFUTED, BAD_INPUT, BUG = 0, 1, 2, 3


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def bug_message(error: BaseException) -> str:
    if os.environ.get("AKGFIX_DEBUG"):
        import traceback

        traceback.print_exception(error)
    return f"a bug in akgfix ({type(error).__name__}: {error}); AKGFIX_DEBUG=1 shows where"


def _terminate(number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + number)  # unwinds, so that children and partial files are removed


def run(command: click.Group) -> NoReturn:
    signal.signal(signal.SIGTERM, _terminate)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(_status(command))


def _status(command: click.Group) -> int:
    try:
        # Not command.main(), which would turn a closed pipe into status 1: "refuted".
        with command.make_context("akgfix", sys.argv[1:]) as context:
            status = command.invoke(context)
        sys.stdout.flush()
        return int(status or FINE)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except AkgfixError as error:
        say(f"akgfix: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("akgfix: interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13
    except MemoryError:
        say("akgfix: out of memory")
        return BAD_INPUT
    except OSError as error:
        say(f"akgfix: {error}")
        return BAD_INPUT
    except Exception as error:
        say(f"akgfix: {bug_message(error)}")
        return BUG
