"""The command `report`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import __version__, api
from akgfix.akg.dumps.files import Dump
from akgfix.api.audits import audited
from akgfix.api.batches import run_batch
from akgfix.formats.files import Source, with_sizes
from akgfix.network.batch import Setback
from akgfix.network.ranking import Standing
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_kernels
from akgfix.render.batch import Ending, Endings, Outcome
from akgfix.render.report import Section, audit_section, document, kernel_section
from akgfix.support.files import write_atomically


def _outcome(section: Section) -> Outcome:
    ending: Ending = "refuted" if section.count("error") else "fine"
    return Outcome(ending, {}, tallies=("ok",), payload=section)


def _sections(subject: Dump | Source, **options: Any) -> list[Outcome | Setback]:
    return dump_or_each_kernel(
        lambda dump: _outcome(audit_section(audited(dump, gpu=options["gpu"]))),
        lambda kernel: _outcome(kernel_section(api.analyze(kernel, **options))),
        subject,
    )


def report(
    paths: Sequence[str], output: str, jobs: int, shape: api.Sizes, **options: Any
) -> Endings:
    sections: list[Section] = []

    def collect(place: str, outcome: Outcome) -> None:
        record = outcome.record
        section = outcome.payload or Section(
            Standing(record["kernel"] or ""), "", error=record["error"]
        )
        sections.append(replace(section, place=place))

    work = partial(_sections, **options)
    endings = run_batch(
        paths, with_sizes(dumps_or_kernels(paths), shape), work, jobs, None, collect
    )
    if not all(section.error for section in sections):
        write_atomically(output, document(sections, __version__))
    return endings
