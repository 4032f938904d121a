"""The commands `fix` and `reduce`, which each make one kernel from another."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from akgfix import api
from akgfix.api.batches import one_source, outcome, run_batch
from akgfix.formats.files import (
    Refusal,
    Source,
    kernels_in,
    require_rewritable,
    sources,
    with_sizes,
)
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Setback, attempt, each_kernel
from akgfix.render.batch import Endings, Outcome
from akgfix.support.errors import InvalidError, require
from akgfix.support.files import make_folder, require_apart, write_atomically


def _fixed(
    kernel: Kernel, source: Source | None, output: str, format: str, **options: Any
) -> Outcome:
    """`source` is the kernel's file, if that holds nothing else."""
    result = api.fix(kernel, **options)
    content: str | bytes = api.dumps(result.kernel)
    if source and not result.changed and not kernel.aliases:
        original = source.data or Path(source.path).read_bytes()
        with suppress(ValueError, RecursionError):  # what AKG could not read is written bare
            document = json.loads(original.decode())
            content = (
                original if isinstance(document, dict) and "output_desc" in document else content
            )
    write_atomically(output, content)
    return outcome(result, format, False, "rewritten" if result.changed else "unchanged")


def _fixed_into(
    folder: Path, root: Path, inputs: Collection[str], source: Source, **options: Any
) -> list[Outcome | Setback]:
    """Each kernel goes to the place in `folder` that its file has in `root`."""
    relative = (
        Path("stdin.json") if source.path == "-" else _absolute(source.path).relative_to(root)
    )
    kernels = kernels_in(source)

    first, count = (source.piece.number, source.piece.count) if source.piece else (1, len(kernels))
    is_alone = count == 1
    keeps_name = is_alone and relative.suffix.lower() in (".json", ".info")
    is_in_place = os.path.realpath(folder / relative) == os.path.realpath(source.path)

    def one(number: int, kernel: Kernel) -> Outcome:
        require(
            keeps_name or not is_in_place,
            "only a .json or .info file with one kernel is fixed in place; name another folder",
        )
        numbered = f".{number:0{len(str(count))}}" * (not is_alone)
        output = f"{folder / relative}{numbered}" + ".json" * (not keeps_name)
        if keeps_name and is_in_place:
            require_rewritable(output, source.path)
        elif os.path.realpath(output) in inputs:
            require_apart(output, output)
        make_folder((folder / relative).parent)
        return _fixed(kernel, source if is_alone else None, output, **options)

    return [
        k if isinstance(k, Refusal) else attempt(k.name, partial(one, number, k))
        for number, k in enumerate(kernels, first)
    ]


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))


def fix(paths: Sequence[str], output: str, jobs: int, shape: api.Sizes, **options: Any) -> Endings:
    found, folder = with_sizes(sources(paths), shape), _absolute(output)
    is_one_file = len(paths) == 1 and not os.path.isdir(paths[0])
    names_folder = folder.is_dir() or output.endswith(os.sep)
    if is_one_file and not names_folder and len(kernels_in(found[0])) == 1:
        require_rewritable(output, paths[0])
        work = partial(each_kernel, partial(_fixed, source=found[0], output=output, **options))
        return run_batch(paths, found, work, 1, options["format"])
    if output == "-" or (folder.exists() and not folder.is_dir()):
        raise InvalidError(f"{output}: several kernels need a folder, and this is none")
    tops = [_absolute(p) if os.path.isdir(p) else _absolute(p).parent for p in paths]
    root = Path(os.path.commonpath(tops))
    if not any(top.is_relative_to(folder) for top in tops):  # pass over what an earlier run wrote
        found = [source for source in found if not _absolute(source.path).is_relative_to(folder)]
    inputs = {os.path.realpath(source.path) for source in found}
    into = partial(_fixed_into, Path(output), root, inputs, **options)
    return run_batch(paths, found, into, jobs, options["format"])


def _reduced(kernel: Kernel, **options: Any) -> Outcome:
    result = api.reduce(kernel, **options)
    return Outcome("fine", api.to_json(result), api.to_text(result))


def reduce(path: str, format: str, shape: api.Sizes, **options: Any) -> Endings:
    require_rewritable(options["output"], path)
    work = partial(each_kernel, partial(_reduced, **options))
    return run_batch([path], with_sizes([one_source([path], "reduce")], shape), work, 1, format)
