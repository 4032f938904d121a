"""Run a compiled kernel as MindSpore would call it, and compare its results with the reference."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

from akgfix.akg.audit.blame import with_run
from akgfix.akg.audit.result import Audit
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.rules.habits import habit_behind
from akgfix.akg.source import run
from akgfix.akg.source.code import Code
from akgfix.ir.arrays import Array
from akgfix.ir.graph import Kernel
from akgfix.ops.arguments import arguments_of
from akgfix.poly.statements import program_of
from akgfix.prove.verdict import Cause
from akgfix.runtime import cached
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import Loaded, replayed
from akgfix.runtime.place import Place
from akgfix.runtime.ptx import Ptx, loaded_ptx
from akgfix.support.errors import AkgfixError
from akgfix.testing.check import Trial, check
from akgfix.testing.memory import footprint_in_slabs
from akgfix.testing.slabs import parts_of
from akgfix.testing.tolerance import Rounding
from akgfix.testing.verdict import Execution

MEMORY = 2048  # MB
SECONDS = 20.0  # of emulation, after which the blocks that have run are a sample
_SLOWEST_RATE = 10**7  # operations a second; a CPU is a hundred times as fast


@dataclass(frozen=True, eq=False)
class RunOptions:
    """What the user has asked of a run."""

    memory: int = MEMORY
    timeout: int = 120
    finite_only: bool = False
    inputs: Mapping[str, Array] | None = None


USUAL = RunOptions()


def between_compiles(akg: Akg) -> RunOptions:
    """For `fix` and `tune`. No rewrite or setting changes what AKG does at special values."""
    return RunOptions(timeout=akg.seconds, finite_only=True)


def executed(audit: Audit, headers: str = "", how: RunOptions = USUAL) -> Audit:
    """`headers` is the folder of AKG's own. Without it, a dump gets stand-ins."""
    kernel, is_ours = audit.kernel, bool(audit.replaced and audit.replaced.by == "akgfix")
    if kernel and audit.binary:
        execution = execute_binary(kernel, audit.binary, how)
    elif kernel and audit.ptx and audit.ptx.parameters and isinstance(find_gpu(), Gpu):
        execution = execute_ptx(
            kernel, audit.ptx, how, Rounding.REORDERED if is_ours else Rounding.FOREIGN
        )
    elif kernel and audit.code:
        execution = execute_code(kernel, audit.code, audit.headers or headers, how)
    else:
        return replace(audit, execution=Execution("skipped", _why_not(audit)))
    return with_run(replace(audit, execution=execution), how.inputs is None)


def _why_not(audit: Audit) -> str:
    if audit.error:
        return "AKG did not finish"
    if audit.process == "aicore":
        return "Ascend code cannot run here"
    if (
        audit.ptx
        and (audit.replaced or audit.code_proof.cause == Cause.NO_SCHEDULE)
        and isinstance(gpu := find_gpu(), str)
    ):
        return f"the cache has PTX but no source for it, and {gpu}"
    no_binary = "the dump has no kernel_meta folder with the .so, .info and .json files"
    return no_binary if audit.process == "cpu" else audit.code_proof.reason


def execute_through(
    kernel: Kernel,
    load: Callable[[], AbstractContextManager[Loaded]],
    how: RunOptions,
    rounding: Rounding,
    scratch: int = 0,
) -> Execution:
    """At the true shapes, since they are written into the code. `scratch` is in bytes."""
    arguments, parts = arguments_of(kernel), parts_of(kernel)
    buffers = scratch + sum(slot.static_nbytes for slot in arguments.slots)
    if (needed := math.ceil(footprint_in_slabs(parts, buffers, rounding) / 2**20)) > how.memory:
        return Execution("skipped", f"it needs {needed:,} MB; raise --memory")
    trial = Trial(rounding, finite_only=how.finite_only, inputs=how.inputs)
    if rounding.is_foreign:
        trial = replace(trial, blame=partial(habit_behind, kernel.process))
    try:
        with load() as loaded:
            return check(kernel, parts, arguments, loaded, trial)
    except AkgfixError as error:
        return Execution("skipped", str(error))


def execute_binary(
    kernel: Kernel, binary: cached.Binary, how: RunOptions = USUAL, scratch: int = 0
) -> Execution:
    """A library of akgfix's own is held to akgfix's own rounding."""
    patience, timeout = _patience(kernel), how.timeout
    load = partial(cached.loaded, binary, arguments_of(kernel).slots, min(patience, timeout))
    rounding = Rounding.OURS if binary.is_ours or binary.is_native else Rounding.FOREIGN_CPU
    try:
        return execute_through(kernel, load, how, rounding, scratch)
    except cached.HangError:
        if timeout < patience:
            return Execution("skipped", f"it did not return in {timeout} s; raise --timeout")
        return Execution("mismatch", f"it hangs: it did not return in {patience} s")


def execute_recorded(
    kernel: Kernel, inputs: Mapping[str, Array], results: Mapping[str, Array]
) -> Execution:
    """Judge a call of AKG's binary that a network has made. `results` go by their slots."""
    load = partial(replayed, arguments_of(kernel).slots, results)
    return execute_through(kernel, load, RunOptions(inputs=inputs), Rounding.FOREIGN_CPU)


def _patience(kernel: Kernel) -> int:
    """The seconds after which a CPU kernel counts as hung."""
    work = sum(statement.static_box_size for statement in program_of(kernel).statements)
    return 10 + work * len(kernel.ops) // _SLOWEST_RATE


def execute_ptx(
    kernel: Kernel, ptx: Ptx, how: RunOptions = USUAL, rounding: Rounding = Rounding.FOREIGN
) -> Execution:
    """It needs a GPU."""
    gpu = find_gpu()
    assert isinstance(gpu, Gpu)
    load = partial(loaded_ptx, ptx, arguments_of(kernel).slots)
    execution = execute_through(kernel, load, how, rounding, sum(ptx.workspace))
    return replace(execution, seconds=None).placed(Place(gpu.name))


def execute_code(
    kernel: Kernel, code: Code, headers: str = "", how: RunOptions = USUAL, seconds: float = SECONDS
) -> Execution:
    slots, gpu = arguments_of(kernel).slots, find_gpu()
    if isinstance(gpu, Gpu) and not shutil.which("nvcc"):
        gpu = "nvcc is not on the PATH"
    if isinstance(gpu, Gpu):
        load, place = partial(run.on_gpu, code, slots, headers, gpu), Place(gpu.name)
    else:
        load, place = partial(run.emulated, code, slots, headers, seconds), Place(why_emulated=gpu)
    execution = execute_through(kernel, load, how, Rounding.FOREIGN, sum(code.workspace))
    if place.device and (execution.mismatch or execution.agreed):
        execution = replace(execution, blocks=(code.launch.blocks,) * 2)
    # With the stand-ins for AKG's headers, a time would not be that of AKG's code.
    return (execution if headers else replace(execution, seconds=None)).placed(place)
