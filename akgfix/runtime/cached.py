"""Call a CPU kernel as MindSpore calls one from its cache, in a child process."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from akgfix.codegen.source import Source
from akgfix.ir.arrays import Array
from akgfix.ir.graph import Tensor
from akgfix.runtime import toolchain
from akgfix.runtime.features import host_features
from akgfix.runtime.host import GUARD_BYTES, Buffers, FaultError, staged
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


class HangError(Exception):
    """The kernel did not return in time."""


def cores() -> int:
    return len(os.sched_getaffinity(0))


def call(
    binary: Binary, slots: Sequence[Tensor], inputs: Mapping[str, Array], seconds: float
) -> dict[str, Array]:
    """What is in the slots afterwards."""
    with _called([binary], slots, inputs, _THREADS, 0, seconds) as (buffers, _):
        return buffers.arrays(slots)


def times(
    binaries: Sequence[Binary],
    slots: Sequence[Tensor],
    inputs: Mapping[str, Array],
    threads: int,
    rounds: int,
    seconds: float,
) -> list[tuple[float, ...]]:
    """For each round, the best time of each binary. They take turns, so they share any noise."""
    with _called(binaries, slots, inputs, threads, rounds, seconds) as (_, done):
        return [tuple(map(float, line.split())) for line in done.output.splitlines()]


@contextmanager
def _called(
    binaries: Sequence[Binary],
    slots: Sequence[Tensor],
    inputs: Mapping[str, Array],
    threads: int,
    rounds: int,
    seconds: float,
) -> Iterator[tuple[Buffers, Finished]]:
    text = Path(__file__).with_suffix(".c").read_text()
    runner = toolchain.build(text, "-pthread", library=False)
    if any(binary.data[_MACHINE] != runner.read_bytes()[_MACHINE] for binary in binaries):
        raise UnsupportedError("the binary is for another kind of processor")
    with staged(Source("", tuple(slots), {}), inputs, GUARD_BYTES) as buffers:
        paths = [buffers.path.with_name(f"{n}.so") for n in range(len(binaries))]
        for path, binary in zip(paths, binaries, strict=True):
            path.write_bytes(binary.data)
        command = [runner, buffers.path, binaries[0].symbol, threads, rounds, *paths, "--"]
        done = run_child([*map(str, command), *map(str, buffers.offsets.values())], seconds)
        if done.status is None:
            raise HangError
        if done.status == _CANNOT_RUN:
            why = done.last_error.removeprefix(f"{paths[0]}: ")
            raise UnsupportedError(f"the binary cannot be loaded: {why}")
        if done.status == -signal.SIGILL and (flag := _lacking(binaries[0].feature)):
            raise UnsupportedError(f"the binary needs {flag}, which this processor lacks")
        if done.status:
            raise FaultError(f"it {done.ending}" if done.status < 0 else done.last_error)
        yield buffers, done


def _lacking(feature: str) -> str:
    flag = _CPU_FLAGS.get(feature, "")
    return "" if flag in host_features() else flag
