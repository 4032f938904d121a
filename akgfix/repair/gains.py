"""What `fix` and `tune` would win back of a slow kernel's time."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from akgfix.akg.analysis import Analysis
from akgfix.akg.rules.speed import is_slow
from akgfix.ir.findings import Finding
from akgfix.mapping.cost.model import Estimate
from akgfix.repair.fix.proposal import proposal
from akgfix.support.errors import AkgfixError
from akgfix.support.units import duration

if TYPE_CHECKING:
    from akgfix.akg.audit.result import Audit


def with_gains(
    analysis: Analysis, time: Estimate, findings: tuple[Finding, ...], audit: Audit | None = None
) -> tuple[Estimate, tuple[Finding, ...]]:
    """Both are tried as they work without AKG. The remedy of `slow` names the better one."""
    if not is_slow(time):
        return time, findings
    from akgfix.repair.tune.search import estimated

    try:
        proposed = proposal(analysis, [f for f in findings if f.severity != "note"], has_akg=False)
        tuned = estimated(analysis, time.card, audit, has_akg=False, most=3).estimates
    except AkgfixError:
        return time, findings
    fixed = None if isinstance(proposed, str) else proposed[0].estimate
    by_fix, by_tune = (
        min(max(time.seconds - after.seconds, 0), time.lost) if after else 0
        for after in (fixed, tuned[1] if len(tuned) > 1 else None)
    )
    saved, command = max((by_fix, "fix"), (by_tune, "tune"))

    def remedy(own: str) -> str:
        if saved:
            return f"akgfix {command} wins back about {duration(saved)}"
        return f"{own}; akgfix tune --akg may find a setting"

    told = (replace(f, remedy=remedy(f.remedy)) if f.code == "slow" else f for f in findings)
    return replace(time, fix_saves=by_fix, tune_saves=by_tune), tuple(told)
