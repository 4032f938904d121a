"""The commands `analyze` and `verify`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.api.batches import one_source, outcome, run_digested
from akgfix.api.digests import Remark, of_analyses, of_verdicts
from akgfix.formats.files import sources, with_sizes
from akgfix.ir.graph import Kernel
from akgfix.network.batch import each_kernel
from akgfix.network.ranking import standing_of
from akgfix.render.batch import Endings, Outcome
from akgfix.support.files import require_apart


def _analyzed(
    kernel: Kernel, format: str, verbose: bool, save_plan: str | None, **options: Any
) -> Outcome:
    result = api.analyze(kernel, **options)
    if save_plan:
        api.save_plan(result, save_plan)
    tallies = ["ok"]
    if any(filter.lanes == 1 for filter in result.filters):
        tallies.append("with a scalar filter")
    printed = outcome(result, format, verbose, *tallies)
    standing = standing_of(kernel.name, result.findings, result.estimate, kernel.where)
    return replace(printed, glance=standing)


def analyze(paths: Sequence[str], jobs: int, shape: api.Sizes, **options: Any) -> Endings:
    found = [one_source(paths, "--save-plan")] if options["save_plan"] else list(sources(paths))
    require_apart(options["save_plan"], *(source.path for source in found))
    work = partial(each_kernel, partial(_analyzed, **options))
    how = options["format"], options["verbose"], partial(of_analyses, paths)
    return run_digested(paths, with_sizes(found, shape), work, jobs, *how)


def _verified(kernel: Kernel, format: str, verbose: bool, **options: Any) -> Outcome:
    result = api.verify(kernel, **options)
    proof, run = result.proof, result.execution
    remark = Remark()
    if error := next((f for f in result.findings if f.severity == "error"), None):
        remark = Remark("wrong", error.message)
    elif proof.doubts:
        remark = Remark("unknown", proof.reason, 1)
    elif run.status == "skipped" and options["backend"] != "none":
        remark = Remark("skipped", run.reason, 2)
    elif warning := next((f for f in result.findings if f.severity == "warning"), None):
        remark = Remark("warning", warning.message, 3)
    printed = outcome(result, format, verbose, proof.status, f"with execution {run.status}")
    return replace(printed, glance=remark)


def verify(paths: Sequence[str], jobs: int, shape: api.Sizes, **options: Any) -> Endings:
    work = partial(each_kernel, partial(_verified, **options))
    how = options["format"], options["verbose"], of_verdicts
    return run_digested(paths, with_sizes(sources(paths), shape), work, jobs, *how)
