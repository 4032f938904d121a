"""The command `report`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import __version__, api
from akgfix.akg.analysis import analyze
from akgfix.akg.audit.timing import paced
from akgfix.akg.dumps.files import Dump
from akgfix.api.audits import audited, place_of
from akgfix.api.batches import is_digested, run_batch, run_digested
from akgfix.api.digests import standings_of
from akgfix.formats.files import Source, sources, with_sizes
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Setback, attempt
from akgfix.network.logs import Logged, read_log
from akgfix.network.ranking import Standing
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_kernels, dumps_or_sources
from akgfix.render.batch import Endings, Outcome, Seen
from akgfix.render.digest import Digest
from akgfix.render.index import Section, answer
from akgfix.render.logs import watched_text
from akgfix.render.ranking import ranking
from akgfix.render.report import audit_section, document, kernel_section
from akgfix.support.files import require_apart, write_atomically


def _outcome(section: Section) -> Outcome:
    outcome = Outcome("fine", {}, tallies=("ok",), payload=section, glance=section.standing)
    if any(finding.severity == "error" for finding in section.findings):
        return replace(outcome, ending="refuted", tallies=("ok", "with errors"))
    return outcome


def _logged_section(log: Logged) -> Section:
    kernel = replace(api.load(log.file), in_graphs=log.where)
    analysis = replace(analyze(kernel), findings=log.findings)
    section = kernel_section(analysis, watched=watched_text(log))
    return replace(section, standing=log.standing, verdicts={"run": log.execution})


def _subjects(paths: Sequence[str], run: bool) -> Iterator[Dump | Source | Logged]:
    for path in paths:
        yield from read_log(path) or (dumps_or_sources if run else dumps_or_kernels)([path])


def _sections(
    subject: Dump | Source | Logged, run: bool, finite_only: bool, is_alone: bool, **options: Any
) -> list[Outcome | Setback]:
    if isinstance(subject, Logged):
        log = subject
        return [attempt(log.kernel, lambda: _outcome(_logged_section(log)))]

    def of_dump(dump: Dump) -> Outcome:
        audit = audited(dump, run=run, gpu=options["gpu"], finite_only=finite_only)
        section = audit_section(paced(audit) if is_alone else audit)
        return _outcome(replace(section, standing=replace(section.standing, place=place_of(dump))))

    def of_kernel(kernel: Kernel) -> Outcome:
        return _outcome(kernel_section(api.analyze(kernel, **options)))

    # Another target or policy is a question about the kernel, and not about what AKG built.
    is_other = options["target"] or options["policy"] != "per-filter"
    if isinstance(subject, Dump) and subject.meta and is_other:
        subject = Source(subject.path)
    return dump_or_each_kernel(of_dump, of_kernel, subject)


def _require_no_input(output: str, paths: Sequence[str]) -> None:
    """Of all the files in a folder that it reads, a report may replace only an earlier one."""
    require_apart(output, *paths)
    if os.path.isfile(output):
        with open(output, "rb") as file:
            is_report = file.read(15).lower() in (b"<!doctype html>", b"")
        require_apart(
            output,
            *(source.path for source in sources(filter(os.path.isdir, paths)) if not is_report),
        )


def report(
    paths: Sequence[str], output: str, jobs: int, shape: api.Sizes, verbose: bool, **options: Any
) -> Endings:
    _require_no_input(output, paths)
    sections: list[Section] = []

    def collect(place: str, outcome: Outcome) -> None:
        record = outcome.record
        section = outcome.payload or Section(
            Standing(record["kernel"] or ""), "", error=record["error"]
        )
        sections.append(replace(section, place=section.standing.place or place))

    work, subjects = (
        partial(_sections, is_alone=jobs == 1, **options),
        _subjects(paths, options["run"]),
    )

    def write() -> None:
        if not all(section.error for section in sections):
            write_atomically(output, document(sections, __version__))

    def digest(seen: Seen) -> Digest:
        write()  # before the user is told to open it
        rows = ranking(standings_of(seen), f"open {shlex.quote(output)} in a browser")
        return replace(rows, answer=answer(sections))

    found = with_sizes(subjects, shape)
    if is_digested(paths, "text"):
        return run_digested(paths, found, work, jobs, "text", verbose, digest, collect, True)
    endings = run_batch(paths, found, work, jobs, None, collect)
    write()
    return endings
