"""Candidates for a cached CUDA kernel, and their race with it: on a GPU, or by the estimate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from akgfix.akg.audit.execution import execute_code, execute_ptx, execute_through
from akgfix.akg.audit.kernel import audit_compiled
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.dumps.cache import ptx_of
from akgfix.akg.rules.speed import is_slow
from akgfix.akg.source.run import for_nvcc
from akgfix.codegen.cuda import CudaSource
from akgfix.ir.arrays import Array
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.model import Estimate
from akgfix.ops.arguments import arguments_of
from akgfix.repair.apply.candidates import (
    Cached,
    Candidate,
    Maker,
    Race,
    meta_file_for,
    require_match,
)
from akgfix.repair.apply.options import Options
from akgfix.repair.apply.own import own_cuda, own_estimate, own_schedule, require_proved
from akgfix.runtime.emulator import RECORD_BYTES, emulated
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import SECONDS, FaultError, run_on_host
from akgfix.runtime.ptx import Ptx, compiled_to_ptx, run_ptx
from akgfix.support.errors import UnsupportedError
from akgfix.testing.inputs import draw
from akgfix.testing.tolerance import Rounding

_TIMED_GAIN = 0.9
_ESTIMATED_GAIN, _LEAST_SAVED = 0.7, 2e-6  # of the time, and seconds. Less is within its error


def own(cached: Cached, options: Options) -> Candidate:
    kernel, run = cached.kernel, cached.audit.execution
    code = own_schedule(kernel, run.also_wrote if run else ())
    source, workspace = own_cuda(code), tuple(max(t.nbytes, 1) for t in code.workspace)
    (call,), data = source.launches, compiled_to_ptx(source.text, ptx_of(cached.entry).data)
    ptx = Ptx(data, call.function, call.grid, call.block, workspace)
    rounding = Rounding.REORDERED if source.atomic else Rounding.OURS

    def checked() -> str:
        require_proved(code)
        if isinstance(gpu := find_gpu(), Gpu):
            require_match(execute_ptx(kernel, ptx, options.memory, rounding))
            return f"is proved and matches NumPy on {gpu.name}"
        tables = RECORD_BYTES * sum(t.size for t in source.buffers if t.name in source.written)
        run = partial(_emulated, kernel, source)
        require_match(
            execute_through(kernel, run, options.memory, rounding, tables + sum(workspace))
        )
        return f"is proved and matches NumPy in the emulator, as {gpu}"

    return _candidate(cached, "akgfix", ptx, checked, own_estimate(code, options.card))


def _emulated(kernel: Kernel, source: CudaSource, before: Mapping[str, Array]) -> dict[str, Array]:
    pairs = list(zip(arguments_of(kernel).slots, source.buffers, strict=False))
    inputs = {own.name: before[slot.name] for slot, own in pairs if slot.name in before}
    after = run_on_host(emulated(source), inputs, [own for _, own in pairs]).results
    return {
        slot.name: after[own.name].reshape(-1).view(slot.dtype.numpy).reshape(slot.shape)
        for slot, own in pairs
    }


def from_akg(
    cached: Cached, options: Options, by: Maker, compiled: Compiled, kernel: Kernel
) -> Candidate:
    audit = with_estimate(audit_compiled(kernel, compiled), options.card)
    code, proof = audit.code, audit.code_proof
    if not code or proof.status != "proved":
        raise UnsupportedError(
            f"its source is {proof.status}: {proof.reason or proof.witnesses[0].message}"
        )
    data = compiled_to_ptx(for_nvcc(code), ptx_of(cached.entry).data, compiled.headers)
    ptx = Ptx(data, f"{kernel.name}_kernel0", code.launch.grid, code.launch.block, code.workspace)

    def checked() -> str:
        if isinstance(gpu := find_gpu(), Gpu):
            require_match(execute_ptx(cached.kernel, ptx, options.memory))
            return f"is proved and matches NumPy on {gpu.name}"
        require_match(execute_code(cached.kernel, code, audit.headers, options.memory, SECONDS))
        return f"is proved and matches NumPy in the emulator, as {gpu}"

    return _candidate(cached, by, ptx, checked, audit.estimate)


def _candidate(
    cached: Cached, by: Maker, ptx: Ptx, checked: Callable[[], str], time: Estimate | None
) -> Candidate:
    meta = {key: value for key, value in cached.meta.items() if key != "workspace"}
    for kind, sizes in (("block", ptx.grid), ("thread", ptx.block)):
        meta |= {f"{kind}Idx.{axis}": size for axis, size in zip("xyz", sizes, strict=True)}
    if ptx.workspace:
        meta["workspace"] = {"num": len(ptx.workspace), "size": list(ptx.workspace)}
    return Candidate(
        by, {".ptx": ptx.data, ".json": meta_file_for(meta, ptx.data)}, ptx, checked, time
    )


def is_worth_tuning(cached: Cached) -> bool:
    return bool(cached.audit.estimate and is_slow(cached.audit.estimate))


def race(cached: Cached, candidate: Candidate) -> Race:
    assert isinstance(candidate.code, Ptx)
    old, gpu = ptx_of(cached.entry), find_gpu()
    if isinstance(gpu, Gpu) and old.parameters:
        slots, inputs = arguments_of(cached.kernel).slots, draw(cached.kernel)
        try:
            before, after = (run_ptx(x, slots, inputs, ()).seconds for x in (old, candidate.code))
        except FaultError as fault:
            raise UnsupportedError(str(fault)) from None
        return Race({f"on {gpu.name}": (before, after)}, after < _TIMED_GAIN * before)
    theirs, ours = cached.audit.estimate, candidate.estimate
    if not theirs or not ours or theirs.work.demand.caveat:
        why = theirs.work.demand.caveat if theirs else "there is no estimate"
        raise UnsupportedError(f"there is no GPU, and {why}")
    before, after = theirs.seconds, ours.seconds
    is_won = after < min(_ESTIMATED_GAIN * before, before - _LEAST_SAVED)
    return Race({f"by the estimate for {theirs.card.title}": (before, after)}, is_won)
