"""Print a batch: results as they come, errors on standard error, and a summary."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TextIO

from akgfix.formats.files import Refusal
from akgfix.network.batch import Failure, Setback
from akgfix.network.ranking import Standing
from akgfix.render import records
from akgfix.render.messages import bug_message, say, show_if_debugging
from akgfix.render.progress import counting
from akgfix.render.ranking import ranking_lines
from akgfix.render.words import printable
from akgfix.support.units import counted

Ending = Literal["fine", "refuted", "refused", "failed"]
Endings = frozenset[Ending]
_MOST_NAMED = 20


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a command made of one kernel, ready to print."""

    ending: Ending
    record: records.Record
    text: str = ""
    tallies: tuple[str, ...] = ()  # counted in the summary
    payload: Any = None  # for a command that writes one file about the whole batch
    is_row: bool = False  # its text is one line that names the kernel, and needs no title
    is_wrong: bool = False  # a run showed it, so the summary names it
    standing: Standing | None = None


Collect = Callable[[str, Outcome], None]


def print_batch(
    files: Sequence[str],
    results: Iterable[Sequence[Outcome | Setback]],
    format: str | None,
    collect: Collect | None = None,
) -> Endings:
    """Print each file's results in `format`, unless that is None, and give how the kernels ended.

    `collect` gets each outcome with its place. Nothing else is kept, so memory stays flat.
    """
    endings, summary = _print_results(files, results, format, collect, None)
    for line in summary:
        say(line)
    return endings


def print_ranked(
    files: Sequence[str], results: Iterable[Sequence[Outcome | Setback]], verbose: bool
) -> Endings:
    """The ranking comes first, so each kernel's text waits in a file."""
    standings: list[Standing] = []

    def collect(place: str, outcome: Outcome) -> None:
        standings.extend([replace(outcome.standing, place=place)] if outcome.standing else [])

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as waiting:
        endings, summary = _print_results(files, results, "text", collect, waiting)
        if lines := ranking_lines(standings, verbose) if len(standings) > 1 else []:
            print(*map(printable, lines), "", sep="\n")
        waiting.seek(0)
        shutil.copyfileobj(waiting, sys.stdout)
        sys.stdout.flush()
    for line in summary:
        say(line)
    return endings


def _print_results(
    files: Sequence[str],
    results: Iterable[Sequence[Outcome | Setback]],
    format: str | None,
    collect: Collect | None,
    stream: TextIO | None,
) -> tuple[Endings, list[str]]:
    endings: Counter[Ending] = Counter()
    tallies: Counter[str] = Counter()
    passed_over, follows_row = 0, False
    wrong: list[str] = []
    with counting(len(files)) as advance:
        for file, of_file in zip(files, results, strict=True):
            passed_over += not of_file
            for number, result in enumerate(of_file, 1):
                outcome = _outcome_of(result)
                place = f"{file}, kernel {number}" if len(of_file) > 1 else file
                if format == "text" and follows_row and outcome.text and not outcome.is_row:
                    print(file=stream)
                follows_row = outcome.is_row if outcome.text else follows_row
                title = place if len(files) > 1 or len(of_file) > 1 else ""
                if text := _text(outcome, format, file, title):
                    print(text, file=stream, flush=True)
                if "error" in outcome.record:
                    say(f"akgfix: {place}: {outcome.record['error']}")
                if outcome.is_wrong and len(wrong) < _MOST_NAMED:
                    wrong.append(f"wrong: {place}")
                if collect:
                    collect(place, outcome)
                endings[outcome.ending] += 1
                tallies.update(outcome.tallies)
            advance()
    is_batch = endings.total() > 1 or bool(endings and passed_over)
    closing = [_summary(endings.total(), tallies, passed_over), *wrong] if is_batch else []
    return frozenset(endings), closing


def _outcome_of(setback: Outcome | Setback) -> Outcome:
    if isinstance(setback, Outcome):
        return setback
    if isinstance(setback, Refusal):
        refusal = records.refusal(setback.name, setback.error)
        return Outcome("refused", refusal, tallies=(setback.error.status,))
    if isinstance(setback, Failure):
        show_if_debugging(setback.traceback)
        name, message = setback.name, bug_message(setback.cause)
    else:
        status = setback.status
        how = f"signal {-status}" if status and status < 0 else f"status {status}"
        name, message = None, f"the worker process ended with {how}"
    record = {"schema": records.SCHEMA, "kernel": name, "status": "failed", "error": message}
    return Outcome("failed", record, tallies=("failed",))


def _text(outcome: Outcome, format: str | None, file: str, title: str) -> str:
    if format == "json":
        return json.dumps({"schema": records.SCHEMA, "file": file} | outcome.record)
    if not format or not outcome.text:
        return ""
    return f"{printable(title)}\n{outcome.text}\n" if title and not outcome.is_row else outcome.text


def _summary(kernels: int, tallies: Counter[str], passed_over: int) -> str:
    line = counted(kernels, "kernel")
    if tallies:
        line += ": " + ", ".join(f"{number:,} {what}" for what, number in tallies.items())
    if passed_over:
        line += f"; passed over {counted(passed_over, 'other file')}"
    return line
