"""What the commands over many kernels share: a batch that is run and printed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

from akgfix import api
from akgfix.formats.files import Source, kernels_in, sources
from akgfix.network.batch import Setback, each_subject
from akgfix.render.batch import (
    Collect,
    Digester,
    Ending,
    Endings,
    Outcome,
    print_batch,
    print_digested,
)
from akgfix.support.errors import InvalidError


def run_batch(
    paths: Sequence[str],
    subjects: Iterable[Any],
    work: Callable[[Any], list[Outcome | Setback]],
    jobs: int,
    format: str | None,
    collect: Collect | None = None,
) -> Endings:
    """`subjects` are the files or dumps that `paths` stand for."""
    found = list(subjects)
    with closing(each_subject(work, found, jobs)) as results:
        files = [subject.path for subject in found]
        return _some(print_batch(files, results, format, collect), paths)


def run_digested(
    paths: Sequence[str],
    subjects: Iterable[Any],
    work: Callable[[Any], list[Outcome | Setback]],
    jobs: int,
    format: str,
    verbose: bool,
    digester: Digester,
    collect: Collect | None = None,
    is_always: bool = False,
) -> Endings:
    """The text about a folder is a digest."""
    if not is_digested(paths, format):
        return run_batch(paths, subjects, work, jobs, format, collect)
    found = list(subjects)
    with closing(each_subject(work, found, jobs)) as results:
        files = [subject.path for subject in found]
        return _some(print_digested(files, results, digester, verbose, collect, is_always), paths)


def is_digested(paths: Sequence[str], format: str) -> bool:
    return format == "text" and any(map(os.path.isdir, paths))


def _some(endings: Endings, paths: Sequence[str]) -> Endings:
    if not endings:
        raise InvalidError(f"{', '.join(paths)}: no kernel was found")
    return endings


def one_source(paths: Sequence[str], needed_by: str) -> Source:
    found = list(sources(paths))
    if len(found) != 1 or len(kernels_in(found[0])) != 1:
        raise InvalidError(f"{', '.join(paths)}: {needed_by} needs exactly one kernel")
    return found[0]


def outcome(result: Any, format: str, verbose: bool, *tallies: str) -> Outcome:
    """A result is rendered where it was made, since isl's objects cannot leave a worker."""
    severities = {finding.severity for finding in result.findings}
    tallies += tuple(f"with {s}s" for s in ("error", "warning") if s in severities)
    ending: Ending = "refuted" if "error" in severities else "fine"
    if format == "json":
        return Outcome(ending, api.to_json(result), tallies=tallies)
    return Outcome(ending, {}, api.to_text(result, verbose=verbose), tallies)
