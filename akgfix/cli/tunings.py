"""What `tune` does with one kernel, and with a batch's results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.tuning.repository import Attrs, Key, read_repository, save_entries
from akgfix.cli.batch import Outcome, each_kernel, run_batch, sources
from akgfix.cli.exits import BAD_INPUT, say
from akgfix.cli.jobs import outcome
from akgfix.ir.graph import Kernel
from akgfix.render.words import count
from akgfix.repair.tune.check import Check


def _tune(kernel: Kernel, format: str, verbose: bool, **options: Any) -> Outcome:
    result = api.tune(kernel, **options)
    if isinstance(result, Check):
        return outcome(result, format, verbose, result.verdict)
    tallies = [
        "tuned" if result.chosen else "left to AKG",
        *["candidates failed"] * len(result.failures),
    ]
    return replace(outcome(result, format, verbose, *tallies), payload=result.chosen)


def tune(paths: Sequence[str], output: str | None, jobs: int, **options: Any) -> int:
    chosen: list[tuple[Key, Attrs]] = []
    if output:
        read_repository(output)  # refuse a broken one before the work, not after it

    def collect(_place: str, own: Outcome) -> None:
        chosen.extend(own.payload or ())

    work = partial(each_kernel, partial(_tune, **options))
    status = run_batch(paths, sources(paths), work, jobs, options["format"], collect)
    if output and (chosen or status < BAD_INPUT):
        save_entries(output, chosen)
        say(f"{output}: {count(len(dict(chosen)), 'setting')} written")
        say("AKG loads it from MS_GRAPH_KERNEL_TILING, if its name ends in .json and it lies below")
        say("the working directory or AKG_WHITE_LIST_PATH")
    return status
