"""The commands `analyze` and `verify`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.api.batches import one_source, outcome, run_batch, run_ranked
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
    return replace(printed, standing=standing)


def analyze(paths: Sequence[str], jobs: int, shape: api.Sizes, **options: Any) -> Endings:
    found = [one_source(paths, "--save-plan")] if options["save_plan"] else list(sources(paths))
    require_apart(options["save_plan"], *(source.path for source in found))
    work = partial(each_kernel, partial(_analyzed, **options))
    return run_ranked(
        paths, with_sizes(found, shape), work, jobs, options["format"], options["verbose"]
    )


def _verified(kernel: Kernel, format: str, verbose: bool, **options: Any) -> Outcome:
    result = api.verify(kernel, **options)
    return outcome(
        result, format, verbose, result.proof.status, f"with execution {result.execution.status}"
    )


def verify(paths: Sequence[str], jobs: int, shape: api.Sizes, **options: Any) -> Endings:
    work = partial(each_kernel, partial(_verified, **options))
    return run_batch(paths, with_sizes(sources(paths), shape), work, jobs, options["format"])
