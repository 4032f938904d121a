"""The command `tune`."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from akgfix import api
from akgfix.akg.tuning.repository import Attrs, Key, read_attrs, read_repository, save_entries
from akgfix.api.batches import outcome, run_digested
from akgfix.api.digests import Remark, of_remarks, remarked
from akgfix.formats.files import sources, with_sizes
from akgfix.ir.findings import SEVERITIES
from akgfix.ir.graph import Kernel
from akgfix.network.batch import each_kernel
from akgfix.render.batch import Endings, Outcome, Seen
from akgfix.render.digest import Digest, command_line
from akgfix.render.messages import say
from akgfix.render.words import file_of, short_path
from akgfix.repair.tune.check import Check
from akgfix.repair.tune.search import Tuning
from akgfix.support.errors import require
from akgfix.support.files import require_apart
from akgfix.support.units import counted, duration


def _tuned(kernel: Kernel, format: str, verbose: bool, **options: Any) -> Outcome:
    result = api.tune(kernel, **options)
    if isinstance(result, Check):
        worst = min(result.findings, key=lambda f: SEVERITIES.index(f.severity), default=None)
        why = worst.message if worst else result.proof.reason
        is_fine = result.verdict == "ok" and not (worst and worst.severity == "warning")
        remark = Remark() if is_fine else Remark(result.verdict, why, result.verdict != "wrong")
        return replace(outcome(result, format, verbose, result.verdict), glance=remark)
    tallies = [
        "tuned" if result.chosen else "left to AKG",
        *["candidates failed"] * len(result.failures),
    ]
    printed = outcome(result, format, verbose, *tallies)
    return replace(printed, payload=result.chosen, glance=_remark(result))


def _remark(result: Tuning) -> Remark:
    if not result.chosen:
        return Remark("failed", result.failures[0], 1) if result.failures else Remark()
    times = [time.seconds for time in result.estimates]
    why = f"from about {duration(times[0])} to {duration(times[-1])} with " if times[1:] else ""
    settings = ", ".join(json.dumps(attrs) for _, attrs in result.chosen)
    return Remark("tuned", why + settings, times[-1] - times[0] if times else 0)


def _loading(output: str) -> str:
    """AKG takes a repository outside the working directory for empty, unless it is told so."""
    path = os.path.abspath(output)
    folder = shlex.quote(os.path.dirname(path))
    return f"export MS_GRAPH_KERNEL_TILING={shlex.quote(path)} AKG_WHITE_LIST_PATH={folder}"


def tune(
    paths: Sequence[str],
    check: str | None,
    output: str | None,
    jobs: int,
    shape: api.Sizes,
    **options: Any,
) -> Endings:
    """`check` names a file of attrs to judge, or is empty to judge those in each kernel."""
    attrs = None if check is None else read_attrs(check) if check else {}
    chosen: list[tuple[Key, Attrs]] = []
    if output:
        require_apart(output, *paths)
        require(
            output.endswith(".json"), f"{output}: AKG ignores a repository unless it is a .json"
        )
        read_repository(output)  # refuse a broken one before the work, not after it

    def collect(_place: str, tuned: Outcome) -> None:
        chosen.extend(tuned.payload or ())

    def saved(endings: Collection[str]) -> list[str]:
        if not output or not (chosen or {"refused", "failed"}.isdisjoint(endings)):
            return []
        save_entries(output, chosen)
        told.append(f"{output}: {counted(len(dict(chosen)), 'setting')} written")
        return told

    def digest(seen: Seen) -> Digest:
        akg = ["--akg", options["akg"] or "PYTHON"]
        step = command_line("report", *paths, "-o", "report.html")
        if check is not None and (first := remarked(seen)[:1]):
            step = command_line(
                "tune", short_path(file_of(first[0][0])), "--check", *[check] * bool(check)
            )
        elif chosen and not output:
            step = command_line(
                "tune", *paths, *akg * bool(options["akg"]), "-o", "repository.json"
            )
        elif chosen and output:
            step = _loading(output)
        elif check is None and not options["akg"]:
            step = command_line("tune", *paths, *akg)
        said = [f"{line}." for line in saved(seen.endings)]
        if check is None and not options["akg"] and seen.tallies["left to AKG"]:
            said.append("Without --akg, only simple cuda kernels can be tuned.")
        return of_remarks(seen, step, *said)

    work, told = partial(each_kernel, partial(_tuned, check=attrs, **options)), list[str]()
    how = options["format"], options["verbose"], digest, collect
    endings = run_digested(paths, with_sizes(sources(paths), shape), work, jobs, *how)
    if not told and output:
        for line in (*saved(endings), *[f"for AKG to load it: {_loading(output)}"] * bool(chosen)):
            say(line)
    return endings
