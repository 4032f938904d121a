"""The command `apply`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.audit.execution import RunOptions
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.cache import has_cpu_binary
from akgfix.akg.dumps.files import Dump
from akgfix.ir.gpus import card_named
from akgfix.network.batch import Setback, attempt
from akgfix.render.batch import Ending, Endings, Outcome, print_batch
from akgfix.render.waits import tell_of_waits
from akgfix.repair.apply.entries import Applied, applied, each_locked, entries_in, undone
from akgfix.repair.apply.options import Options
from akgfix.support.errors import require


def work_on(
    cache: str,
    akg: str | None,
    all: bool,
    dry_run: bool,
    undo: bool,
    memory: int,
    timeout: int,
    gpu: str,
    finite_only: bool,
) -> tuple[Sequence[Dump], Callable[[Dump], Applied]]:
    require(not (undo and all), "--undo restores every kernel, so it takes no --all")
    entries = entries_in(cache, undo)
    if undo:
        return entries, partial(undone, dry_run=dry_run)
    options = Options(
        Akg(akg, timeout) if akg else None,
        all,
        dry_run,
        RunOptions(memory, timeout, finite_only),
        card_named(gpu),
    )
    if options.akg:  # a wrong interpreter is one message, and not one for each kernel
        options.akg.start("cpu" if any(map(has_cpu_binary, entries)) else "cuda")
    return entries, partial(applied, options=options)


def apply(cache: str, format: str, verbose: bool, **options: Any) -> Endings:
    entries, work = work_on(cache, **options)

    def shown(entry: Dump) -> Outcome:
        result = work(entry)
        ending: Ending = "refused" if result.error else "refuted" if result.is_wrong else "fine"
        action = f"would be {result.action}" if result.dry_run else result.action
        if result.error:
            action = result.error.status
        record, text = api.to_json(result), api.to_text(result, verbose=verbose)
        return Outcome(ending, record, text, (action,), is_row=True, is_wrong=result.is_wrong)

    def outcomes(entry: Dump) -> list[Outcome | Setback]:
        return [attempt(entry.name, partial(shown, entry))]

    paths = [entry.path for entry in entries]
    endings = print_batch(paths, map(outcomes, each_locked(entries)), format)
    if format == "text" and not options["undo"]:
        tell_of_waits(entries)
    return endings
