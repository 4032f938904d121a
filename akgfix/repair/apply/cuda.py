"""Candidates for a cached CUDA kernel, and their race with it on a GPU."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from akgfix.akg.audit.execution import execute_code, execute_ptx
from akgfix.akg.audit.kernel import audit_compiled
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.compiler.runner import Compiled
from akgfix.akg.dumps.cache import ptx_of
from akgfix.akg.rules.speed import is_slow
from akgfix.akg.source.run import for_nvcc
from akgfix.binaries.checked import binary_from, ptx_target, tested
from akgfix.binaries.own import own_estimate, own_schedule
from akgfix.ir.arrays import Array
from akgfix.ir.graph import Kernel, Tensor
from akgfix.mapping.cost.model import Estimate
from akgfix.ops.arguments import arguments_of
from akgfix.repair.apply.candidates import (
    Cached,
    Maker,
    Race,
    Replacement,
    evidence_of,
    meta_file_for,
)
from akgfix.repair.apply.options import Options
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.runtime.host import SECONDS, FaultError
from akgfix.runtime.ptx import Ptx, compiled_to_ptx, loaded_ptx
from akgfix.support.errors import UnsupportedError
from akgfix.testing.inputs import draw

_TIMED_GAIN = 0.9
_OLDEST_GPU = 70  # a V100, for a kernel that names none


def own(cached: Cached, options: Options) -> Replacement:
    """Only with --all may it keep a counter of finished blocks, which two streams would share."""
    kernel, run = cached.kernel, cached.audit.execution
    mapped = partial(own_schedule, kernel, run.also_wrote if run else ())
    code = mapped(is_stateless=not options.all)
    if code.launches > 1 and (cached.is_wrong or cached.risk):
        code = mapped(is_stateless=True)
    made = binary_from(code, _limits(cached))
    assert isinstance(made.code, Ptx)

    def checked() -> str:
        evidence, gpu = evidence_of(tested(made, options.full_run), cached), find_gpu()
        where = f"on {gpu.name}" if isinstance(gpu, Gpu) else f"in the emulator, as {gpu}"
        return f"is proved and {evidence} {where}"

    return _candidate(cached, "akgfix", made.code, checked, own_estimate(code, options.card))


def _limits(cached: Cached) -> bytes:
    """PTX with the newest version and target that the cache's driver and GPU are known to take."""
    return ptx_target(cached.kernel) if cached.audit.error else ptx_of(cached.entry).data


def from_akg(
    cached: Cached, options: Options, by: Maker, compiled: Compiled, kernel: Kernel
) -> Replacement:
    audit = with_estimate(audit_compiled(kernel, compiled), options.card)
    code, proof = audit.code, audit.code_proof
    if not code or proof.status != "proved":
        raise UnsupportedError(
            f"its source is {proof.status}: {proof.reason or proof.witnesses[0].message}"
        )
    data = compiled_to_ptx(for_nvcc(code), _limits(cached), compiled.headers)
    ptx = Ptx(data, f"{kernel.name}_kernel0", code.launch.grid, code.launch.block, code.workspace)

    def checked() -> str:
        if isinstance(gpu := find_gpu(), Gpu):
            run = execute_ptx(cached.kernel, ptx, options.full_run)
            return f"is proved and {evidence_of(run, cached)} on {gpu.name}"
        run = execute_code(cached.kernel, code, audit.headers, options.full_run, SECONDS)
        return f"is proved and {evidence_of(run, cached)} in the emulator, as {gpu}"

    return _candidate(cached, by, ptx, checked, audit.estimate)


def _candidate(
    cached: Cached, by: Maker, ptx: Ptx, checked: Callable[[], str], time: Estimate | None
) -> Replacement:
    meta = {key: value for key, value in cached.meta.items() if key != "workspace"}
    for kind, sizes in (("block", ptx.grid), ("thread", ptx.block)):
        meta |= {f"{kind}Idx.{axis}": size for axis, size in zip("xyz", sizes, strict=True)}
    if ptx.workspace:
        meta["workspace"] = {"num": len(ptx.workspace), "size": list(ptx.workspace)}
    return Replacement(
        by, {".ptx": ptx.data, ".json": meta_file_for(meta, ptx.data)}, ptx, checked, time
    )


def is_worth_tuning(cached: Cached) -> bool:
    return bool(cached.audit.estimate and is_slow(cached.audit.estimate))


def race(cached: Cached, candidate: Replacement) -> Race:
    assert isinstance(candidate.code, Ptx)
    old, gpu = ptx_of(cached.entry), find_gpu()
    if isinstance(gpu, Gpu) and old.parameters:
        slots, inputs = arguments_of(cached.kernel).slots, draw(cached.kernel)
        try:
            before, after = (_seconds(x, slots, inputs) for x in (old, candidate.code))
        except FaultError as fault:
            raise UnsupportedError(str(fault)) from None
        lack = f"does not save {1 - _TIMED_GAIN:.0%} of the time" * (after >= _TIMED_GAIN * before)
        return Race({f"on {gpu.name}": (before, after)}, lack)
    theirs, ours = cached.audit.estimate, candidate.estimate
    if not theirs or not ours or theirs.work.demand.caveat:
        why = theirs.work.demand.caveat if theirs else "there is no estimate"
        raise UnsupportedError(f"there is no GPU, and {why}")
    # An estimate wins nothing. It only ranks the candidates for a kernel that must go.
    times = {f"by the estimate for {theirs.card.title}": (theirs.seconds, ours.seconds)}
    return Race(times, "has not been timed")


def _seconds(ptx: Ptx, slots: Sequence[Tensor], inputs: Mapping[str, Array]) -> float:
    with loaded_ptx(ptx, slots) as loaded:
        return loaded.run(inputs).seconds
