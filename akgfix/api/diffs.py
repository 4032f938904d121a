"""The command `diff`."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.dumps.cache import entry_at, find_compiled
from akgfix.akg.dumps.files import Dump, meta_file
from akgfix.api.folders import Processed, each_of
from akgfix.formats.files import Source, kernel_from, kernels_in, sources, with_sizes
from akgfix.formats.text import json_values
from akgfix.ir.graph import Kernel
from akgfix.network.diff import Build, Change, Difference
from akgfix.network.logs import read_log
from akgfix.network.results import Result, read_result
from akgfix.network.subjects import with_other_files
from akgfix.render.batch import Endings
from akgfix.render.diffs import row_of
from akgfix.render.digest import LINES, Digest, command_line, digest_lines
from akgfix.render.messages import say
from akgfix.render.words import printable, short_path
from akgfix.support.errors import InvalidError, located, require
from akgfix.support.files import read_bytes
from akgfix.support.units import counted

_ORDER: tuple[Change, ...] = ("worse", "better", "changed", "added", "removed", "same")


def side_of(given: Any, label: str, gpu: str, jobs: int, shape: api.Sizes = None) -> Build:
    is_many = isinstance(given, Iterable) and not isinstance(given, Mapping | str)
    results: list[Result] = []
    for one in given if is_many else [given]:
        if isinstance(one, str | os.PathLike):
            path = os.fspath(one)
            results += (
                _of_folder(path, gpu, jobs, shape)
                if os.path.isdir(path)
                else _of_file(path, gpu, shape)
            )
        else:
            with located(label):
                results.append(
                    _result(kernel_from(one, shape) if isinstance(one, Kernel) else one, gpu)
                )
    return Build(os.fspath(given) if isinstance(given, str | os.PathLike) else label, results)


def _of_folder(path: str, gpu: str, jobs: int, shape: api.Sizes) -> list[Result]:
    """A copy of a cache with only its kernels, as `fix` writes one, has nothing to audit."""
    compiled = find_compiled(path)
    has_code = any(dump.parts or meta_file(dump, ".json") for dump in compiled)
    found = with_other_files(path, compiled if has_code else [])
    results = _judged(path, with_sizes(found, shape), gpu, jobs)
    if not any(result.name for result in results):
        raise InvalidError(
            f"{results[0].file}: {results[0].error}; a folder must hold kernels or dumps, "
            "and results are given as a file"
        )
    return results


def _result(one: Any, gpu: str) -> Result:
    if isinstance(one, Processed):
        if one.error:
            return Result(
                name=one.name,
                file=one.path,
                status=getattr(one.error, "status", "failed"),
                error=str(one.error),
            )
        return replace(_result(one.result, gpu), file=one.path)
    if isinstance(one, Kernel) or (isinstance(one, Mapping) and "op_desc" in one):
        one = api.analyze(one, gpu=gpu)
    try:
        return read_result(one if isinstance(one, Mapping) else api.to_json(one))
    except TypeError as error:
        raise InvalidError(str(error)) from None


def _of_file(path: str, gpu: str, shape: api.Sizes) -> list[Result]:
    with located(path):
        source = next(sources([path]))
        data = read_bytes(path) if source.data is None else source.data
    source = Source(path, data=data)
    if any(kernel.name for kernel in kernels_in(source)):
        return _judged(path, with_sizes([source], shape), gpu, 1)
    with located(path):
        results = list(_stored(data))
        require(results, "it holds no result")
    return results


def _stored(data: bytes) -> Iterator[Result]:
    for line, value in json_values(data):
        with located(f"line {line}"):
            yield from map(read_result, value if isinstance(value, list) else [value])


def _judged(path: str, subjects: Sequence[Dump | Source], gpu: str, jobs: int) -> list[Result]:
    results = [_result(item, gpu) for item in each_of(partial(_record, gpu), subjects, jobs)]
    require(results, f"{path}: no kernel was found")
    return results


def _record(gpu: str, subject: Dump | Kernel) -> dict[str, Any]:
    if isinstance(subject, Dump):
        return api.to_json(api.audit(subject, gpu=gpu))
    return api.to_json(api.analyze(subject, gpu=gpu))


def diff(old: str, new: str, format: str, verbose: bool, **options: Any) -> Endings:
    found = api.diff(old, new, **options)
    changes = Counter(difference.change for difference in found)
    listed = ", ".join(f"{changes[change]:,} {change}" for change in _ORDER if changes[change])
    summary = f"{counted(len(found), 'kernel')}: {listed}"
    if format == "json":
        for difference in found:
            print(json.dumps(api.to_json(difference)), flush=True)
        if len(found) > 1:
            say(summary)
    elif len(found) == 1:
        print(api.to_text(found[0]))
    else:
        found.sort(key=lambda difference: _ORDER.index(difference.change))
        shown = [d for d in found if verbose or d.change != "same"]
        digest = Digest([f"{summary}."], _next(new, found[0]), list(map(row_of, shown)))
        print(*map(printable, digest_lines(digest, None if verbose else LINES)), sep="\n")
    return frozenset({"refuted" if changes["worse"] else "fine"})


def _next(new: str, first: Difference) -> str:
    if first.change == "worse" and first.new and os.path.isfile(first.new.file):
        command = "audit" if entry_at(first.new.file, built_only=True) else "analyze"
        return command_line(command, short_path(first.new.file))
    if os.path.isdir(new) or read_log(new):
        return command_line("report", new, "-o", "report.html")
    return ""
