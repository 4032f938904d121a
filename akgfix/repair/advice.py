"""Remedies that hold: `fix` and `tune` are tried before a finding promises them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from akgfix.akg.analysis import Analysis
from akgfix.akg.rules.diagnose import FIX_DOES
from akgfix.akg.rules.speed import gains, is_slow
from akgfix.ir.findings import Finding
from akgfix.ir.gpus import Card
from akgfix.mapping.cost.model import Estimate
from akgfix.repair.fix.proposal import analyzed, is_wrong, proposal, with_true_remedies
from akgfix.support.errors import AkgfixError
from akgfix.support.units import duration

if TYPE_CHECKING:
    from akgfix.akg.audit.result import Audit

_MOST_OPS = 500  # beyond which the trials would take longer than an analysis should
_TRIED = 3  # of the best settings, until one is proved
_ENOUGH = 0.9  # of the time lost. If `fix` wins back as much, `tune` is not tried


def advised_analysis(analysis: Analysis) -> Analysis:
    if not _is_to_try(analysis.findings, analysis.estimate):
        return analysis
    findings, time = _advice(analysis, analysis.findings, analysis.estimate, None)
    return replace(analysis, estimate=time, findings=findings)


def advised_audit(audit: Audit) -> Audit:
    if not audit.kernel or not _is_to_try(audit.findings, audit.estimate):
        return audit
    try:
        analysis = analyzed(audit.kernel, audit.estimate.card if audit.estimate else None)
    except AkgfixError:
        return audit
    findings, time = _advice(analysis, audit.findings, audit.estimate, audit)
    return replace(audit, estimate=time, findings=findings)


def _is_to_try(findings: tuple[Finding, ...], time: Estimate | None) -> bool:
    return bool(time and is_slow(time)) or any(f.remedy.endswith(FIX_DOES) for f in findings)


def _advice(
    analysis: Analysis, findings: tuple[Finding, ...], time: Estimate | None, audit: Audit | None
) -> tuple[tuple[Finding, ...], Estimate | None]:
    """Both commands are tried without compiling. `tune` takes the bands of the audit."""
    is_small = len(analysis.kernel.ops) <= _MOST_OPS
    if not is_small and not _is_to_try(findings, None):
        return findings, time
    original = analysis if is_small else replace(analysis, estimate=None)
    serious = [f for f in findings if f.severity != "note"]
    try:
        found = proposal(original, serious, has_akg=is_wrong(serious) or not original.estimate)
    except AkgfixError:
        found = ""
    findings = with_true_remedies(findings, analysis, found)
    if not time or not is_slow(time) or not is_small:
        return findings, time
    saved = 0 if isinstance(found, str) else _saved(time, found[0].estimate)
    time = replace(time, fix_saves=saved, tried=("fix",))
    needs_akg = True
    if time.fix_saves < _ENOUGH * time.lost:
        time = replace(time, tried=("fix", "tune"))
        with suppress(AkgfixError):  # then `tune` would do nothing
            tuned, needs_akg = _tuned(analysis, time.card, audit)
            time = replace(time, tune_saves=_saved(time, tuned))
    return _with_best_remedy(findings, time, "tune --akg" if needs_akg else "tune"), time


def _tuned(analysis: Analysis, card: Card, audit: Audit | None) -> tuple[Estimate | None, bool]:
    """The time with the best setting, and whether `tune` needs AKG to find that."""
    from akgfix.repair.tune.cuda import tuned_time
    from akgfix.repair.tune.groups import Groups

    dumped = audit if audit and audit.parts else None
    for may_guess in (False,) if dumped else (False, True):
        groups = Groups(analysis, dumped, card, may_guess)
        if not all(isinstance(bands, str) for bands in groups.bands):
            own = audit.estimate if audit and audit.estimate else groups.default
            return tuned_time(groups, own, _TRIED), may_guess or bool(audit)
    return None, True


def _saved(time: Estimate, after: Estimate | None) -> float:
    return min(time.seconds - after.seconds, time.lost) if after and gains(time, after) else 0


def _with_best_remedy(
    findings: tuple[Finding, ...], time: Estimate, tune: str
) -> tuple[Finding, ...]:
    command = "fix" if time.fix_saves >= time.tune_saves else tune

    def remedy(own: str) -> str:
        if time.saves:
            return f"akgfix {command} wins back about {duration(time.saves)}"
        return f"{own}; akgfix tune --akg may find a setting"

    return tuple(replace(f, remedy=remedy(f.remedy)) if f.code == "slow" else f for f in findings)
