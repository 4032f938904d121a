"""The time of the kernel that AKG really made."""

from __future__ import annotations

from dataclasses import replace

from akgfix.akg.analysis import analyze
from akgfix.akg.audit.result import Audit
from akgfix.akg.rules.diagnose import predicted
from akgfix.akg.rules.launch import Known, predicted_work
from akgfix.akg.rules.speed import is_slow, slow_findings, weighed
from akgfix.akg.source.code import Code
from akgfix.akg.source.proof import mapped_source
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.counts import counts_of
from akgfix.mapping.cost.demand import demand_of
from akgfix.mapping.cost.model import Work, estimate
from akgfix.poly.statements import program_of


def source_work(kernel: Kernel, code: Code) -> Work | None:
    """None if the source cannot be read."""
    demand = demand_of(kernel, program_of(kernel))
    mapped = None if demand.products else mapped_source(kernel, code)
    return Work(demand, counts_of(mapped.launches[0]), code.launch.threads) if mapped else None


def with_estimate(audit: Audit, card: Card) -> Audit:
    """From the source. Without that, from the predicted tiles under the real launch."""
    kernel, launch = audit.kernel, audit.launch
    is_possible = all(finding.code != "impossible-launch" for finding in audit.findings)
    if audit.process != "cuda" or audit.replaced or not (kernel and launch and is_possible):
        return audit
    real = source_work(kernel, audit.code) if audit.code else None
    known = Known(launch.blocks, launch.threads, None if audit.analysis else audit.vector_bytes)
    time = estimate(real or predicted_work(audit.analysis or analyze(kernel), known=known), card)
    filters = [filter.ours for filter in audit.filters]
    if is_slow(time) and not filters:
        filters = list((audit.analysis or analyze(kernel)).filters)
    slow = slow_findings(time, filters)
    findings = (*weighed(audit.findings, time), *(slow if real else predicted(slow)))
    return replace(audit, estimate=time, findings=findings)
