"""The command `apply`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.audit.execution import RunOptions
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.cache import has_cpu_binary
from akgfix.akg.dumps.files import Dump, find_dumps, meta_file
from akgfix.akg.dumps.records import times_that_count
from akgfix.ir.gpus import card_named
from akgfix.network.batch import Setback, attempt
from akgfix.render.batch import Ending, Endings, Outcome, Seen, print_batch, print_digested
from akgfix.render.caches import time_won
from akgfix.render.digest import Digest, Row, command_line
from akgfix.render.waits import advice_on_waits
from akgfix.render.words import short_path
from akgfix.repair.apply.entries import Applied, applied, each_locked, entries_in, undone
from akgfix.repair.apply.options import Options
from akgfix.support.errors import require
from akgfix.support.units import counted, duration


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
        {info.resolve(): d for d in find_dumps(cache) if (info := meta_file(d, ".info"))},
    )
    if options.akg:  # a wrong interpreter is one message, and not one for each kernel
        options.akg.start("cpu" if any(map(has_cpu_binary, entries)) else "cuda")
    return entries, partial(applied, options=options)


def apply(cache: str, format: str, verbose: bool, **options: Any) -> Endings:
    entries, work = work_on(cache, **options)

    def shown(entry: Dump) -> Outcome:
        result = work(entry)
        if result.error:  # its message says all
            return Outcome("refused", api.to_json(result), tallies=(result.error.status,))
        ending: Ending = "refuted" if result.is_wrong else "fine"
        action = f"would be {result.action}" if result.dry_run else result.action
        record, text = api.to_json(result), api.to_text(result, verbose=verbose)
        printed = Outcome(ending, record, text, (action,), is_row=True, is_wrong=result.is_wrong)
        return replace(printed, glance=result)

    def outcomes(entry: Dump) -> list[Outcome | Setback]:
        return [attempt(entry.name, partial(shown, entry))]

    paths, results = [entry.path for entry in entries], map(outcomes, each_locked(entries))
    if format != "text":
        return print_batch(paths, results, format)
    advice = [] if options["undo"] else advice_on_waits(entries)
    digester = partial(_digest, cache, options, advice)
    return print_digested(paths, results, digester, verbose, is_always=True)


def _digest(cache: str, options: Mapping[str, Any], advice: Sequence[str], seen: Seen) -> Digest:
    results: list[Applied] = [result for _, result in seen.glances]
    replaced = [result for result in results if result.action == "replaced"]
    is_dry = options["dry_run"]
    mended = "of those wrong" if is_dry else "of the replaced had been wrong"
    counts = {
        mended: sum(bool(result.fault) for result in replaced),
        "still wrong": sum(result.is_wrong for result in results),
        "replaced earlier": sum(r.action == "kept" and bool(r.by) for r in results),
    }
    known = "; ".join(f"{number:,} {what}" for what, number in counts.items() if number)
    answer = [
        f"{seen.summary}{'; ' if known else ''}{known}.",
        *time_won((r.times for r in replaced), is_dry),
    ]
    if unchecked := sum(not (r.is_checked or r.fault or r.action != "kept") for r in results):
        answer.append(f"{counted(unchecked, 'kept kernel')} could not be checked.")
    rows = [row for result in sorted(results, key=_rank) if (row := _row(result))]
    step = "mend what the messages name, and run it again" if seen.errors else ""
    step = step or _next(cache, options, results)
    titles = ("", "before", "after", "kernel")
    return Digest([*answer, *advice], step, rows, titles)


def _rank(result: Applied) -> tuple[bool, bool, float]:
    old, new = times_that_count(result.times) or (0, 0)
    return not result.is_wrong, not result.fault, new - old


def _row(result: Applied) -> Row | None:
    cells = {
        "": f"{'would be ' * result.dry_run}{result.action}",
        "kernel": short_path(result.path),
    }
    if result.action == "replaced":
        if times := times_that_count(result.times):
            cells |= {"before": duration(times[0]), "after": duration(times[1])}
        why = result.fault and f"it {'is' if result.dry_run else 'was'} {result.fault}"
        return Row(cells, "; ".join(filter(None, [why or result.risk, result.warning])))
    if result.is_wrong or result.risk or not result.is_checked:
        return Row(cells | {"": "still wrong" if result.is_wrong else "kept"}, result.why)
    return Row(cells | {"": "warning"}, result.warning) if result.warning else None


def _next(cache: str, options: Mapping[str, Any], results: Sequence[Applied]) -> str:
    is_changed = any(result.action != "kept" for result in results)
    if options["dry_run"] and is_changed:
        switches = (
            f"--{n.replace('_', '-')}" for n in ("undo", "all", "finite_only") if options[n]
        )
        akg = ["--akg", options["akg"]] if options["akg"] else []
        return command_line("apply", cache, *switches, *akg)
    if wrong := next((result for result in results if result.is_wrong), None):
        return command_line("audit", short_path(wrong.path), "--run")
    if options["undo"]:
        return command_line("audit", cache, "--run")
    return f"train again, or browse with {command_line('report', cache, '-o', 'report.html')}"
