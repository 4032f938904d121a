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
from akgfix.akg.dumps.cache import needed_file
from akgfix.akg.dumps.files import Dump, find_dumps, kernel_of
from akgfix.akg.dumps.loops import pass_file
from akgfix.akg.rules.model import with_predictions
from akgfix.formats.files import loads
from akgfix.ir.graph import Kernel
from akgfix.support.deadlines import DeadlineError
from akgfix.support.errors import UnsupportedError, brief, require
from akgfix.support.files import read_bytes

_AUDITS = {"cuda": audit_cuda, "cpu": audit_cpu, "aicore": audit_ascend}
_OWN_PASSES = {"cpu": "CpuMemoryManager", "aicore": "SinkLastAxis"}


def audit_kernel(
    kernel: Kernel, akg: Akg, attrs: Mapping[str, Any] | None = None, repository: str | None = None
) -> Audit:
    with akg.compile(kernel, attrs, repository) as compiled:
        found = (dump for dump in find_dumps(compiled.folder) if dump.name == compiled.name)
        return audit_dump(next(found, Dump(compiled.folder, compiled.name, ())), kernel, compiled)


def audit_dump(dump: Dump, kernel: Kernel | None = None, compiled: Compiled | None = None) -> Audit:
    kernel = kernel or (_cached_kernel(dump) if dump.meta else kernel_of(dump))
    try:
        audit = _AUDITS[kernel.process if kernel else _process_of(dump)](dump, kernel, compiled)
    except DeadlineError as error:
        raise UnsupportedError(f"{dump.path}: isl {error} on the dump of {dump.name}") from None
    if not kernel or audit.parts or audit.code or audit.error:
        return audit
    # With neither a tree nor a source to judge, the model of AKG is all that there is.
    analysis = with_predictions(analyze(kernel))
    predicted = (finding for finding in analysis.findings if finding.severity != "note")
    return replace(audit, analysis=analysis, findings=(*audit.findings, *predicted))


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
