"""Print a batch: results as they come, errors on standard error, and a summary."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TextIO

from akgfix.formats.files import Refusal
from akgfix.network.batch import Failure, Setback
from akgfix.render import records
from akgfix.render.digest import LINES, Digest, digest_lines
from akgfix.render.messages import bug_message, say, show_if_debugging
from akgfix.render.progress import counting
from akgfix.render.words import printable
from akgfix.support.units import counted

Ending = Literal["fine", "refuted", "refused", "failed"]
Endings = frozenset[Ending]
_MOST_NAMED, _MOST_ERRORS, _MOST_ALIKE = 20, 12, 3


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
    glance: Any = None  # what the digest of a folder needs of it


@dataclass
class Seen:
    """What a batch has come to."""

    endings: Counter[Ending] = field(default_factory=Counter)
    tallies: Counter[str] = field(default_factory=Counter)
    passed_over: int = 0  # files that are no kernel
    glances: list[tuple[str, Any]] = field(default_factory=list)  # each with its kernel's place
    wrong: list[str] = field(default_factory=list)
    errors: dict[str, list[str]] = field(default_factory=dict)  # not yet said, with their places

    @property
    def summary(self) -> str:
        line = counted(self.endings.total(), "kernel")
        if self.tallies:
            line += ": " + ", ".join(f"{n:,} {what}" for what, n in self.tallies.items())
        if self.passed_over:
            line += f"; passed over {counted(self.passed_over, 'other file')}"
        return line


Collect = Callable[[str, Outcome], None]
Digester = Callable[[Seen], Digest]
Results = Iterable[Sequence[Outcome | Setback]]


def print_batch(
    files: Sequence[str], results: Results, format: str | None, collect: Collect | None = None
) -> Endings:
    """Print each file's results in `format`, unless that is None, and give how the kernels ended.

    `collect` gets each outcome with its place. Nothing else is kept, so memory stays flat.
    """
    seen = _print_results(files, results, format, collect, None)
    _say_summary(seen)
    return frozenset(seen.endings)


def print_digested(
    files: Sequence[str],
    results: Results,
    digester: Digester,
    verbose: bool,
    collect: Collect | None = None,
    is_always: bool = False,
) -> Endings:
    """The digest comes first, so each kernel's text waits in a file.

    A single kernel gets its own text in place of one, unless `is_always`.
    """
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as waiting:
        seen = _print_results(files, results, "text", collect, waiting)
        is_digested = bool(seen.glances) and (is_always or seen.endings.total() > 1)
        errors = _each_error(seen.errors) if verbose else _first_few(seen.errors)
        if is_digested:
            lines = digest_lines(digester(seen), None if verbose else LINES - len(errors))
            print(*map(printable, lines), *[""] * verbose, sep="\n")
        if verbose or not is_digested:
            waiting.seek(0)
            shutil.copyfileobj(waiting, sys.stdout)
        sys.stdout.flush()
    for error in errors:
        say(error)
    if not is_digested:
        _say_summary(seen)
    return frozenset(seen.endings)


def _each_error(found: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"akgfix: {place}: {error}" for error, places in found.items() for place in places]


def _first_few(found: Mapping[str, Sequence[str]]) -> list[str]:
    """A message that many files share is said once."""
    errors = []
    for error, places in found.items():
        is_shared = len(places) > _MOST_ALIKE
        named = [f"{places[0]} and {len(places) - 1:,} more"] if is_shared else places
        errors += _each_error({error: named})
    if len(errors) <= _MOST_ERRORS:
        return errors
    more = len(errors) - _MOST_ERRORS + 1
    return [*errors[: _MOST_ERRORS - 1], f"akgfix: and {more:,} more such messages, which -v lists"]


def _say_summary(seen: Seen) -> None:
    if seen.endings.total() > 1 or (seen.endings and seen.passed_over):
        for line in (seen.summary, *seen.wrong):
            say(line)


def _print_results(
    files: Sequence[str],
    results: Results,
    format: str | None,
    collect: Collect | None,
    waiting: TextIO | None,
) -> Seen:
    """With a file for the text to wait in, the errors wait too."""
    seen, follows_row = Seen(), False
    with counting(len(files)) as advance:
        for file, of_file in zip(files, results, strict=True):
            seen.passed_over += not of_file
            for number, result in enumerate(of_file, 1):
                outcome = _outcome_of(result)
                place = f"{file}, kernel {number}" if len(of_file) > 1 else file
                if format == "text" and follows_row and outcome.text and not outcome.is_row:
                    print(file=waiting)
                follows_row = outcome.is_row if outcome.text else follows_row
                title = place if len(files) > 1 or len(of_file) > 1 else ""
                if text := _text(outcome, format, file, title):
                    print(text, file=waiting, flush=True)
                if "error" in outcome.record:
                    if waiting:
                        seen.errors.setdefault(outcome.record["error"], []).append(place)
                    else:
                        say(f"akgfix: {place}: {outcome.record['error']}")
                if outcome.is_wrong and len(seen.wrong) < _MOST_NAMED:
                    seen.wrong.append(f"wrong: {place}")
                if waiting and outcome.glance:
                    seen.glances.append((place, outcome.glance))
                if collect:
                    collect(place, outcome)
                seen.endings[outcome.ending] += 1
                seen.tallies.update(outcome.tallies)
            advance()
    return seen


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
