"""Propose settings, and check the best of them with AKG and a GPU where those are at hand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.audit.timing import faster, timed
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.rules.speed import gains
from akgfix.akg.tuning import repository
from akgfix.akg.tuning.repository import Attrs, Key
from akgfix.ir.findings import Finding
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.model import Estimate
from akgfix.repair.tune.candidates import Group
from akgfix.repair.tune.check import audit_with
from akgfix.repair.tune.cpu import raced, register_widths
from akgfix.repair.tune.cuda import gaining, picked, ranked
from akgfix.repair.tune.groups import Groups
from akgfix.support.errors import UnsupportedError

_COMPILED, _TIMED = 4, 8  # of the best settings, without a GPU and with one


@dataclass(frozen=True, eq=False)
class Tuning:
    analysis: Analysis
    groups: tuple[Group, ...]
    chosen: tuple[tuple[Key, Attrs], ...]
    before: Audit | None = None
    after: Audit | None = None  # with the chosen settings
    failures: tuple[str, ...] = ()  # of the candidates that AKG compiled
    findings: tuple[Finding, ...] = ()
    estimates: tuple[Estimate, ...] = ()  # of AKG's own kernel, and of the tuned one

    @property
    def ranked_by(self) -> str:
        is_timed = any(c.seconds for group in self.groups for c in group.candidates)
        return "time" if is_timed or self.analysis.target.name != "cuda" else "estimate"

    def merged_into(self, existing: Attrs) -> Attrs:
        return repository.with_entries(existing, self.chosen)


def tune(
    kernel: Kernel, target: str | None, akg: Akg | None, dump: Audit | None, card: Card
) -> Tuning:
    analysis = analyze(kernel, target)
    if analysis.target.name.startswith("ascend"):
        raise UnsupportedError("tuning is for cuda and CPU targets")
    if analysis.target.name != "cuda":
        if not akg or kernel.process != "cpu":
            return Tuning(analysis, (register_widths(analysis),), ())
        group, own, best = raced(analysis, akg)
        chosen = ((group.key, group.candidates[0].attrs),) if best else ()
        return Tuning(analysis, (group,), chosen, own, best)
    if not akg:
        return _estimated(analysis, card, dump and with_estimate(dump, card), has_akg=False)
    before = with_estimate(audit_kernel(kernel, akg), card)
    tuning = replace(_estimated(analysis, card, before, has_akg=True), chosen=())
    tuning = replace(tuning, estimates=(before.estimate,) if before.estimate else ())
    if not any(group.candidates for group in tuning.groups):
        return tuning
    before = timed(before, kernel)
    choose = _fastest if before.device and not before.why_untimed else _best_estimated
    return choose(replace(tuning, before=before), akg, card)


def _estimated(analysis: Analysis, card: Card, before: Audit | None, has_akg: bool) -> Tuning:
    """The best setting of each group, if together they gain by the estimate."""
    whole = Groups(analysis, before if before and before.parts else None, card)
    groups = tuple(ranked(whole, number, has_akg) for number in range(len(whole.kernels)))
    picks = [picked(whole, next(iter(group.candidates), None)) for group in groups]
    own = before.estimate if before and before.estimate else whole.default
    best = gaining(whole, picks, own)
    if not best:
        return Tuning(analysis, groups, (), before, estimates=(own,))
    chosen = tuple((g.key, attrs) for g, attrs in zip(groups, picks, strict=True) if attrs)
    return Tuning(analysis, groups, chosen, before, estimates=(own, best))


def _picks(groups: Sequence[Group], rank: int) -> tuple[tuple[Key, Attrs], ...]:
    return tuple(
        (g.key, g.candidates[min(rank, len(g.candidates) - 1)].attrs)
        for g in groups
        if g.candidates
    )


def _trials(
    tuning: Tuning, akg: Akg, card: Card, count: int
) -> Iterator[tuple[Tuning, Audit, str]]:
    """AKG's kernel with every group's best setting, then its second and so on, and its fault."""
    for rank in range(min(count, max(len(group.candidates) for group in tuning.groups))):
        trial = replace(tuning, chosen=_picks(tuning.groups, rank))
        audit = with_estimate(audit_with(tuning.analysis.kernel, akg, trial.merged_into({})), card)
        repeats = next((f.message for f in audit.findings if f.code == "repeated-work"), "")
        ignored = "AKG did not pick the entry up" * (not any(p.scop.dim for p in audit.parts))
        is_proved = "proved" in (audit.proof.status, audit.code_proof.status)
        unproved = f"its proof is unknown, because {audit.proof.reason}" * (not is_proved)
        yield trial, audit, _fault(audit) or repeats or ignored or unproved


def _fault(audit: Audit) -> str:
    return next((f.message for f in audit.findings if f.severity == "error"), "")


def _best_estimated(tuning: Tuning, akg: Akg, card: Card) -> Tuning:
    """Of the best few, the one whose real code gains most; or any, if AKG's own is wrong."""
    assert tuning.before
    own, failures = None if _fault(tuning.before) else tuning.before.estimate, []
    best, least = tuning, math.inf
    for trial, audit, fault in _trials(tuning, akg, card, _COMPILED):
        if fault or not (time := audit.estimate):
            failures.append(fault)
        elif time.seconds < least and (not own or gains(own, time)):
            times = (tuning.before.estimate, time) if tuning.before.estimate else ()
            best, least = replace(trial, after=audit, estimates=times), time.seconds
    return replace(best, failures=tuple(failures))


def _fastest(tuning: Tuning, akg: Akg, card: Card) -> Tuning:
    """The clean setting that runs fastest on the GPU, unless AKG's own is sound and as fast."""
    assert tuning.before
    default = math.inf if _fault(tuning.before) else tuning.before.seconds or math.inf
    best, least = replace(tuning, chosen=()), math.inf
    failures, times = [], {}
    for rank, (trial, compiled, fault) in enumerate(_trials(tuning, akg, card, _TIMED)):
        audit = compiled if fault else timed(compiled, tuning.analysis.kernel)
        if not audit.seconds:
            failures.append(fault or _fault(audit) or audit.why_untimed)
            continue
        times[rank] = audit.seconds
        if audit.seconds < least and faster(audit.seconds, default):
            best, least = replace(trial, after=audit), audit.seconds

    def by_time(group: Group) -> Group:
        ran = (replace(c, seconds=times.get(rank)) for rank, c in enumerate(group.candidates))
        return replace(group, candidates=tuple(sorted(ran, key=lambda c: c.seconds or math.inf)))

    return replace(best, groups=tuple(map(by_time, tuning.groups)), failures=tuple(failures))
