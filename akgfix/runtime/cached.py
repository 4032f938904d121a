"""Call a CPU kernel as MindSpore calls one from its cache, in a child process."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from akgfix.codegen.mindspore import baseline_symbol
from akgfix.codegen.source import Source
from akgfix.ir.arrays import Array
from akgfix.ir.graph import Tensor
from akgfix.runtime import toolchain
from akgfix.runtime.features import host_features
from akgfix.runtime.host import GUARD_BYTES, Buffers, Called, FaultError, Loaded, staged
from akgfix.runtime.server import CallMode, serving, with_server
from akgfix.support.errors import UnsupportedError
from akgfix.support.processes import Finished, run_child

ELF = b"\x7fELF"
_CANNOT_RUN = 71
_MACHINE = slice(18, 20)  # of an ELF header
_THREADS = 3  # for a check: more than one, and no divisor of most loops
_CPU_FLAGS = {"avx": "avx2", "avx2": "avx2", "avx512": "avx512f"}


@dataclass(frozen=True, slots=True)
class Binary:
    """A shared library. Its bytes are kept, so that the ones that were checked are what runs."""

    data: bytes
    symbol: str
    feature: str = ""  # of the CPU that it was compiled for
    is_native: bool = False  # it is akgfix's, and for this CPU alone

    @property
    def is_ours(self) -> bool:
        """Then it holds a second version, for older processors."""
        return os.fsencode(baseline_symbol(self.symbol)) + b"\0" in self.data


class HangError(Exception):
    """The kernel did not return in time."""


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextmanager
def loaded(binary: Binary, slots: Sequence[Tensor], seconds: float) -> Iterator[Loaded]:
    """A call raises a HangError after `seconds` of its own time."""
    with (
        staged(Source("", tuple(slots), {}), {}, GUARD_BYTES, for_cpu=True) as buffers,
        serving(_command([binary], buffers, _THREADS, 0), seconds) as ask,
    ):

        def call(condition: CallMode) -> Called:
            if ended := ask(condition):
                raise _failure(ended, binary, buffers)
            return Called()

        conditions = [CallMode.PLAIN, CallMode.FLUSHED]
        if binary.is_ours:
            conditions += [condition | CallMode.BASELINE for condition in conditions]
        yield Loaded(buffers, call, conditions)


def times(
    binaries: Sequence[Binary],
    slots: Sequence[Tensor],
    inputs: Mapping[str, Array],
    threads: int,
    rounds: int,
    seconds: float,
    streamed: tuple[int, int] = (0, 0),
) -> list[tuple[float, ...]]:
    """For each round, the best time of each binary. They take turns, so they share any noise.

    With `streamed`, the bytes that are read and written, two more times follow: those of a mere
    copy, on one thread and on all.
    """
    with staged(Source("", tuple(slots), {}), inputs, GUARD_BYTES, for_cpu=True) as buffers:
        done = run_child(_command(binaries, buffers, threads, rounds, streamed), seconds)
        if done.status != 0:
            raise _failure(done, binaries[0] if binaries else Binary(b"", ""), buffers)
    return [tuple(map(float, line.split())) for line in done.output.splitlines()]


def _command(
    binaries: Sequence[Binary],
    buffers: Buffers,
    threads: int,
    rounds: int,
    streamed: tuple[int, int] = (0, 0),
) -> list[str]:
    runner = toolchain.build(with_server("cached.c"), "-pthread", library=False)
    if any(binary.data[_MACHINE] != runner.read_bytes()[_MACHINE] for binary in binaries):
        raise UnsupportedError("the binary is for another kind of processor")
    paths = [buffers.path.with_name(f"{n}.so") for n in range(len(binaries))]
    for path, binary in zip(paths, binaries, strict=True):
        path.write_bytes(binary.data)
    symbol = binaries[0].symbol if binaries else ""
    words = [runner, buffers.path, symbol, threads, rounds, *streamed, *paths, "--"]
    return [*map(str, words), *map(str, buffers.offsets.values())]


def _failure(done: Finished, binary: Binary, buffers: Buffers) -> Exception:
    if done.status is None:
        return HangError()
    if done.status == _CANNOT_RUN:
        why = done.last_error.removeprefix(f"{buffers.path.with_name('0.so')}: ")
        return UnsupportedError(f"the binary cannot be loaded: {why}")
    if done.status == -signal.SIGILL and (flag := _lacking(binary.feature)):
        return UnsupportedError(f"the binary needs {flag}, which this processor lacks")
    if done.status == -signal.SIGKILL:  # no kernel does that to itself
        return UnsupportedError("its process was killed, as when the machine is out of memory")
    return FaultError(f"it {done.ending}" if done.status < 0 else done.last_error)


def _lacking(feature: str) -> str:
    flag = _CPU_FLAGS.get(feature, "")
    return "" if flag in host_features() else flag
