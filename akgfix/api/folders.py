"""The library's `batch`: a function over the kernels of files and folders."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from akgfix import api
from akgfix.akg.dumps.files import Dump
from akgfix.formats.files import AnyKernel, Refusal, Source, kernel_from, sources, with_sizes
from akgfix.ir.graph import Kernel
from akgfix.network.batch import Failure, Lost, Setback, attempt, each_subject
from akgfix.network.subjects import dump_or_each_kernel, dumps_or_sources
from akgfix.render.progress import counting
from akgfix.support.errors import InvalidError, require

Subject = Dump | Source | Kernel | Mapping[str, Any]


class Processed(NamedTuple):
    path: str  # empty for a kernel that was given as a value
    name: str | None  # None if the kernel is unreadable
    result: Any  # None after an error
    error: Exception | None


def processed(
    function: partial[Any], given: Sequence[AnyKernel], jobs: int, shape: api.Sizes
) -> Iterator[Processed]:
    require(jobs >= 1, "jobs must be 1 or more")
    found: list[Subject] = []
    for one in given:
        if isinstance(one, Kernel | Mapping):
            found.append(one)
        elif function.func is api.audit:
            has_akg = bool(function.keywords.get("akg") or os.environ.get("AKGFIX_AKG"))
            found += dumps_or_sources([os.fspath(one)], has_akg)
        else:
            found += sources([one])
    if shape:
        found = [
            kernel_from(one, shape) if isinstance(one, Kernel | Mapping) else one for one in found
        ]
    return each_of(
        function,
        with_sizes(found, shape) if any(isinstance(one, Source) for one in found) else found,
        jobs,
    )


def each_of(
    function: Callable[[Any], Any], found: Sequence[Subject], jobs: int
) -> Iterator[Processed]:
    work = partial(_results, function, jobs > 1)
    # With one job, results stay in this process however many there are.
    results = each_subject(work, found, jobs) if jobs > 1 else (work(one) for one in found)
    with closing(results), counting(len(found)) as advance:
        for subject, of_subject in zip(found, results, strict=True):
            path = subject.path if isinstance(subject, Dump | Source) else ""
            yield from (_item(path, result) for result in of_subject)
            advance()


def _results(
    function: Callable[[Any], Any], is_sent: bool, subject: Subject
) -> list[Processed | Setback]:
    def run(one: Dump | Kernel) -> Processed:
        result = function(one)
        try:
            pickle.dumps(result if is_sent else None)
        except Exception:
            raise InvalidError(
                f"a worker cannot send back a {type(result).__name__}; "
                "use one job, or let the function return akgfix.to_json(result)"
            ) from None
        return Processed("", one.name, result, None)

    if isinstance(subject, Dump | Source):
        return dump_or_each_kernel(run, run, subject)
    kernel = attempt(None, partial(kernel_from, subject))
    return [attempt(kernel.name, partial(run, kernel)) if isinstance(kernel, Kernel) else kernel]


def _item(path: str, result: Processed | Setback) -> Processed:
    if isinstance(result, Refusal):
        return Processed(path, result.name, None, result.error)
    if isinstance(result, Failure):
        return Processed(path, result.name, None, RuntimeError(result.traceback))
    if isinstance(result, Lost):
        return Processed(path, None, None, RuntimeError(f"its worker ended with {result.status}"))
    return result._replace(path=path)
