"""Remedies that hold: `fix` and `tune` are tried before a finding promises them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from akgfix.akg.analysis import Analysis
from akgfix.akg.rules.speed import gains, is_slow
from akgfix.ir.findings import Finding
from akgfix.mapping.cost.model import Estimate
from akgfix.repair.fix.proposal import analyzed, proposal, with_true_remedies
from akgfix.support.errors import AkgfixError
from akgfix.support.units import duration

if TYPE_CHECKING:
    from akgfix.akg.audit.result import Audit

_TRIED = 3  # of the best settings, until one is proved
_ENOUGH = 0.9  # of the time lost. If `fix` wins back as much, `tune` is not tried


def advised_analysis(analysis: Analysis) -> Analysis:
    findings, time = (
        with_true_remedies(analysis.kernel, analysis.findings, analysis),
        analysis.estimate,
    )
    if time and is_slow(time):
        time = _with_savings(analysis, time, findings, None)
        findings = _with_best_remedy(findings, time, "tune")
    return replace(analysis, estimate=time, findings=findings)


def advised_audit(audit: Audit) -> Audit:
    if not audit.kernel:
        return audit
    findings, time = with_true_remedies(audit.kernel, audit.findings), audit.estimate
    if time and is_slow(time):
        time = _with_savings(analyzed(audit.kernel, time.card), time, findings, audit)
        findings = _with_best_remedy(findings, time, "tune --akg")  # which sees the same bands
    return replace(audit, estimate=time, findings=findings)


def _with_savings(
    analysis: Analysis, time: Estimate, findings: tuple[Finding, ...], audit: Audit | None
) -> Estimate:
    """Both commands are tried without compiling. `tune` takes the bands of the audit."""

    def saved(after: Estimate | None) -> float:
        return min(time.seconds - after.seconds, time.lost) if after and gains(time, after) else 0

    try:
        proposed = proposal(analysis, [f for f in findings if f.severity != "note"], has_akg=False)
        time = replace(
            time, fix_saves=0 if isinstance(proposed, str) else saved(proposed[0].estimate)
        )
        if time.fix_saves < _ENOUGH * time.lost:
            from akgfix.repair.tune.search import estimated

            tuning = estimated(analysis, time.card, audit, has_akg=False, most=_TRIED)
            time = replace(time, tune_saves=saved(tuning.estimates[-1]) if tuning.chosen else 0)
    except AkgfixError:
        pass  # then neither command would do anything
    return time


def _with_best_remedy(
    findings: tuple[Finding, ...], time: Estimate, tune: str
) -> tuple[Finding, ...]:
    command = "fix" if time.fix_saves >= time.tune_saves else tune

    def remedy(own: str) -> str:
        if time.saves:
            return f"akgfix {command} wins back about {duration(time.saves)}"
        return f"{own}; akgfix tune --akg may find a setting"

    return tuple(replace(f, remedy=remedy(f.remedy)) if f.code == "slow" else f for f in findings)
