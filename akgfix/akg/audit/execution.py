"""Run AKG's code, and compare what it computes with the NumPy meaning."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from akgfix.akg.audit.blame import with_run
from akgfix.akg.audit.result import Audit
from akgfix.akg.source import run
from akgfix.akg.source.code import Code
from akgfix.ir.arrays import Array, np
from akgfix.ir.findings import finding
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops.arguments import Arguments, arguments_of
from akgfix.poly.statements import program_of
from akgfix.prove.verdict import Cause
from akgfix.runtime import cached
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import UNWRITTEN, FaultError
from akgfix.runtime.place import Place
from akgfix.runtime.ptx import Ptx, run_ptx
from akgfix.support.errors import AkgfixError
from akgfix.testing.compare import mismatches
from akgfix.testing.inputs import finite_share, sample
from akgfix.testing.memory import footprint
from akgfix.testing.tolerance import Rounding
from akgfix.testing.verdict import Execution

MEMORY = 2048  # MB
SECONDS = 20.0  # of emulation, after which the blocks that have run are a sample
_SLOWEST_RATE = 10**7  # operations a second; a CPU is a hundred times as fast


def executed(audit: Audit, headers: str = "", memory: int = MEMORY, timeout: int = 120) -> Audit:
    """`headers` is the folder of AKG's own. Without it, a dump gets stand-ins."""
    kernel = audit.kernel
    if kernel and audit.binary:
        execution = execute_binary(kernel, audit.binary, memory, timeout)
        findings = with_run(audit.findings, kernel, execution)
        return replace(audit, execution=execution, findings=findings)
    if kernel and audit.ptx and audit.ptx.parameters and isinstance(find_gpu(), Gpu):
        execution = execute_ptx(kernel, audit.ptx, memory)
    elif kernel and audit.code:
        execution = execute_code(kernel, audit.code, audit.headers or headers, memory)
    else:
        return replace(audit, execution=Execution("skipped", _why_not(audit)))
    findings = audit.findings
    if execution.status == "mismatch":
        whose = "its replacement" if audit.replaced else "AKG's code"
        findings += (finding("mismatch", None, f"when {whose} runs, {execution.reason}"),)
    return replace(audit, execution=execution, findings=findings)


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


def _lack_of_memory(kernel: Kernel, buffers: int, memory: int) -> Execution | None:
    needed = math.ceil((footprint(kernel, rounding=Rounding.FOREIGN) + buffers) / 2**20)
    why = f"it needs {needed:,} MB; raise --memory"
    return Execution("skipped", why) if needed > memory else None


def execute_through(
    kernel: Kernel,
    call: Callable[[Mapping[str, Array]], Mapping[str, Array]],
    memory: int,
    rounding: Rounding,
    scratch: int = 0,
) -> Execution:
    """`call` turns what MindSpore would put in the slots into what is there afterwards."""
    arguments = arguments_of(kernel)
    if skipped := _lack_of_memory(kernel, scratch + sum(s.nbytes for s in arguments.slots), memory):
        return skipped
    try:
        inputs, expected = sample(kernel, 0)
        after = call(_before(arguments, inputs))
    except AkgfixError as error:
        return Execution("skipped", str(error))
    except FaultError as fault:
        return Execution("mismatch", str(fault))
    return _judged(kernel, arguments, inputs, expected, after, True, rounding)


def execute_binary(
    kernel: Kernel,
    binary: cached.Binary,
    memory: int = MEMORY,
    timeout: int = 120,
    rounding: Rounding = Rounding.FOREIGN_CPU,
) -> Execution:
    patience = _patience(kernel)
    call = partial(cached.call, binary, arguments_of(kernel).slots, seconds=min(patience, timeout))
    try:
        return execute_through(kernel, call, memory, rounding)
    except cached.HangError:
        if timeout < patience:
            return Execution("skipped", f"it did not return in {timeout} s; raise --timeout")
        return Execution("mismatch", f"it hangs: it did not return in {patience} s")


def execute_ptx(
    kernel: Kernel, ptx: Ptx, memory: int = MEMORY, rounding: Rounding = Rounding.FOREIGN
) -> Execution:
    """It needs a GPU."""
    slots, gpu = arguments_of(kernel).slots, find_gpu()
    assert isinstance(gpu, Gpu)

    def call(before: Mapping[str, Array]) -> Mapping[str, Array]:
        return run_ptx(ptx, slots, before, slots).results

    execution = execute_through(kernel, call, memory, rounding, sum(ptx.workspace))
    return execution if execution.status == "skipped" else replace(execution, place=Place(gpu.name))


