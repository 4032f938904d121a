"""Time the kernel that AKG generated, on a GPU or on this CPU."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Sequence
from dataclasses import replace

from akgfix.akg.audit.result import Audit, Pace
from akgfix.akg.source.run import on_gpu
from akgfix.ir.findings import finding
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.demand import demand_of
from akgfix.ops import observable
from akgfix.ops.arguments import arguments_of
from akgfix.poly.statements import program_of
from akgfix.runtime import cached
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import SECONDS, FaultError
from akgfix.support.errors import UnsupportedError
from akgfix.testing.inputs import draw

CPU = "this CPU"
_ROUNDS, _FEW_ROUNDS = 15, 2
STALLED = 1e-4  # seconds that threads add, past which they have waited for a core
_LARGEST = 8 << 30  # bytes of arguments, which pass through this machine's memory
_NOISE = 0.02  # times that differ by a smaller share are taken as equal


def faster(one: float, other: float) -> bool:
    return one < other * (1 - _NOISE)


def timed(audit: Audit, kernel: Kernel) -> Audit:
    """The audit with its kernel's time, its fault, or why it has neither. It needs a GPU."""
    gpu = find_gpu()
    if not isinstance(gpu, Gpu):
        return audit
    audit = replace(audit, device=gpu.name)
    if not shutil.which("nvcc"):
        return replace(audit, why_untimed="nvcc is not on the PATH")
    try:
        return replace(audit, seconds=_seconds(audit, kernel, gpu)) if audit.launch else audit
    except UnsupportedError as error:
        return replace(audit, why_untimed=str(error))
    except FaultError as error:
        fault = finding("device-fault", None, f"on {gpu.name}, {error}")
        return replace(audit, findings=(*audit.findings, fault))


def both_timed(one: Audit, other: Audit) -> tuple[Audit, Audit]:
    """Two kernels with one signature. Binaries are timed only if both are right."""
    assert one.kernel and other.kernel
    if one.process == "cuda":
        return timed(one, one.kernel), timed(other, other.kernel)
    ran = all(audit.execution and audit.execution.agreed for audit in (one, other))
    if not (ran and one.binary and other.binary):
        return one, other
    first, second = best_times(one.kernel, [one.binary, other.binary], cached.cores())
    return replace(one, device=CPU, seconds=first), replace(other, device=CPU, seconds=second)


def streamed_bytes(kernel: Kernel) -> tuple[int, int]:
    """Those that it must read, and those that it must write."""
    moved = demand_of(kernel, program_of(kernel)).bytes
    written = min(sum(tensor.static_nbytes for tensor in observable(kernel)), moved)
    return max(moved - written, 1), written


def paces(kernel: Kernel, binaries: Sequence[cached.Binary]) -> list[Pace]:
    """On all cores, as MindSpore runs them; or on one, where other work keeps threads waiting."""
    *own, alone, shared = best_times(
        kernel, binaries, cached.cores(), _FEW_ROUNDS, streamed_bytes(kernel)
    )
    if max(own) > alone + STALLED:
        own = list(map(min, own, best_times(kernel, binaries, 1, _FEW_ROUNDS)))
    return [Pace(seconds, min(alone, shared, *own)) for seconds in own]


def copy_seconds(kernel: Kernel) -> float:
    """Of a mere copy of its bytes, on this CPU."""
    return _copy_seconds(streamed_bytes(kernel))


@functools.cache
def _copy_seconds(streamed: tuple[int, int]) -> float:
    rounds = cached.times([], [], {}, cached.cores(), _FEW_ROUNDS, SECONDS, streamed)
    return min(map(min, rounds))


def paced(audit: Audit) -> Audit:
    """With the time of its binary, if a run has shown that to return."""
    run = audit.execution
    if not (audit.kernel and audit.binary and run and (run.agreed or run.mismatch)):
        return audit
    try:
        return replace(audit, pace=paces(audit.kernel, [audit.binary])[0])
    except UnsupportedError as error:
        return replace(audit, why_untimed=str(error))


def best_times(
    kernel: Kernel,
    binaries: Sequence[cached.Binary],
    threads: int,
    count: int = _ROUNDS,
    streamed: tuple[int, int] = (0, 0),
) -> list[float]:
    """The best time of each. They take turns, so a busy machine is fair to all."""
    slots = arguments_of(kernel).slots
    try:
        rounds = cached.times(binaries, slots, draw(kernel), threads, count, SECONDS, streamed)
    except (cached.HangError, FaultError):
        raise UnsupportedError("the binary faults or hangs when it is timed") from None
    return [min(column) for column in zip(*rounds, strict=True)]


def _seconds(audit: Audit, kernel: Kernel, gpu: Gpu) -> float:
    slots = arguments_of(kernel).slots
    if not audit.code:
        raise UnsupportedError(audit.code_proof.reason)
    if sum(tensor.nbytes for tensor in slots) > _LARGEST:
        raise UnsupportedError(f"its arguments take more than {_LARGEST >> 30} GB")
    with on_gpu(audit.code, slots, audit.headers, gpu) as loaded:
        return loaded.run(draw(kernel)).seconds
