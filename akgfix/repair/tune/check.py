"""Judge tuning settings."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.audit.kernel import Audit, audit_kernel, launch_fault
from akgfix.akg.audit.part import SHARED_BLOCK_NAME
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.cuda.dump import Launch
from akgfix.akg.tuning import apply, repository
from akgfix.akg.tuning import bands as band_shapes
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.repository import Attrs
from akgfix.akg.tuning.settings import Setting, read_setting, warning
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.poly.dataflow import split
from akgfix.support.errors import UnsupportedError

NEEDS_AKG = "AKG's band numbers and merged axes are not evident here; give --akg or --dump"
NOT_PLAIN = "its bands are no plain loop nests"


@dataclass(frozen=True, eq=False)
class Check:
    analysis: Analysis
    attrs: tuple[Attrs, ...]  # in force, for each `parallel_fusion` group
    findings: tuple[Finding, ...]
    audit: Audit | None  # of AKG's compile with the setting

    @property
    def verdict(self) -> str:
        if any(finding.severity == "error" for finding in self.findings):
            return "wrong"
        return "unknown" if any(f.code == "setting-unjudged" for f in self.findings) else "ok"


def groups_of(kernel: Kernel) -> list[Kernel]:
    """What AKG compiles apart, and looks up in a repository apart."""
    return split(kernel) or [kernel]


def bands_of(groups: Sequence[Kernel], audit: Audit | None) -> list[list[TunableBand] | str]:
    """Each group's bands, or why they are not known."""
    if audit:
        plain = len(audit.parts) == len(groups) and not groups[0].stitched
        return [
            (plain and band_shapes.from_dump(audit.parts[n])) or NOT_PLAIN
            for n in range(len(groups))
        ]
    found, first = [], 0
    for analysis in map(analyze, groups):
        own = band_shapes.from_kernel(analysis)
        found.append([replace(band, filter=first) for band in own] if own else NEEDS_AKG)
        first += len(analysis.filters)
    return found


def audit_with(kernel: Kernel, akg: Akg, document: Attrs) -> Audit:
    """Compile with attrs, or with a repository that AKG loads by itself."""
    if not repository.is_repository(document):
        return audit_kernel(kernel, akg, document)
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        path = Path(folder, "repository.json")
        path.write_text(json.dumps(document))
        return audit_kernel(kernel, akg, repository=str(path))


def check(kernel: Kernel, document: Attrs, akg: Akg | None, dump: Audit | None) -> Check:
    """`document` is attrs or a repository; `dump` only supplies the bands."""
    if kernel.process != "cuda":
        raise UnsupportedError(
            f"settings are checked for cuda kernels, and this one is {kernel.process}"
        )
    analysis, groups = analyze(kernel), groups_of(kernel)
    stored, own = repository.is_repository(document), repository.own_attrs(kernel)
    attrs = [
        {**(repository.lookup(document, group) if stored else document), **own} for group in groups
    ]
    findings = [
        warning("ignored", f"the kernel's func_compile_attrs override {name}")
        for name in own
        if not stored and document.get(name, own[name]) != own[name]
    ]
    if not any(attrs):
        missing = f"the repository has no entry at {' / '.join(repository.key_of(groups[0]))}"
        findings.append(
            Finding("setting-unjudged", "warning", None, missing if stored else "nothing is set")
        )
    audit = audit_with(kernel, akg, document) if akg and any(attrs) else None
    findings += audit.findings if audit else ()
    if audit and audit.proof.reason == SHARED_BLOCK_NAME:
        findings.append(
            Finding("setting-unjudged", "warning", None, f"unknown, because {SHARED_BLOCK_NAME}")
        )
    for group, given, bands in zip(groups, attrs, bands_of(groups, audit or dump), strict=True):
        tensors = (*group.inputs, *group.real_outputs)
        setting = read_setting(given, max((t.dtype.real.size for t in tensors), default=1))
        # AKG's own run outranks our reading of what it would reject.
        findings += (
            f for f in setting.findings if not audit or audit.error or f.severity != "error"
        )
        if not any(finding.severity == "error" for finding in setting.findings):
            atomic = any(
                own.get("enable_atomic_add") for own in (given, *(op.attrs for op in group.ops))
            )
            findings += _judged(setting, bands, audit is not None, atomic)
    return Check(analysis, tuple(attrs), tuple(dict.fromkeys(findings)), audit)


def _judged(
    setting: Setting, bands: list[TunableBand] | str, compiled: bool, atomic: bool
) -> Iterator[Finding]:
    if not compiled and (
        fault := launch_fault(Launch((*setting.grid, 1, 1, 1)[:3], (*setting.block, 1, 1, 1)[:3]))
    ):
        yield Finding("impossible-launch", "error", None, f"the kernel asks for {fault}")
    if not setting.entries:
        return
    if not isinstance(bands, str):
        yield from apply.remarks(bands, setting)
        reduces = not all(all(band.coincident) for band in bands)
        if reduces and (not setting.named or atomic):
            bands = "how AKG maps and combines this reduction shows only with --akg"
    if compiled:
        return
    if isinstance(bands, str):
        yield Finding("setting-unjudged", "warning", None, f"unknown, because {bands}")
    else:
        yield from apply.faults(bands, setting)
