"""Run one job over many kernels: results in input order, progress, and a summary."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from akgfix.cli.exits import BAD_INPUT, BUG, FINE, bug_message, say
from akgfix.formats.files import Refusal, Source, kernels_in
from akgfix.formats.files import sources as sources
from akgfix.ir.graph import Kernel
from akgfix.render import records
from akgfix.render.words import count, printable
from akgfix.support.errors import AkgfixError, InvalidError, UnsupportedError, out_of_memory

_MOST_IN_PROCESS = 3000  # files; more go through a worker, whose memory is given back


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a job made of one kernel."""

    status: int
    record: records.Record
    text: str = ""
    tallies: tuple[str, ...] = ()  # counted in the summary
    payload: Any = None


Job = Callable[[Kernel], Outcome]


def refused(name: str | None, error: AkgfixError) -> Outcome:
    return Outcome(BAD_INPUT, records.refusal(name, error), tallies=(error.status,))


def _failed(name: str | None, message: str) -> Outcome:
    record = {"schema": records.SCHEMA, "kernel": name, "status": "failed", "error": message}
    return Outcome(BUG, record, tallies=("failed",))


def guarded(name: str | None, work: Callable[[], Outcome]) -> Outcome:
    """One bad kernel never stops the others."""
    try:
        return work()
    except AkgfixError as error:
        return refused(name, error)
    except MemoryError as error:
        return refused(name, UnsupportedError(out_of_memory(error)))
    except Exception as error:
        return _failed(name, bug_message(error))


def each_kernel(job: Job, source: Source) -> list[Outcome]:
    try:
        found = kernels_in(source)
    except Exception as error:
        return [_failed(None, bug_message(error))]
    return [
        refused(k.name, k.error) if isinstance(k, Refusal) else guarded(k.name, partial(job, k))
        for k in found
    ]


def _lost(_subject: object, code: int | None) -> list[Outcome]:
    how = f"signal {-code}" if code and code < 0 else f"status {code}"
    return [_failed(None, f"the worker process ended with {how}")]


@contextmanager
def progress(total: int, label: str) -> Iterator[tuple[Callable[[], None], Callable[[str], None]]]:
    """Gives (advance, show): a bar on a terminal, and a way to print results beside it."""
    if total < 2 or not sys.stderr.isatty():
        yield (lambda: None), lambda text: print(text, flush=True)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console, shared = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    # No refresh thread: workers are forked while the bar is up.
    options = {"transient": True, "auto_refresh": False, "redirect_stdout": shared}
    with Progress(*columns, console=console, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(label, total=total)
        yield partial(bar.update, task, advance=1, refresh=True), lambda t: print(t, flush=True)


def run_batch(
    paths: Sequence[str],
    subjects: Iterable[Any],
    work: Callable[[Any], list[Outcome]],
    jobs: int,
    format: str | None,
    collect: Callable[[str, Outcome], None] | None = None,
) -> int:
    """Print each outcome in `format`, unless that is None, and give the highest status."""
    found = list(subjects)  # each has a `path`
    results: Any = (work(source) for source in found)
    if len(found) > (1 if jobs > 1 else _MOST_IN_PROCESS):
        from akgfix.network.workers import ordered_map

        results = ordered_map(work, found, jobs, _lost)
    status, kernels, passed_over = FINE, 0, 0
    tallies: Counter[str] = Counter()
    with closing(results), progress(len(found), "kernels") as (advance, show):
        for source, outcomes in zip(found, results, strict=True):
            passed_over += not outcomes
            for number, outcome in enumerate(outcomes, 1):
                place = source.path + (f", kernel {number}" if len(outcomes) > 1 else "")
                if format == "json":
                    show(
                        json.dumps({"schema": records.SCHEMA, "file": source.path} | outcome.record)
                    )
                elif format and outcome.text:
                    many = len(found) > 1 or len(outcomes) > 1
                    show(f"{printable(place)}\n{outcome.text}\n" if many else outcome.text)
                if "error" in outcome.record:
                    say(f"akgfix: {place}: {outcome.record['error']}")
                if collect:
                    collect(place, outcome)
                status, kernels = max(status, outcome.status), kernels + 1
                tallies.update(outcome.tallies)
            advance()
    if not kernels:
        raise InvalidError(f"{', '.join(paths)}: no kernel was found")
    if kernels > 1 or passed_over:
        parts = ", ".join(f"{number:,} {what}" for what, number in tallies.items())
        others = f"; passed over {count(passed_over, 'other file')}" * bool(passed_over)
        say(f"{count(kernels, 'kernel')}{': ' * bool(parts)}{parts}{others}")
    return status


def one_source(paths: Sequence[str], needed_by: str) -> Source:
    found = list(sources(paths))
    if len(found) != 1 or len(kernels_in(found[0])) != 1:
        raise InvalidError(f"{', '.join(paths)}: {needed_by} needs exactly one kernel")
    return found[0]
