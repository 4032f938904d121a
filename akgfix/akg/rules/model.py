"""Predict what AKG does with a kernel, without running it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from akgfix.akg.rules import ascend, cpu, diagnose, facts
from akgfix.akg.rules.hazards import aborts, hazards
from akgfix.akg.rules.renamed import changed_meanings
from akgfix.akg.rules.unfuse import with_flags
from akgfix.akg.rules.vectorization import Band, lead_of, outcome, shared_by
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.ops import OPERATORS
from akgfix.vectorize.analysis import Analysis

AnyAnalysis = TypeVar("AnyAnalysis", bound=Analysis)
_THREADS = 1024  # in the largest block
_MULTIPROCESSORS = 80  # AKG's own default, a V100's


@dataclass(frozen=True, slots=True)
class Prediction:
    vectorized: frozenset[int]  # the filters that get vector accesses
    findings: tuple[Finding, ...]


def multiprocessors(kernel: Kernel | None) -> int:
    count = kernel.target_info.get("sm_count") if kernel else None
    return count if isinstance(count, int) and count > 0 else _MULTIPROCESSORS


def predict(analysis: Analysis) -> Prediction:
    kernel = analysis.kernel
    findings = [*hazards(kernel).values(), *aborts(kernel)]
    if any(OPERATORS[op.name].family == "contraction" for op in kernel.ops):
        # Products take another path in AKG, which copies tiles with vectors.
        return Prediction(
            frozenset(part.number for part in analysis.filters), diagnose.predicted(findings)
        )
    vectorized: set[int] = set()
    inputs = {tensor.name for tensor in kernel.inputs}
    for bands in facts.from_kernel(analysis):
        shared = shared_by(bands, lead_of(bands))
        lanes = {band: outcome(band, shared).lanes for band in bands}
        vectorized |= {band.filter for band in bands if lanes[band] > 1}
        if not kernel.stitched:
            findings += diagnose.sibling_findings(bands, shared, lanes)
            findings += _launch_findings(bands, shared.lead, inputs, multiprocessors(kernel))
    return Prediction(frozenset(vectorized), diagnose.predicted(findings))


def _launch_findings(
    bands: Sequence[Band], lead: Band | None, inputs: set[str], sms: int
) -> Iterator[Finding]:
    if not lead:
        return
    serial = not lead.coincident and not any(s.combine for s in lead.statements)
    blocks = 1 if serial else -(-lead.size // _THREADS)
    threaded = any(band.coincident for band in bands)
    for band in sorted(bands, key=lambda band: -band.size):
        if diagnose.starved(band, blocks, min(lead.size, _THREADS), sms):
            launch = "1 block" if serial else f"about {lead.size:,} threads"
            yield diagnose.launch_finding(band, lead, launch)
        unguarded = band.scalar or not (band.coincident or any(s.combine for s in band.statements))
        if not unguarded or not threaded:
            continue
        for statement in band.statements:
            name = statement.write.tensor.name
            if name in inputs and any(a.tensor.name == name for a in statement.accesses[:-1]):
                message = f"every thread updates {name} in place, unguarded, which is a race"
                yield finding("race", band.filter, message, diagnose.SPLIT, at_most="warning")
                break
        else:
            yield diagnose.repeat_finding(band, "all threads", band.size)


def with_predictions(analysis: AnyAnalysis) -> AnyAnalysis:
    """Unless AKG would compile it for another kind of machine, or not at all, as it has symbols."""
    kernel = analysis.kernel
    analysis = replace(analysis, findings=(*analysis.findings, *changed_meanings(kernel)))
    if analysis.target.process != kernel.process or analysis.schedule.program.symbols:
        return analysis
    if kernel.process == "cuda":
        return replace(analysis, findings=analysis.findings + predict(analysis).findings)
    found = [*hazards(kernel).values(), *aborts(kernel)]
    for bands in facts.from_kernel(analysis):
        found += (cpu.serial_findings if kernel.process == "cpu" else ascend.expected)(bands)
    findings = with_flags(diagnose.predicted(found), kernel)
    return replace(analysis, findings=analysis.findings + findings)
