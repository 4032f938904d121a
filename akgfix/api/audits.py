"""The command `audit`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.audit.kernel import Audit, audit_dump
from akgfix.akg.cuda.dump import Dump
from akgfix.akg.tuning.repository import read_attrs
from akgfix.api.batches import outcome, run_batch
from akgfix.formats.files import Source
from akgfix.network.batch import Setback
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_sources
from akgfix.render.batch import Endings, Outcome


def _audited(
    subject: Dump | Source, format: str, verbose: bool, **options: Any
) -> list[Outcome | Setback]:
    def shown(result: Audit) -> Outcome:
        vectors = ["with vectors"] * bool(result.vector_bytes)
        return outcome(result, format, verbose, result.status, *vectors)

    return dump_or_each_kernel(
        lambda dump: shown(audit_dump(dump)),
        lambda kernel: shown(api.audit(kernel, **options)),
        subject,
    )


def audit(paths: Sequence[str], jobs: int, attrs: str | None, **options: Any) -> Endings:
    work = partial(_audited, attrs=read_attrs(attrs) if attrs else None, **options)
    return run_batch(paths, dumps_or_sources(paths), work, jobs, options["format"])