def _patience(kernel: Kernel) -> int:
    """The seconds after which a CPU kernel counts as hung."""
    work = sum(statement.box_size for statement in program_of(kernel).statements)
    return 10 + work * len(kernel.ops) // _SLOWEST_RATE


def execute_code(
    kernel: Kernel, code: Code, headers: str = "", memory: int = MEMORY, seconds: float = SECONDS
) -> Execution:
    """At the true shapes, since they are written into the code."""
    arguments, gpu = arguments_of(kernel), find_gpu()
    copies = sum(slot.nbytes for slot in arguments.slots) + sum(code.workspace)
    if skipped := _lack_of_memory(kernel, copies, memory):
        return skipped
    if isinstance(gpu, Gpu) and not shutil.which("nvcc"):
        gpu = "nvcc is not on the PATH"
    place = Place(gpu.name) if isinstance(gpu, Gpu) else Place(why_emulated=gpu)
    slots, blocks = arguments.slots, code.launch.blocks
    try:
        inputs, expected = sample(kernel, 0)
        before = _before(arguments, inputs)
        if isinstance(gpu, Gpu):
            ran = run.on_gpu(code, slots, before, slots, headers, gpu)
            after, done = ran.results, blocks
            place = replace(place, seconds=ran.seconds if headers else None)
        else:
            after, done = run.emulated(code, slots, before, headers, seconds)
    except AkgfixError as error:
        return Execution("skipped", str(error))
    except FaultError as fault:
        return Execution("mismatch", str(fault), place=place)
    verdict = _judged(kernel, arguments, inputs, expected, after, done == blocks, Rounding.FOREIGN)
    return replace(verdict, place=place, blocks=(done, blocks))


def _before(arguments: Arguments, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """What the caller puts behind the pointers."""
    filled = dict(inputs)
    for slot in (slot for slot in arguments.outputs if slot.name in arguments.started):
        source = arguments.started[slot.name]
        filled[slot.name] = inputs[source] if source else np.zeros(slot.shape, slot.dtype.numpy)
    return filled


def _judged(
    kernel: Kernel,
    arguments: Arguments,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    after: Mapping[str, Array],
    is_whole: bool,
    rounding: Rounding,
) -> Execution:
    actual: dict[str, list[Array]] = {}  # several for an output that is listed again
    judged, also_wrote = is_whole, []
    for slot in arguments.slots:
        got, name = after[slot.name], arguments.results.get(slot.name)
        stored = _changed(slot, got, inputs.get(slot.name))
        if name is None:
            if slot.name in inputs and stored.any():
                place = ", ".join(map(str, np.argwhere(stored)[0]))
                return Execution(
                    "mismatch", f"{slot.name}[{place}] is overwritten, and is no result"
                )
            continue
        if not is_whole and slot.name in {*arguments.zeroed, *arguments.started}:
            stored[...] = False  # every block adds to it
        if not is_whole or (slot.name in arguments.optional and not stored.any()):
            np.copyto(got, expected[name], where=~stored)
        judged |= bool(stored.any())
        also_wrote += [slot.name] * bool(slot.name in arguments.optional and stored.any())
        actual.setdefault(name, []).append(got)
    if not judged:
        return Execution("skipped", "the emulator ran out of time before any result was complete")
    for n in range(max(map(len, actual.values()), default=0)):
        results = {name: arrays[n % len(arrays)] for name, arrays in actual.items()}
        if found := mismatches(kernel, inputs, expected, results, rounding=rounding):
            wrong = tuple(mismatch.tensor for mismatch in found)
            return Execution(
                "mismatch", str(found[0]), found[0], wrong=wrong, also_wrote=tuple(also_wrote)
            )
    return Execution("match", finite=finite_share(dict(expected)), also_wrote=tuple(also_wrote))


def _changed(tensor: Tensor, after: Array, before: Array | None) -> Array:
    """Which elements no longer have the bits that they started with."""
    bits = np.dtype(f"u{tensor.dtype.real.size}")
    start = np.full(bits.itemsize, UNWRITTEN, np.uint8) if before is None else before.reshape(-1)
    changed = after.reshape(-1).view(bits) != start.view(bits)
    if tensor.dtype.kind == "complex":
        changed = changed[::2] | changed[1::2]
    return changed.reshape(tensor.shape)
