"""The files and dumps that a command's paths stand for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from akgfix.akg.dumps.cache import entry_at, find_compiled, has_cpu_binary
from akgfix.akg.dumps.files import Dump, find_dumps
from akgfix.formats.files import Source, sources
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Result, Setback, attempt, each_kernel


def dumps_or_sources(paths: Sequence[str], has_akg: bool = False) -> Iterator[Dump | Source]:
    """A folder stands for its dumps and cached kernels, or for its files if it has neither.

    With AKG at hand, a compile tells more than a cache does. Only a CPU binary is still taken from
    there, as it is the one that the network runs.
    """
    for path in paths:
        if not os.path.isdir(path):
            entry = None if has_akg else entry_at(path)
            yield from [entry] if entry else sources([path])
            continue
        found = find_compiled(path)
        if has_akg and all(dump.meta for dump in found):
            binaries = {Path(dump.path): dump for dump in found if has_cpu_binary(dump)}
            yield from binaries.values()
            files = sources([path])
            yield from (f for f in files if Path(f.path).with_suffix(".info") not in binaries)
        else:
            yield from found or sources([path])


def dumps_or_kernels(paths: Sequence[str]) -> Iterator[Dump | Source]:
    """A folder stands for its dumps, or for its kernels if it has no dump."""
    for path in paths:
        yield from list(find_dumps(path) if os.path.isdir(path) else ()) or sources([path])


def dump_or_each_kernel(
    of_dump: Callable[[Dump], Result], of_kernel: Callable[[Kernel], Result], subject: Dump | Source
) -> list[Result | Setback]:
    if isinstance(subject, Dump):
        return [attempt(subject.name, lambda: of_dump(subject))]
    return each_kernel(of_kernel, subject)
