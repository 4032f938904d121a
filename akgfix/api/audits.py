"""The command `audit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix.akg.audit.execution import MEMORY, RunOptions, executed
from akgfix.akg.audit.kernel import audit_dump, audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.files import Dump
from akgfix.akg.tuning.repository import read_attrs
from akgfix.api.batches import outcome, run_ranked
from akgfix.formats.files import Source, kernels_in, with_sizes
from akgfix.formats.npz import arrays_for
from akgfix.ir.arrays import Array
from akgfix.ir.gpus import MEASURED, card_named
from akgfix.ir.graph import Kernel, require_static
from akgfix.network.batch import Setback
from akgfix.network.ranking import standing_of
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_sources
from akgfix.ops.meaning import screen
from akgfix.render.audits import is_one_line
from akgfix.render.batch import Endings, Outcome
from akgfix.repair.advice import advised_audit
from akgfix.support.errors import InvalidError, require
from akgfix.support.files import StrPath


def audited(
    subject: Dump | Kernel,
    akg: str | None = None,
    attrs: Mapping[str, Any] | None = None,
    timeout: int = 120,
    run: bool = False,
    memory: int = MEMORY,
    gpu: str = MEASURED.name,
    inputs: Mapping[str, Array] | StrPath | None = None,
    finite_only: bool = False,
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
    if not run and inputs is None:
        return result
    given = None
    if inputs is not None:
        require(result.kernel, "the dump has no .info file, so its inputs are not known")
        assert result.kernel
        given = arrays_for(result.kernel, inputs)
        screen(result.kernel, given)
    headers = compiler.headers if compiler and result.code else ""
    return executed(result, headers, RunOptions(memory, timeout, finite_only, given))


def _outcomes(
    subject: Dump | Source, format: str, verbose: bool, **options: Any
) -> list[Outcome | Setback]:
    def shown(one: Dump | Kernel) -> Outcome:
        result = audited(one, **options)
        tallies = ["with vectors"] if result.vector_bytes else []
        tallies += [f"with source {result.code_proof.status}"] if result.code else []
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
    if options["inputs"] is not None:
        count = sum(1 if isinstance(one, Dump) else len(kernels_in(one)) for one in subjects)
        require(
            count == 1,
            f"{', '.join(paths)}: --inputs needs exactly one kernel, and there are {count}",
        )
    return run_ranked(paths, subjects, work, jobs, options["format"], options["verbose"])
