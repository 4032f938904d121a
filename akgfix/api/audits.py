"""The command `audit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix.akg.audit.code import with_special_values
from akgfix.akg.audit.execution import MEMORY, RunOptions, executed
from akgfix.akg.audit.kernel import audit_dump
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.audit.timing import paced
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.files import Dump
from akgfix.akg.tuning.repository import (
    is_repository,
    key_of,
    lookup,
    read_attrs,
    require_understood,
)
from akgfix.akg.tuning.settings import warning
from akgfix.api.batches import outcome, run_digested
from akgfix.api.digests import of_audits
from akgfix.formats.files import Source, kernels_in, with_sizes
from akgfix.formats.npz import arrays_for
from akgfix.ir.arrays import Array
from akgfix.ir.findings import Finding
from akgfix.ir.gpus import MEASURED, card_named
from akgfix.ir.graph import Kernel, require_static
from akgfix.network.batch import Setback
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_sources
from akgfix.ops.meaning import screen
from akgfix.render.audits import is_one_line, standing_of_audit
from akgfix.render.batch import Endings, Outcome
from akgfix.render.waits import advice_on_waits
from akgfix.repair.advice import advised_audit
from akgfix.repair.tune.check import audit_with
from akgfix.repair.tune.groups import groups_of
from akgfix.support.errors import InvalidError, located, require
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
    notes: tuple[Finding, ...] = ()
    if attrs:
        require_understood(attrs)
    if isinstance(subject, Dump):
        require(not attrs, "it is compiled already, so --attrs would change nothing")
        result = audit_dump(subject)
    elif compiler:
        require_static(subject, "AKG")
        if attrs and is_repository(attrs):
            has_entry = any(lookup(attrs, group) for group in groups_of(subject))
            missing = f"the repository has no entry at {' / '.join(key_of(subject))}"
            notes = () if has_entry else (warning("ignored", missing),)
        result = audit_with(subject, compiler, attrs or {})
        result = replace(result, findings=(*result.findings, *notes))
    else:
        raise InvalidError("auditing a kernel needs AKG: give --akg PYTHON, or audit a dump folder")
    result = advised_audit(with_estimate(result, card))
    if not run and inputs is None:
        return result if finite_only else with_special_values(result)
    given = None
    if inputs is not None:
        require(result.kernel, "the dump has no .info file, so its inputs are not known")
        assert result.kernel
        given = arrays_for(result.kernel, inputs)
        screen(result.kernel, given)
    headers = compiler.headers if compiler and result.code else ""
    result = executed(result, headers, RunOptions(memory, timeout, finite_only, given))
    return result if finite_only or given else with_special_values(result)


def place_of(subject: Dump | Kernel) -> str:
    """The kernel's own folder in a dump, whose root may hold a whole network."""
    return str(subject.parts[0][1]) if isinstance(subject, Dump) and subject.parts else ""


def _outcomes(
    subject: Dump | Source, format: str, verbose: bool, is_alone: bool, **options: Any
) -> list[Outcome | Setback]:
    def shown(one: Dump | Kernel) -> Outcome:
        result = audited(one, **options)
        result = paced(result) if is_alone and options["inputs"] is None else result
        tallies = ["with vectors"] if result.vector_bytes else []
        tallies += [f"with source {result.code_proof.status}"] if result.source else []
        tallies += [f"with execution {result.execution.status}"] if result.execution else []
        tallies += ["replaced"] * bool(result.replaced)
        is_wrong = bool(result.execution and result.execution.status == "mismatch")
        printed = outcome(result, format, verbose, result.status, *tallies)
        standing = replace(standing_of_audit(result), place=place_of(one))
        return replace(printed, is_row=is_one_line(result), is_wrong=is_wrong, glance=standing)

    return dump_or_each_kernel(shown, shown, subject)


def audit(
    paths: Sequence[str], jobs: int, attrs: str | None, shape: Mapping[str, int], **options: Any
) -> Endings:
    require(options["akg"] or not attrs, "--attrs are for a compile, so they need --akg PYTHON")
    given = read_attrs(attrs) if attrs else None
    with located(attrs or ""):
        require_understood(given or {})
    work = partial(_outcomes, attrs=given, is_alone=jobs == 1, **options)
    subjects = with_sizes(dumps_or_sources(paths, has_akg=bool(options["akg"])), shape)
    if options["inputs"] is not None:
        count = sum(1 if isinstance(one, Dump) else len(kernels_in(one)) for one in subjects)
        require(
            count == 1,
            f"{', '.join(paths)}: --inputs needs exactly one kernel, and there are {count}",
        )
    advice = advice_on_waits([subject for subject in subjects if isinstance(subject, Dump)])
    digester = partial(of_audits, paths, options["akg"], options["run"], advice)
    return run_digested(
        paths, subjects, work, jobs, options["format"], options["verbose"], digester
    )
