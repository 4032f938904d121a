"""The files and dumps that a command's paths stand for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from akgfix.akg.dumps.cache import entry_at, find_compiled, has_cpu_binary
from akgfix.akg.dumps.files import Dump, meta_file
from akgfix.formats.files import Source, sources
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Result, Setback, attempt, each_kernel


def dumps_or_sources(paths: Sequence[str], has_akg: bool = False) -> Iterator[Dump | Source]:
    """A folder stands for its dumps and cached kernels, and for all its other files.

    With AKG at hand, a compile tells more than a cache does. Only a CPU binary is still taken from
    there, as it is the one that the network runs.
    """
    for path in paths:
        if not os.path.isdir(path):
            entry = None if has_akg else entry_at(path)
            yield from [entry] if entry else sources([path])
            continue
        found = find_compiled(path)
        yield from with_other_files(
            path, [d for d in found if not (has_akg and d.meta) or has_cpu_binary(d)]
        )


def dumps_or_kernels(paths: Sequence[str]) -> Iterator[Dump | Source]:
    """The same, but where AKG has built nothing at all, an .info is a kernel like any other."""
    for path in paths:
        if os.path.isdir(path):
            found = find_compiled(path)
            used = {d.meta for d in found if d.meta and entry_at(d.path, built_only=True)}
            yield from with_other_files(path, [d for d in found if not d.meta or d.meta in used])
        else:
            yield from [entry] if (entry := entry_at(path, built_only=True)) else sources([path])


def with_other_files(folder: str, dumps: Sequence[Dump]) -> Iterator[Dump | Source]:
    """The dumps, and then the files in `folder` that are no part of one."""
    yield from dumps
    passes = {part.resolve() for dump in dumps for _, part in dump.parts}
    passes |= {(dump.root / f"{dump.name}_composite").resolve() for dump in dumps}
    cached = (meta_file(dump, suffix) for dump in dumps for suffix in (".info", ".json"))
    stems = {file.parent.resolve() / file.stem for file in cached if file}
    for source in sources([folder]):
        file = Path(source.path).parent.resolve() / Path(source.path).name if dumps else None
        if not file or (passes.isdisjoint(file.parents) and file.with_suffix("") not in stems):
            yield source


def dump_or_each_kernel(
    of_dump: Callable[[Dump], Result], of_kernel: Callable[[Kernel], Result], subject: Dump | Source
) -> list[Result | Setback]:
    if isinstance(subject, Dump):
        return [attempt(subject.name, lambda: of_dump(subject))]
    return each_kernel(of_kernel, subject)
