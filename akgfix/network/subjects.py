"""The files and dumps that a command's paths stand for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from akgfix.akg.dumps.files import Dump, find_dumps, find_sources
from akgfix.formats.files import Source, sources
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Result, Setback, attempt, each_kernel


def dumps_or_sources(paths: Sequence[str], treeless: bool = False) -> Iterator[Dump | Source]:
    """A folder stands for its dumps, or for its kernels if it has no dump.

    With `treeless`, a kernel that has its CUDA beside it is a dump too.
    """
    for path in paths:
        dumps = list(find_dumps(path)) if os.path.isdir(path) else []
        yield from dumps or list(find_sources(path) if treeless else ()) or sources([path])


def dump_or_each_kernel(
    of_dump: Callable[[Dump], Result], of_kernel: Callable[[Kernel], Result], subject: Dump | Source
) -> list[Result | Setback]:
    if isinstance(subject, Dump):
        return [attempt(subject.name, lambda: of_dump(subject))]
    return each_kernel(of_kernel, subject)
