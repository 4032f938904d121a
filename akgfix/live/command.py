"""Run a command, and build the fused kernels that it asks for."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from akgfix.live import store
from akgfix.live.builds import Builds
from akgfix.live.jobs import Job
from akgfix.live.pool import Pool
from akgfix.live.progress import BuildProgress
from akgfix.support.errors import InvalidError, UnsupportedError

_BUSY_POLL, _IDLE_POLL, _GRACE = 0.02, 0.2, 5.0  # seconds
_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_TERMINAL, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@dataclass(frozen=True, slots=True, kw_only=True)
class Ended:
    status: int  # as a shell gives it
    builds: Builds
    seconds: float  # during which kernels were being built
    refusal: str = ""  # why akgfix stopped the command


def run_command(
    command: Sequence[str],
    environment: Mapping[str, str],
    job: Job,
    run: store.Run,
    meanwhile: Callable[[Builds, float], None] | None = None,
) -> Ended:
    """`meanwhile` is called in place of each wait, and may take about so many seconds."""
    seconds, refusal, progress = 0.0, "", BuildProgress()
    workers = {**os.environ, "OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}
    pool = Pool(len(os.sched_getaffinity(0)), workers)
    builds = Builds(job, run, pool)
    with _started(command, dict(environment)) as child:
        try:
            while child.poll() is None:
                start = time.monotonic()
                builds.poll()
                progress.show(len(builds.built), len(builds.pending))
                pause = _BUSY_POLL if builds.pending else _IDLE_POLL
                if meanwhile:
                    meanwhile(builds, pause)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0 if meanwhile else pause)
                seconds += time.monotonic() - start if builds.pending else 0
            builds.poll()
        except (UnsupportedError, OSError) as error:
            refusal = str(error)
        finally:
            _end(child)
            run.stop_serving()
            pool.close()
            progress.clear()
    status = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return Ended(status=status, builds=builds, seconds=seconds, refusal=refusal)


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
