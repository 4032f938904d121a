"""The command `audit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix.akg.audit.execution import MEMORY, executed
from akgfix.akg.audit.kernel import audit_dump, audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.files import Dump
from akgfix.akg.tuning.repository import read_attrs
from akgfix.api.batches import outcome, run_ranked
from akgfix.formats.files import Source, with_sizes
from akgfix.ir.gpus import MEASURED, card_named
from akgfix.ir.graph import Kernel, require_static
from akgfix.network.batch import Setback
from akgfix.network.ranking import standing_of
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_sources
from akgfix.render.audits import is_one_line
from akgfix.render.batch import Endings, Outcome
from akgfix.repair.advice import advised_audit
from akgfix.support.errors import InvalidError


def audited(
    subject: Dump | Kernel,
    akg: str | None = None,
    attrs: Mapping[str, Any] | None = None,
    timeout: int = 120,
    run: bool = False,
    memory: int = MEMORY,
    gpu: str = MEASURED.name,
) -> Audit:
    compiler, card = Akg(akg, timeout) if akg else None, card_named(gpu)
    if isinstance(subject, Dump):
        result = audit_dump(subject)
    elif compiler:
        require_static(subject, "AKG")
        result = audit_kernel(subject, compiler, attrs)
    else:
        raise InvalidError("auditing a kernel needs AKG: give --akg PYTHON, or audit a dump folder")
    result = advised_audit(with_estimate(result, card))
    if not run:
        return result
    headers = compiler.headers if compiler and result.code else ""
    return executed(result, headers, memory, timeout)


def _outcomes(
    subject: Dump | Source, format: str, verbose: bool, **options: Any
) -> list[Outcome | Setback]:
    def shown(one: Dump | Kernel) -> Outcome:
        result = audited(one, **options)
        tallies = ["with vectors"] * bool(result.vector_bytes)
        tallies += [f"with source {result.code_proof.status}"] * bool(result.code)
        tallies += [f"with execution {result.execution.status}"] if result.execution else []
        is_wrong = bool(result.execution and result.execution.status == "mismatch")
        printed = outcome(result, format, verbose, result.status, *tallies)
        standing = standing_of(result.name, result.findings, result.estimate)
        return replace(printed, is_row=is_one_line(result), is_wrong=is_wrong, standing=standing)

    return dump_or_each_kernel(shown, shown, subject)


def audit(
    paths: Sequence[str], jobs: int, attrs: str | None, shape: Mapping[str, int], **options: Any
) -> Endings:
    work = partial(_outcomes, attrs=read_attrs(attrs) if attrs else None, **options)
    subjects = with_sizes(dumps_or_sources(paths, has_akg=bool(options["akg"])), shape)
    return run_ranked(paths, subjects, work, jobs, options["format"], options["verbose"])
