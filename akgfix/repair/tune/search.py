"""Propose settings, and check the best of them with AKG and a GPU where those are at hand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.timing import faster, timed
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.rules.model import multiprocessors
from akgfix.akg.tuning import repository
from akgfix.akg.tuning.repository import Attrs, Key
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.repair.tune.candidates import Group
from akgfix.repair.tune.check import audit_with, bands_of, groups_of
from akgfix.repair.tune.cpu import raced, register_widths
from akgfix.repair.tune.cuda import estimated
from akgfix.support.errors import UnsupportedError

_COMPILED, _TIMED = 3, 8  # of the best settings, without a GPU and with one


@dataclass(frozen=True, eq=False)
class Tuning:
    analysis: Analysis
    groups: tuple[Group, ...]
    chosen: tuple[tuple[Key, Attrs], ...]
    before: Audit | None = None
    after: Audit | None = None  # with the chosen settings
    failures: tuple[str, ...] = ()  # of the candidates that AKG compiled
    findings: tuple[Finding, ...] = ()

    @property
    def ranked_by(self) -> str:
        is_timed = any(c.seconds for group in self.groups for c in group.candidates)
        return "time" if is_timed or self.analysis.target.name != "cuda" else "estimate"

    def merged_into(self, existing: Attrs) -> Attrs:
        return reduce(
            lambda so_far, entry: repository.with_entry(so_far, *entry), self.chosen, existing
        )


def tune(kernel: Kernel, target: str | None, akg: Akg | None, dump: Audit | None) -> Tuning:
    analysis = analyze(kernel, target)
    if analysis.target.name.startswith("ascend"):
        raise UnsupportedError("tuning is for cuda and CPU targets")
    if analysis.target.name != "cuda":
        if not akg or kernel.process != "cpu":
            return Tuning(analysis, (register_widths(analysis),), ())
        group, own, best = raced(analysis, akg)
        chosen = ((group.key, group.candidates[0].attrs),) if best else ()
        return Tuning(analysis, (group,), chosen, own, best)
    before, parts = audit_kernel(kernel, akg) if akg else dump, groups_of(kernel)
    pairs = zip(parts, bands_of(parts, before), strict=True)
    groups = tuple(estimated(part, bands, multiprocessors(kernel)) for part, bands in pairs)
    tuning = Tuning(analysis, groups, _picks(groups, 0), before)
    if not akg or not before or not tuning.chosen:
        return tuning
    before = timed(before, kernel)
    choose = _fastest if before.device and not before.why_untimed else _first_clean
    return choose(replace(tuning, before=before), akg)


def _picks(groups: Sequence[Group], rank: int) -> tuple[tuple[Key, Attrs], ...]:
    return tuple(
        (g.key, g.candidates[min(rank, len(g.candidates) - 1)].attrs)
        for g in groups
        if g.candidates
    )


def _trials(tuning: Tuning, akg: Akg, count: int) -> Iterator[tuple[Tuning, Audit, str]]:
    """AKG's kernel with every group's best setting, then its second and so on, and its fault."""
    for rank in range(min(count, max(len(group.candidates) for group in tuning.groups))):
        trial = replace(tuning, chosen=_picks(tuning.groups, rank))
        audit = audit_with(tuning.analysis.kernel, akg, trial.merged_into({}))
        repeats = next((f.message for f in audit.findings if f.code == "repeated-work"), "")
        ignored = "AKG did not pick the entry up" * (not any(p.scop.dim for p in audit.parts))
        unproved = audit.proof.reason and f"its proof is unknown, because {audit.proof.reason}"
        yield trial, audit, _fault(audit) or repeats or ignored or unproved


def _fault(audit: Audit) -> str:
    return next((f.message for f in audit.findings if f.severity == "error"), "")


def _first_clean(tuning: Tuning, akg: Akg) -> Tuning:
    """The first of the best few that AKG compiles to a clean kernel, with the promised vectors."""
    failures: list[str] = []
    assert tuning.before
    for rank, (trial, audit, fault) in enumerate(_trials(tuning, akg, _COMPILED)):
        promised = any(c.lanes > 1 for g in tuning.groups for c in g.candidates[rank : rank + 1])
        if not fault and audit.vector_bytes >= max(tuning.before.vector_bytes, promised):
            return replace(trial, after=audit, failures=tuple(failures))
        failures.append(fault or "AKG made no vectors of it, or narrower ones than by itself")
    return replace(tuning, chosen=(), failures=tuple(failures))


def _fastest(tuning: Tuning, akg: Akg) -> Tuning:
    """The clean setting that runs fastest on the GPU, unless AKG's own is sound and as fast."""
    assert tuning.before
    default = math.inf if _fault(tuning.before) else tuning.before.seconds or math.inf
    best, least = replace(tuning, chosen=()), math.inf
    failures, times = [], {}
    for rank, (trial, compiled, fault) in enumerate(_trials(tuning, akg, _TIMED)):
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
