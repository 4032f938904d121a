"""A child process that calls its kernel whenever it is asked to. Its side is `serve.h`."""

from __future__ import annotations

import os
import select
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntFlag
from pathlib import Path

from akgfix.support.errors import UnsupportedError
from akgfix.support.processes import Finished, child_process

_TICK = 0.25  # seconds between two looks at a child that has not answered
_LAST_WORDS = 1 << 16  # bytes


class CallMode(IntFlag):
    """How a kernel is called."""

    PLAIN = 0
    FLUSHED = 1  # subnormals count as zero
    BASELINE = 2  # the version in akgfix's library that any x86-64 runs

    def __str__(self) -> str:
        words = ["in its version for older processors"] if self & CallMode.BASELINE else []
        words += ["with subnormals flushed"] if self & CallMode.FLUSHED else []
        return ", ".join(words)


def with_server(name: str) -> str:
    """The text of one of the programs here."""
    return "".join(Path(__file__).with_name(file).read_text() for file in ("serve.h", name))


@contextmanager
def serving(
    command: Sequence[str], seconds: float
) -> Iterator[Callable[[CallMode], Finished | None]]:
    """The function makes one call. It gives None if that returned, and else how the child ended.

    Only time that the child computes or sleeps counts toward `seconds`. Time that it waits for a
    core does not, so a busy machine changes no verdict.
    """
    if not os.access(command[0], os.X_OK):
        raise UnsupportedError(
            f"{command[0]} cannot be executed; set AKGFIX_CACHE to another place"
        )
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        child_process(command, stdin=pipe, stdout=pipe, stderr=errors, bufsize=0) as child,
    ):

        def call(condition: CallMode) -> Finished | None:
            assert child.stdin and child.stdout
            with suppress(BrokenPipeError):
                child.stdin.write(bytes([ord("a") + condition]))
            if not _answers_within(child, seconds):
                return Finished(None, "", "")
            if child.stdout.read(1):
                return None
            status = child.wait()
            errors.seek(max(os.fstat(errors.fileno()).st_size - _LAST_WORDS, 0))
            return Finished(status, "", errors.read().decode(errors="replace"))

        yield call


def _answers_within(child: subprocess.Popen[bytes], seconds: float) -> bool:
    assert child.stdout
    waiting, start, slept = select.poll(), None, 0.0
    waiting.register(child.stdout, select.POLLIN)
    while not waiting.poll(1000 * _TICK):
        computed, is_asleep = _usage(child.pid)
        start = computed if start is None else start
        slept += _TICK if is_asleep else 0
        if computed - start + slept >= seconds:
            return False
    return True


def _usage(pid: int) -> tuple[float, bool]:
    """A process's seconds on a core, and whether all of its threads sleep."""

    def fields(folder: Path) -> list[str]:
        with suppress(OSError):  # a thread has just ended
            return (folder / "stat").read_text().rpartition(")")[2].split()
        return ["S"] + ["0"] * 12

    process = Path("/proc", str(pid))
    ticks = sum(map(int, fields(process)[11:13]))
    is_asleep = all(fields(thread)[0] == "S" for thread in process.glob("task/*"))
    return ticks / os.sysconf("SC_CLK_TCK"), is_asleep
