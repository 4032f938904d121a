"""Audit what the real AKG did with a kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from akgfix.akg.analysis import analyze
from akgfix.akg.audit.ascend import audit_ascend
from akgfix.akg.audit.cpu import audit_cpu
from akgfix.akg.audit.cuda import audit_cuda
from akgfix.akg.audit.outdated import is_outdated, old_faults
from akgfix.akg.audit.result import Audit
from akgfix.akg.compiler.runner import Akg, Compiled
from akgfix.akg.cuda.launch import launch_of
from akgfix.akg.dumps.cache import binary_of, is_unbuilt, needed_file, ptx_of
from akgfix.akg.dumps.files import Dump, find_dumps, kernel_of, meta_file
from akgfix.akg.dumps.loops import pass_file
from akgfix.akg.dumps.records import Record, replacement_of, why_kept
from akgfix.akg.rules.diagnose import abort_finding
from akgfix.akg.rules.hazards import aborts
from akgfix.akg.rules.model import with_predictions
from akgfix.akg.rules.renamed import changed_meanings
from akgfix.akg.rules.unfuse import with_flags
from akgfix.formats.files import loads
from akgfix.formats.graph_dumps import with_graphs_beside
from akgfix.ir.graph import Kernel, require_static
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


def dump_of(compiled: Compiled) -> Dump:
    found = (dump for dump in find_dumps(compiled.folder) if dump.name == compiled.name)
    return next(found, Dump(compiled.folder, compiled.name, ()))


def audit_compiled(kernel: Kernel, compiled: Compiled) -> Audit:
    return audit_dump(dump_of(compiled), kernel, compiled)


def audit_dump(dump: Dump, kernel: Kernel | None = None, compiled: Compiled | None = None) -> Audit:
    audit = _audited(dump, kernel, compiled)
    if not audit.kernel:
        return audit
    changes = (f for f in changed_meanings(audit.kernel) if f not in audit.findings)
    return replace(audit, findings=with_flags((*audit.findings, *changes), audit.kernel))


def _audited(dump: Dump, kernel: Kernel | None, compiled: Compiled | None) -> Audit:
    kernel = kernel or (_cached_kernel(dump) if dump.meta else kernel_of(dump))
    if kernel and is_unbuilt(dump):
        return _unbuilt(kernel)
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


def _without_code(kernel: Kernel, reason: str) -> Audit:
    """For an entry with no code of AKG's, and so with neither its trees nor its source."""
    analysis = analyze(kernel)
    return Audit(
        name=kernel.name,
        proof=unknown(Subject.AKG_TREE, Cause.NO_SCHEDULE, reason),
        code_proof=unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, reason),
        kernel=kernel,
        process=kernel.process,
        target=analysis.target,
        analysis=analysis,
    )


def _unbuilt(kernel: Kernel) -> Audit:
    require_static(kernel, "AKG")
    error = "it failed on this kernel, or was stopped, and left only the .info file"
    abort = abort_finding(error, next(aborts(kernel), None))
    if kernel.process != "aicore":
        abort = replace(abort, remedy="run akgfix apply on the cache, which builds the kernel")
    return replace(_without_code(kernel, "AKG did not finish"), error=error, findings=(abort,))


def _replaced(dump: Dump, kernel: Kernel, record: Record) -> Audit:
    audit = replace(_without_code(kernel, "akgfix apply has replaced the kernel"), replaced=record)
    if kernel.process == "cuda":
        audit = replace(audit, launch=launch_of(dump), ptx=ptx_of(dump))
    else:
        audit = replace(audit, binary=binary_of(dump, kernel))
    return replace(audit, findings=old_faults(kernel, audit.ptx)) if is_outdated(record) else audit


def _cached_kernel(dump: Dump) -> Kernel:
    info = needed_file(dump, ".info")
    kernel = with_graphs_beside(loads(read_bytes(info)), str(info))
    require(kernel.name == dump.name, f"it describes another kernel, {brief(kernel.name)}")
    if not is_unbuilt(dump):
        needed_file(dump, ".json")
    return kernel


def _process_of(dump: Dump) -> str:
    """For a dump that has lost its .info file."""
    for process, name in _OWN_PASSES.items():
        if any(pass_file(folder / "poly", name) for _, folder in dump.parts):
            return process
    return "cuda"
