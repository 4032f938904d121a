"""The commands `fix` and `reduce`, which each make one kernel from another."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from akgfix import api
from akgfix.akg.dumps.cache import find_compiled
from akgfix.api.batches import one_source, outcome, run_batch, run_digested
from akgfix.api.digests import Remark, of_remarks
from akgfix.formats.files import (
    Refusal,
    Source,
    kernels_in,
    require_rewritable,
    sources,
    with_sizes,
)
from akgfix.ir.findings import is_fault
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Setback, attempt, each_kernel
from akgfix.render.batch import Endings, Outcome, Seen
from akgfix.render.digest import Digest, command_line
from akgfix.repair.fix.checked import Fix
from akgfix.support.errors import InvalidError, require
from akgfix.support.files import is_same_file, make_folder, require_apart, write_atomically
from akgfix.support.units import duration


def _fixed(
    kernel: Kernel, source: Source | None, output: str, format: str, verbose: bool, **options: Any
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
    printed = outcome(result, format, verbose, "rewritten" if result.changed else "unchanged")
    return replace(printed, glance=_remark(result))


def _remark(result: Fix) -> Remark:
    if not result.changed:
        faults = [reason.message for reason in result.reasons]
        return Remark("unchanged", f"{result.note}: {faults[0]}", 1) if faults else Remark()
    times = result.estimates
    saved = times[0].seconds - times[-1].seconds if times else 0
    why = [f.cause or f.message for f in result.reasons if is_fault(f)][:1]
    if saved and not why:
        why = [f"from about {duration(times[0].seconds)} to {duration(times[-1].seconds)}"]
    return Remark("rewritten", "; ".join([*why, *result.changes]), -saved)


def _digest(paths: Sequence[str], output: str, seen: Seen) -> Digest:
    written = (
        f"They are written to {output}. MindSpore does not read them: apply changes a network."
    )
    if not seen.tallies["rewritten"]:
        return of_remarks(seen, command_line("tune", *paths), written)
    # `diff` audits what AKG has compiled, which cannot be set against a kernel's file.
    can_diff = len(paths) == 1 and not (is_same_file(paths[0], output) or find_compiled(paths[0]))
    step = command_line("diff", *paths, output) if can_diff else command_line("analyze", output)
    return of_remarks(seen, step, written)


def _place(folder: Path, root: Path, source: Source) -> Path:
    """The place in `folder` that the file has in `root`."""
    return folder / (
        "stdin.json" if source.path == "-" else _absolute(source.path).relative_to(root)
    )


def _output(place: Path, number: int, count: int) -> str:
    """The file for one of the `count` kernels that came from one file."""
    if count == 1:
        return str(place) if place.suffix.lower() in (".json", ".info") else f"{place}.json"
    return f"{place}.{number:0{len(str(count))}}.json"


def _fixed_into(
    folder: Path,
    root: Path,
    inputs: Collection[str],
    places: Mapping[str, str],
    source: Source,
    **options: Any,
) -> list[Outcome | Setback]:
    """`places` has the input that belongs to each place."""
    place, kernels = _place(folder, root, source), kernels_in(source)
    first, count = (source.piece.number, source.piece.count) if source.piece else (1, len(kernels))
    is_in_place = os.path.realpath(place) == os.path.realpath(source.path)

    def one(number: int, kernel: Kernel) -> Outcome:
        output = _output(place, number, count)
        keeps_name = output == str(place)
        require(
            keeps_name or not is_in_place,
            "only a .json or .info file with one kernel is fixed in place; name another folder",
        )
        if keeps_name and is_in_place:
            require_rewritable(output, source.path)
        elif os.path.realpath(output) in inputs:
            require_apart(output, output)
        elif not keeps_name and output in places:
            raise InvalidError(f"its result and that of {places[output]} would both be {output}")
        make_folder(place.parent)
        return _fixed(kernel, source if count == 1 else None, output, **options)

    return [
        k if isinstance(k, Refusal) else attempt(k.name, partial(one, number, k))
        for number, k in enumerate(kernels, first)
    ]


def _without_earlier_results(found: list[Source], folder: Path, root: Path) -> list[Source]:
    """For an output folder inside the input. What else is in it is an input like any other."""
    inside = {str(p): s for s in found if (p := _absolute(s.path)).is_relative_to(folder)}
    earlier = set()
    for source in found if inside else ():
        if str(_absolute(source.path)) not in inside:
            kernels = kernels_in(source)
            for number, kernel in enumerate(kernels, 1):
                output = _output(_place(folder, root, source), number, len(kernels))
                if output in inside and _is_named(inside[output], kernel.name):
                    earlier.add(inside[output].path)
    return [source for source in found if source.path not in earlier]


def _is_named(source: Source, name: str | None) -> bool:
    return [kernel.name for kernel in kernels_in(source)] == [name]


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
    if not any(top.is_relative_to(folder) for top in tops):
        found = _without_earlier_results(found, folder, root)
    inputs = {os.path.realpath(source.path) for source in found}
    places = {str(_place(Path(output), root, source)): source.path for source in found}
    into = partial(_fixed_into, Path(output), root, inputs, places, **options)
    how = options["format"], options["verbose"], partial(_digest, paths, output)
    return run_digested(paths, found, into, jobs, *how)


def _reduced(kernel: Kernel, **options: Any) -> Outcome:
    result = api.reduce(kernel, **options)
    return Outcome("fine", api.to_json(result), api.to_text(result))


def reduce(path: str, format: str, shape: api.Sizes, **options: Any) -> Endings:
    require_rewritable(options["output"], path)
    work = partial(each_kernel, partial(_reduced, **options))
    return run_batch([path], with_sizes([one_source([path], "reduce")], shape), work, 1, format)
