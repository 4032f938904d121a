"""Settings for a CPU, where the one that matters is the width of a register."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from akgfix.akg.audit.execution import between_compiles, executed
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.timing import CPU, best_times
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.tuning import repository
from akgfix.codegen.c import c_source
from akgfix.ir.graph import Kernel
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import plan_for
from akgfix.repair.tune.candidates import Candidate, Group
from akgfix.repair.tune.check import audit_with
from akgfix.runtime.cached import cores
from akgfix.runtime.host import run_on_host
from akgfix.testing.inputs import sample
from akgfix.testing.proofs import prove_plan
from akgfix.testing.shrink import shrunk
from akgfix.vectorize.analysis import Analysis

_TIMED_BYTES = 256 << 20
_BITS = (64, 128, 256, 512)
_GAIN = 0.9  # of AKG's own time, which a setting must get below


def register_widths(analysis: Analysis) -> Group:
    """Ranked by the time of our own C. That is a hint, and says too little of AKG's to be kept."""
    kernel, pruned = analysis.kernel, Counter[str]()
    small = shrunk(kernel, _TIMED_BYTES, analysis.target.vector_bytes)
    inputs, seen, candidates = sample(small, 0)[0], [], []
    for size in (size for size in (64, 32, 16, 8) if size <= analysis.target.vector_bytes):
        plan = plan_for(small, replace(analysis.target, vector_bytes=size))
        decisions = plan.vectorization.decisions
        if decisions in seen:
            pruned["it gives the same plan as a wider one"] += 1
        elif prove_plan(plan, mapped := mapped_for(plan)).status != "proved":
            pruned["it is not proved"] += 1
        else:
            seconds = run_on_host(c_source(mapped, kernel.name), inputs, (), False, 7).seconds
            lanes = max(decision.lanes for decision in decisions.values())
            detail = f"{1e3 * seconds:.3f} ms as akgfix's C"
            if small is not kernel:
                detail += ", shrunk"
            candidates.append(Candidate({"vector_length": 8 * size}, lanes, seconds, detail))
        seen.append(decisions)
    filters = tuple(part.number for part in analysis.filters)
    return Group(
        repository.key_of(kernel), filters, tuple(sorted(candidates, key=lambda c: c.score)), pruned
    )


def raced(analysis: Analysis, akg: Akg) -> tuple[Group, Audit, Audit | None]:
    """The widths that AKG compiles to a right binary, fastest first, and AKG's own kernel.

    Last comes the kernel with the first of them, if that is clearly faster.
    """
    kernel, key = analysis.kernel, repository.key_of(analysis.kernel)
    group = Group(key, tuple(part.number for part in analysis.filters), (), Counter())
    before = executed(audit_kernel(kernel, akg), how=between_compiles(akg))
    if why := _fault(before):
        return replace(group, why_none=f"AKG's own kernel is no measure: {why}"), before, None
    if any(op.name == "BatchMatMul" for op in kernel.ops):
        why = "any entry for a BatchMatMul makes AKG add GPU tiles, and crash or go wrong"
        return replace(group, why_none=why), before, None
    audits = {0: before}
    for bits in _BITS:
        audit = audit_with(
            kernel, akg, repository.with_entries({}, [(key, {"vector_length": bits})])
        )
        if any(audit.binary == other.binary for other in audits.values()):
            group.pruned["AKG makes the same binary as without it, or with another"] += 1
        elif why := _fault(audit := executed(audit, how=between_compiles(akg))):
            group.pruned[why] += 1
        else:
            audits[bits] = audit
    times = best_times(kernel, [audit.binary for audit in audits.values() if audit.binary], 1)
    pairs = zip(audits.items(), times, strict=True)
    audits = {bits: replace(a, device=f"one thread of {CPU}", seconds=t) for (bits, a), t in pairs}
    before, ranked = audits.pop(0), sorted(audits, key=lambda bits: audits[bits].seconds or 0)
    group = replace(group, candidates=tuple(_candidate(bits, audits[bits]) for bits in ranked))
    best = audits[ranked[0]] if ranked else None
    return group, before, best if best and _wins(kernel, before, best) else None


def _fault(audit: Audit) -> str:
    assert audit.execution
    if audit.error:
        return f"AKG aborted: {audit.error}"
    run = audit.execution
    return "" if run.agreed else f"its run gives {run.status}: {run.reason}"


def _candidate(bits: int, audit: Audit) -> Candidate:
    lanes, seconds = max(filter.lanes for filter in audit.filters), audit.seconds or 0.0
    return Candidate({"vector_length": bits}, lanes, seconds, "AKG's binary", seconds)


def _wins(kernel: Kernel, before: Audit, after: Audit) -> bool:
    """The best of several looks better than it is, so it must win afresh, and on all cores too."""
    assert before.binary and after.binary and before.seconds and after.seconds
    if after.seconds >= _GAIN * before.seconds:
        return False
    for threads, gain in ((1, _GAIN), (cores(), 1.0), (1, _GAIN)):
        old, new = best_times(kernel, [before.binary, after.binary], threads)
        if new >= gain * old:
            return False
    return True
