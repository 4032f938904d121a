"""Run AKG's code, and compare what it computes with the NumPy meaning."""

from __future__ import annotations

import math
import shutil
from collections.abc import Mapping
from dataclasses import replace

from akgfix.akg.audit.kernel import Audit
from akgfix.akg.source import run
from akgfix.akg.source.code import Code
from akgfix.ir.arrays import Array, np
from akgfix.ir.findings import finding
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops.arguments import Arguments, arguments_of
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import UNWRITTEN, FaultError
from akgfix.runtime.place import Place
from akgfix.support.errors import AkgfixError
from akgfix.testing.compare import compare
from akgfix.testing.inputs import finite_share, sample
from akgfix.testing.memory import footprint
from akgfix.testing.tolerance import Rounding
from akgfix.testing.verdict import Execution

MEMORY = 2048  # MB
SECONDS = 20.0  # of emulation, after which the blocks that have run are a sample


def executed(audit: Audit, headers: str = "", memory: int = MEMORY) -> Audit:
    """`headers` is the folder of AKG's own. Without it, a dump gets stand-ins."""
    if not audit.kernel or not audit.code:
        return replace(audit, execution=Execution("skipped", audit.code_proof.reason))
    execution = execute_code(audit.kernel, audit.code, audit.headers or headers, memory)
    findings = audit.findings
    if execution.status == "mismatch":
        findings += (finding("mismatch", None, f"when AKG's code runs, {execution.reason}"),)
    return replace(audit, execution=execution, findings=findings)


def execute_code(
    kernel: Kernel, code: Code, headers: str = "", memory: int = MEMORY, seconds: float = SECONDS
) -> Execution:
    """At the true shapes, since they are written into the code."""
    arguments, gpu = arguments_of(kernel), find_gpu()
    copies = sum(slot.nbytes for slot in arguments.slots) + sum(code.workspace)
    needed = math.ceil((footprint(kernel, rounding=Rounding.FOREIGN) + copies) / 2**20)
    if needed > memory:
        return Execution("skipped", f"it needs {needed:,} MB; raise --memory")
    if isinstance(gpu, Gpu) and not shutil.which("nvcc"):
        gpu = "nvcc is not on the PATH"
    place = Place(gpu.name) if isinstance(gpu, Gpu) else Place(why_emulated=gpu)
    slots, blocks = arguments.slots, code.launch.blocks
    try:
        inputs, expected = sample(kernel, 0)
        if isinstance(gpu, Gpu):
            ran = run.on_gpu(code, slots, inputs, slots, headers, gpu)
            after, done = ran.results, blocks
            place = replace(place, seconds=ran.seconds if headers else None)
        else:
            after, done = run.emulated(code, slots, inputs, headers, seconds)
    except AkgfixError as error:
        return Execution("skipped", str(error))
    except FaultError as fault:
        return Execution("mismatch", str(fault), place=place)
    verdict = _judged(kernel, arguments, inputs, expected, after, done == blocks)
    return replace(verdict, place=place, blocks=(done, blocks))


def _judged(
    kernel: Kernel,
    arguments: Arguments,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    after: Mapping[str, Array],
    is_whole: bool,
) -> Execution:
    actual: dict[str, list[Array]] = {}  # several for an output that is listed again
    judged = is_whole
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
        if not is_whole and slot.name in arguments.zeroed:
            stored[...] = False  # every block adds to it
        if not is_whole or (slot.name in arguments.optional and not stored.any()):
            np.copyto(got, expected[name], where=~stored)
        judged |= bool(stored.any())
        actual.setdefault(name, []).append(got)
    if not judged:
        return Execution("skipped", "the emulator ran out of time before any result was complete")
    for n in range(max(map(len, actual.values()), default=0)):
        results = {name: arrays[n % len(arrays)] for name, arrays in actual.items()}
        if mismatch := compare(kernel, inputs, expected, results, rounding=Rounding.FOREIGN):
            return Execution("mismatch", str(mismatch), mismatch)
    return Execution("match", finite=finite_share(dict(expected)))


def _changed(tensor: Tensor, after: Array, before: Array | None) -> Array:
    """Which elements no longer have the bits that they started with."""
    bits = np.dtype(f"u{tensor.dtype.real.size}")
    start = np.full(bits.itemsize, UNWRITTEN, np.uint8) if before is None else before.reshape(-1)
    changed = after.reshape(-1).view(bits) != start.view(bits)
    if tensor.dtype.kind == "complex":
        changed = changed[::2] | changed[1::2]
    return changed.reshape(tensor.shape)
