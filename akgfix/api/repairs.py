"""The commands `fix` and `reduce`, which each make one kernel from another."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from akgfix import api
from akgfix.api.batches import one_source, outcome, run_batch
from akgfix.formats.files import Source
from akgfix.ir.graph import Kernel
from akgfix.network.batch import each_kernel
from akgfix.render.batch import Endings, Outcome
from akgfix.support.files import write_atomically


def _fixed(kernel: Kernel, source: Source, output: str, format: str, **options: Any) -> Outcome:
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


def fix(path: str, **options: Any) -> Endings:
    source = one_source([path], "fix")
    work = partial(each_kernel, partial(_fixed, source=source, **options))
    return run_batch([path], [source], work, 1, options["format"])


def _reduced(kernel: Kernel, **options: Any) -> Outcome:
    result = api.reduce(kernel, **options)
    return Outcome("fine", api.to_json(result), api.to_text(result))


def reduce(path: str, format: str, **options: Any) -> Endings:
    work = partial(each_kernel, partial(_reduced, **options))
    return run_batch([path], [one_source([path], "reduce")], work, 1, format)
