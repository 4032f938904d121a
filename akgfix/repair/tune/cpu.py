"""Settings for a CPU, ranked by the time of our own C."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from akgfix.akg.tuning import repository
from akgfix.codegen.c import c_source
from akgfix.mapping.cpu import on_cpu
from akgfix.repair.tune.candidates import Candidate, Group
from akgfix.runtime.host import run_on_host
from akgfix.testing.inputs import sample
from akgfix.testing.proofs import prove_plan
from akgfix.testing.shrink import shrunk
from akgfix.vectorize.analysis import Analysis, plan_for

_TIMED_BYTES = 256 << 20


def register_widths(analysis: Analysis) -> Group:
    """On a CPU the one setting is the register width. Each is planned, proved and timed."""
    kernel, pruned = analysis.kernel, Counter[str]()
    small = shrunk(kernel, _TIMED_BYTES, analysis.target.vector_bytes)
    inputs, seen, candidates = sample(small, 0)[0], [], []
    for size in (size for size in (64, 32, 16, 8) if size <= analysis.target.vector_bytes):
        plan = plan_for(small, replace(analysis.target, vector_bytes=size))
        if plan.decisions in seen:
            pruned["it gives the same plan as a wider one"] += 1
        elif prove_plan(plan, "c").status != "proved":
            pruned["it is not proved"] += 1
        else:
            seconds = run_on_host(c_source(on_cpu(plan), kernel.name), inputs, (), False, 7).seconds
            lanes = max(decision.lanes for decision in plan.decisions.values())
            detail = f"{1e3 * seconds:.3f} ms in our C back end" + ", shrunk" * (
                small is not kernel
            )
            candidates.append(Candidate({"vector_length": 8 * size}, lanes, seconds, detail))
        seen.append(plan.decisions)
    filters = tuple(part.number for part in analysis.filters)
    return Group(
        repository.key_of(kernel), filters, tuple(sorted(candidates, key=lambda c: c.score)), pruned
    )
