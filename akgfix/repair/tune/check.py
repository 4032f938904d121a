"""Judge tuning settings."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.audit.cuda import impossible_launch
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.rules.diagnose import witness_finding
from akgfix.akg.rules.model import predict
from akgfix.akg.rules.speed import is_slower
from akgfix.akg.tuning import repository
from akgfix.akg.tuning.proof import PICKS_TILES, prove_setting
from akgfix.akg.tuning.provable import NEEDS_THE_TREE
from akgfix.akg.tuning.remarks import remarks
from akgfix.akg.tuning.repository import Attrs
from akgfix.akg.tuning.settings import Setting, read_setting, warning
from akgfix.ir.findings import Finding, finding
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.model import Estimate
from akgfix.prove.verdict import Cause, Proof, Subject, together, unknown
from akgfix.repair.tune.groups import Bands, Groups, groups_of
from akgfix.support.errors import UnsupportedError
from akgfix.support.units import duration


@dataclass(frozen=True, eq=False)
class Check:
    analysis: Analysis
    attrs: tuple[Attrs, ...]  # in force, for each `parallel_fusion` group
    findings: tuple[Finding, ...]
    audit: Audit | None  # of AKG's compile with the setting
    proof: Proof  # of AKG's tree if it was compiled, and else of the mapping that is asked for
    estimates: tuple[Estimate, ...] = ()  # without the setting and with it, if both are known

    @property
    def verdict(self) -> str:
        if any(finding.severity == "error" for finding in self.findings):
            return "wrong"
        return "ok" if self.proof.status == "proved" else "unknown"


def audit_with(kernel: Kernel, akg: Akg, document: Attrs) -> Audit:
    """Compile with attrs, or with a repository that AKG loads by itself."""
    if not repository.is_repository(document):
        return audit_kernel(kernel, akg, document)
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        path = Path(folder, "repository.json")
        path.write_text(json.dumps(document))
        return audit_kernel(kernel, akg, repository=str(path))


def check(
    kernel: Kernel, document: Attrs, akg: Akg | None, dump: Audit | None, card: Card
) -> Check:
    """`document` is attrs or a repository; `dump` only supplies the bands."""
    if kernel.process != "cuda":
        raise UnsupportedError(
            f"settings are checked for cuda kernels, and this one is {kernel.process}"
        )
    analysis, groups = analyze(kernel), groups_of(kernel)
    stored, embedded = repository.is_repository(document), repository.embedded_attrs(kernel)
    attrs = [
        {**(repository.lookup(document, group) if stored else document), **embedded}
        for group in groups
    ]
    findings = [
        warning("ignored", f"the kernel's func_compile_attrs override {name}")
        for name in embedded
        if not stored and document.get(name, embedded[name]) != embedded[name]
    ]
    audit = audit_with(kernel, akg, document) if akg and any(attrs) else None
    # That AKG was slow says nothing against the setting.
    compiled = audit if audit and audit.proof.cause != Cause.AKG_TIMEOUT else None
    findings += compiled.findings if compiled else ()
    proofs = []
    whole = Groups(analysis, compiled or dump, card)
    for group, given, bands in zip(groups, attrs, whole.bands, strict=True):
        tensors = (*group.inputs, *group.real_outputs)
        setting = read_setting(given, max((t.dtype.real.size for t in tensors), default=1))
        # AKG's own run outranks our reading of what it would reject.
        accepted = compiled and not compiled.error
        findings += (f for f in setting.findings if not accepted or f.severity != "error")
        if any(finding.severity == "error" for finding in setting.findings):
            proofs.append(_unjudged("AKG rejects the setting"))
            continue
        if setting.entries and not isinstance(bands, str):
            findings += remarks(bands, setting)
        if not compiled:
            findings += impossible_launch(setting.dimensions)
        if not audit:
            proofs.append(_prove(bands, setting, _is_atomic(group, given)))
            findings += _proof_findings(proofs[-1], bands)
    if not any(attrs):
        missing = f"the repository has no entry at {' / '.join(repository.key_of(groups[0]))}"
        proof = _unjudged(missing if stored else "nothing is set")
    else:
        proof = audit.proof if audit else together(proofs[0].about, proofs)
    if proof.status == "unknown" and not any(f.severity == "error" for f in findings):
        findings.append(warning("unjudged", f"unknown, because {proof.reason}"))
        if proof.cause == Cause.NO_SCHEDULE and not audit:
            findings += (f for f in predict(analysis).findings if f.code == "race")
    times: tuple[Estimate | None, ...] = ()
    if any(attrs) and not any(finding.severity == "error" for finding in findings):
        if akg and compiled:
            times = tuple(
                with_estimate(a, card).estimate for a in (audit_kernel(kernel, akg), compiled)
            )
        else:
            times = whole.default, whole.time(attrs)
    estimates = tuple(filter(None, times)) if all(times) else ()
    if estimates and is_slower(*estimates):
        own, tuned = (duration(time.seconds) for time in estimates)
        findings.append(warning("slow", f"it takes about {tuned}, and AKG's own kernel {own}"))
    return Check(analysis, tuple(attrs), tuple(dict.fromkeys(findings)), audit, proof, estimates)


def _unjudged(reason: str) -> Proof:
    return unknown(Subject.AKG_SETTING, Cause.NO_SCHEDULE, reason)


def _is_atomic(kernel: Kernel, attrs: Attrs) -> bool:
    return any(given.get("enable_atomic_add") for given in (attrs, *(o.attrs for o in kernel.ops)))


def _prove(bands: Bands, setting: Setting, atomic: bool) -> Proof:
    if isinstance(bands, str):
        return _unjudged(bands if setting.entries else PICKS_TILES)
    if not all(all(band.coincident) for band in bands) and (not setting.named or atomic):
        return _unjudged(NEEDS_THE_TREE)
    return prove_setting(bands, setting)


def _proof_findings(proof: Proof, bands: Bands) -> Iterator[Finding]:
    if isinstance(bands, str):
        return
    filters = {statement.name: band.filter for band in bands for statement in band.statements}
    for witness in proof.witnesses:
        yield witness_finding(
            witness, filters.get(witness.statement, bands[0].filter), len({*filters.values()}) > 1
        )
    for name, who in proof.repeats.items() if not proof.witnesses else ():
        remedy = "name each bind once, or bind a multiple of a row's need"
        message = f"several {who} write the same elements"
        yield finding("repeated-work", filters.get(name), message, remedy)
