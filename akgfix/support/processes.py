"""Child processes that never outlive their time limit, or this process."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from akgfix.support.scratch import scratch_folder


@dataclass(frozen=True, slots=True)
class Finished:
    status: int | None  # None when time ran out; negative for a signal
    output: str
    errors: str

    @property
    def ending(self) -> str:
        if self.status is None:
            return "ran out of time"
        if self.status < 0:
            return f"died of signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    @property
    def last_error(self) -> str:
        """The line that best says what went wrong."""
        lines = self.errors.strip().splitlines() or [f"it {self.ending}"]
        return next((line for line in lines if "error" in line), lines[-1]).strip()


@contextmanager
def child_process(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Popen in a process group of its own, which is killed at the end.

    The group's first member waits on a pipe from us, and kills the group if we are killed.
    """
    guard = subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill -9 0"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )
    with guard, ExitStack() as reaped:
        try:
            yield reaped.enter_context(
                subprocess.Popen(command, process_group=guard.pid, **options)
            )
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)


def run_child(command: Sequence[str], seconds: float, keep_tmpdir: bool = False) -> Finished:
    """A killed compiler leaves its temporary files, so a child has a TMPDIR that goes with it."""
    pipe = subprocess.PIPE
    try:
        with ExitStack() as stack:
            env = dict(os.environ)
            if not keep_tmpdir:
                env["TMPDIR"] = stack.enter_context(scratch_folder())
            child = stack.enter_context(
                child_process(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=env)
            )
            output, errors = child.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return Finished(None, "", "")
    except OSError as error:
        return Finished(127, "", f"{command[0]}: {error.strerror}")
    return Finished(
        child.returncode, output.decode(errors="replace"), errors.decode(errors="replace")
    )
