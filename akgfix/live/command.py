"""Run a command with akgfix as the compiler of its fused kernels."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from akgfix.live import store
from akgfix.live.builds import Builds
from akgfix.live.flags import environment_for
from akgfix.live.pool import Pool
from akgfix.support.errors import InvalidError, UnsupportedError

_BUSY_POLL, _IDLE_POLL, _GRACE = 0.02, 0.2, 5.0  # seconds
_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_TERMINAL, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@dataclass(frozen=True, slots=True, kw_only=True)
class Executed:
    status: int  # as a shell gives it
    used: tuple[store.Entry, ...]
    built: int  # of those, in this run
    seconds: float  # during which kernels were being built
    refusal: str = ""  # why akgfix stopped the command


def run_command(command: Sequence[str], progress: Callable[[int, int], None]) -> Executed:
    """`progress` hears again and again how many kernels are built, and how many are still to be."""
    folder, seconds, refusal = store.store_folder(), 0.0, ""
    workers = {**os.environ, "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    pool = Pool(len(os.sched_getaffinity(0)), workers)
    with store.new_run(folder) as run:
        builds = Builds(folder, run, pool)
        with _started(command, environment_for(run.folder, os.environ)) as child:
            try:
                while child.poll() is None:
                    start = time.monotonic()
                    builds.poll()
                    progress(len(builds.built), len(builds.pending))
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_BUSY_POLL if builds.pending else _IDLE_POLL)
                    seconds += time.monotonic() - start if builds.pending else 0
                builds.poll()
            except (UnsupportedError, OSError) as error:
                refusal = str(error)
                _end(child)
            finally:
                run.stop_serving()
                pool.close()
        used = builds.used
    for entry in used:
        with suppress(OSError):
            os.utime(folder / entry.kernel)
    if builds.built:
        store.trim(folder)
    status = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return Executed(
        status=status, used=tuple(used), built=len(builds.built), seconds=seconds, refusal=refusal
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_GRACE)
    except subprocess.TimeoutExpired:
        child.kill()


@contextmanager
def _started(command: Sequence[str], env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """It has our streams and our process group, and the signals that we get."""

    def pass_on(number: int, _frame: object) -> None:
        if not (number in _FROM_THE_TERMINAL and _is_in_foreground()):  # then it has it already
            child.send_signal(number)

    try:
        child = subprocess.Popen(command, env=env, close_fds=False)
    except OSError as error:
        raise InvalidError(f"{command[0]}: {error.strerror}") from None
    wakeups = signal.set_wakeup_fd(-1)
    before = {number: signal.signal(number, pass_on) for number in _PASSED_ON}
    try:
        with child:
            yield child
    finally:
        signal.set_wakeup_fd(wakeups)
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
