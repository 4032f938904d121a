"""What `audit` and `fix` do with one dump or kernel."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from akgfix import api
from akgfix.akg.audit.kernel import Audit, audit_dump
from akgfix.akg.cuda.dump import Dump, find_dumps
from akgfix.cli.batch import Outcome, each_kernel, guarded
from akgfix.cli.jobs import outcome
from akgfix.formats.files import Source, sources
from akgfix.ir.graph import Kernel
from akgfix.support.files import write_atomically


def subjects(paths: Sequence[str]) -> Iterator[Dump | Source]:
    """A folder stands for its dumps, or for its kernels if it has no dump."""
    for path in paths:
        dumps = list(find_dumps(path)) if os.path.isdir(path) else []
        yield from dumps or sources([path])


def audit(subject: Dump | Source, format: str, verbose: bool, **options: Any) -> list[Outcome]:
    def shown(result: Audit) -> Outcome:
        vectors = ["with vectors"] * bool(result.vector_bytes)
        return outcome(result, format, verbose, result.status, *vectors)

    if isinstance(subject, Dump):
        return [guarded(subject.name, lambda: shown(audit_dump(subject)))]
    return each_kernel(lambda kernel: shown(api.audit(kernel, **options)), subject)


def fix(kernel: Kernel, source: Source, output: str, format: str, **options: Any) -> Outcome:
    result = api.fix(kernel, **options)
    content: str | bytes = api.dumps(result.kernel)
    if not result.changed:
        original = source.data or Path(source.path).read_bytes()
        with suppress(ValueError, RecursionError):  # what AKG could not read is written bare
            document = json.loads(original.decode())
            content = (
                original if isinstance(document, dict) and "output_desc" in document else content
            )
    write_atomically(output, content)
    return outcome(result, format, False)
