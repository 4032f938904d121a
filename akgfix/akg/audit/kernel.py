"""Audit what the real AKG did with a kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from akgfix.akg.analysis import analyze
from akgfix.akg.audit.ascend import audit_ascend
from akgfix.akg.audit.cpu import audit_cpu
from akgfix.akg.audit.cuda import audit_cuda
from akgfix.akg.audit.result import Audit
from akgfix.akg.compiler.runner import Akg, Compiled
from akgfix.akg.cuda.launch import launch_of
from akgfix.akg.dumps.cache import binary_of, needed_file, ptx_of
from akgfix.akg.dumps.files import Dump, find_dumps, kernel_of, meta_file
from akgfix.akg.dumps.loops import pass_file
from akgfix.akg.dumps.records import Record, replacement_of, why_kept
from akgfix.akg.rules.model import with_predictions
from akgfix.formats.files import loads
from akgfix.ir.graph import Kernel
from akgfix.prove.verdict import Cause, Subject, unknown
from akgfix.support.deadlines import DeadlineError
from akgfix.support.errors import UnsupportedError, brief, require
from akgfix.support.files import read_bytes

_AUDITS = {"cuda": audit_cuda, "cpu": audit_cpu, "aicore": audit_ascend}
_OWN_PASSES = {"cpu": "CpuMemoryManager", "aicore": "SinkLastAxis"}


def audit_kernel(
    kernel: Kernel, akg: Akg, attrs: Mapping[str, Any] | None = None, repository: str | None = None
) -> Audit:
    with akg.compile(kernel, attrs, repository) as compiled:
        return audit_compiled(kernel, compiled)


def audit_compiled(kernel: Kernel, compiled: Compiled) -> Audit:
    found = (dump for dump in find_dumps(compiled.folder) if dump.name == compiled.name)
    return audit_dump(next(found, Dump(compiled.folder, compiled.name, ())), kernel, compiled)


def audit_dump(dump: Dump, kernel: Kernel | None = None, compiled: Compiled | None = None) -> Audit:
    kernel = kernel or (_cached_kernel(dump) if dump.meta else kernel_of(dump))
    if kernel and (info := meta_file(dump, ".info")) and (record := replacement_of(info)):
        return _replaced(dump, kernel, record)
    try:
        audit = _AUDITS[kernel.process if kernel else _process_of(dump)](dump, kernel, compiled)
    except DeadlineError as error:
        raise UnsupportedError(f"{dump.path}: isl {error} on the dump of {dump.name}") from None
    if info := meta_file(dump, ".info"):
        audit = replace(audit, kept=why_kept(info))
    if not kernel or audit.parts or audit.code or audit.error:
        return audit
    # With neither a tree nor a source to judge, the model of AKG is all that there is.
    analysis = with_predictions(analyze(kernel))
    predicted = (finding for finding in analysis.findings if finding.severity != "note")
    return replace(audit, analysis=analysis, findings=(*audit.findings, *predicted))


def _replaced(dump: Dump, kernel: Kernel, record: Record) -> Audit:
    """AKG's trees and source, and what is predicted of them, are about code that no longer runs."""
    analysis, is_cuda = analyze(kernel), kernel.process == "cuda"
    reason = "akgfix apply has replaced the kernel"
    tree, code = (
        unknown(about, Cause.NO_SCHEDULE, reason)
        for about in (Subject.AKG_TREE, Subject.AKG_SOURCE)
    )
    return Audit(
        kernel.name,
        "",
        launch_of(dump) if is_cuda else None,
        0,
        (),
        (),
        tree,
        "",
        code_proof=code,
        kernel=kernel,
        process=kernel.process,
        target=analysis.target,
        binary=None if is_cuda else binary_of(dump, kernel),
        ptx=ptx_of(dump) if is_cuda else None,
        analysis=analysis,
        replaced=record,
    )


def _cached_kernel(dump: Dump) -> Kernel:
    kernel = loads(read_bytes(needed_file(dump, ".info")))
    require(kernel.name == dump.name, f"it describes another kernel, {brief(kernel.name)}")
    needed_file(dump, ".json")
    return kernel


def _process_of(dump: Dump) -> str:
    """For a dump that has lost its .info file."""
    for process, name in _OWN_PASSES.items():
        if any(pass_file(folder / "poly", name) for _, folder in dump.parts):
            return process
    return "cuda"
