"""The command `tune`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.tuning.repository import Attrs, Key, read_attrs, read_repository, save_entries
from akgfix.api.batches import outcome, run_batch
from akgfix.formats.files import sources, with_sizes
from akgfix.ir.graph import Kernel
from akgfix.network.batch import each_kernel
from akgfix.render.batch import Endings, Outcome
from akgfix.render.messages import say
from akgfix.repair.tune.check import Check
from akgfix.support.files import require_apart
from akgfix.support.units import counted


def _tuned(kernel: Kernel, format: str, verbose: bool, **options: Any) -> Outcome:
    result = api.tune(kernel, **options)
    if isinstance(result, Check):
        return outcome(result, format, verbose, result.verdict)
    tallies = [
        "tuned" if result.chosen else "left to AKG",
        *["candidates failed"] * len(result.failures),
    ]
    return replace(outcome(result, format, verbose, *tallies), payload=result.chosen)


def tune(
    paths: Sequence[str],
    check: str | None,
    output: str | None,
    jobs: int,
    shape: api.Sizes,
    **options: Any,
) -> Endings:
    """`check` names a file of attrs to judge, or is empty to judge those in each kernel."""
    attrs = None if check is None else read_attrs(check) if check else {}
    chosen: list[tuple[Key, Attrs]] = []
    if output:
        require_apart(output, *paths)
        read_repository(output)  # refuse a broken one before the work, not after it

    def collect(_place: str, tuned: Outcome) -> None:
        chosen.extend(tuned.payload or ())

    work = partial(each_kernel, partial(_tuned, check=attrs, **options))
    endings = run_batch(
        paths, with_sizes(sources(paths), shape), work, jobs, options["format"], collect
    )
    if output and (chosen or endings.isdisjoint({"refused", "failed"})):
        save_entries(output, chosen)
        say(f"{output}: {counted(len(dict(chosen)), 'setting')} written")
    if output and chosen:
        say("AKG loads it from MS_GRAPH_KERNEL_TILING, if its name ends in .json and it lies below")
        say("the working directory or AKG_WHITE_LIST_PATH")
    return endings
