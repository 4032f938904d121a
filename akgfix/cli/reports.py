"""What `report` does with one dump or kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import __version__, api
from akgfix.akg.audit.kernel import audit_dump
from akgfix.akg.cuda.dump import Dump
from akgfix.cli.audits import subjects
from akgfix.cli.batch import Outcome, each_kernel, guarded, run_batch
from akgfix.cli.exits import FINE, REFUTED
from akgfix.formats.files import Source
from akgfix.render.report import Section, audit_section, document, kernel_section
from akgfix.support.files import write_atomically


def _outcome(section: Section) -> Outcome:
    return Outcome(
        REFUTED if section.count("error") else FINE, {}, tallies=("ok",), payload=section
    )


def _sections(subject: Dump | Source, **options: Any) -> list[Outcome]:
    if isinstance(subject, Dump):
        return [guarded(subject.name, lambda: _outcome(audit_section(audit_dump(subject))))]
    return each_kernel(lambda k: _outcome(kernel_section(api.analyze(k, **options))), subject)


def report(paths: Sequence[str], output: str, jobs: int, **options: Any) -> int:
    sections: list[Section] = []

    def collect(place: str, outcome: Outcome) -> None:
        record = outcome.record
        section = outcome.payload or Section(record["kernel"] or "", "", error=record["error"])
        sections.append(replace(section, place=place))

    status = run_batch(paths, subjects(paths), partial(_sections, **options), jobs, None, collect)
    if not all(section.error for section in sections):
        write_atomically(output, document(sections, __version__))
    return status
