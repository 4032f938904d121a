"""The command `watch`: its run, its log, and its closing lines."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from akgfix.akg.rules.diagnose import abort_finding
from akgfix.live import store
from akgfix.live.command import Ended, run_command
from akgfix.live.flags import hooked, with_graph_dumps
from akgfix.live.jobs import Job, where_of
from akgfix.live.watch import results
from akgfix.live.watch.checks import Watched, listening
from akgfix.live.watch.counts import EVERY_CALL
from akgfix.live.watch.watcher import Watcher
from akgfix.network.logs import Logged, folder_beside
from akgfix.render.digest import command_line, digest_lines
from akgfix.render.logs import logged_record
from akgfix.render.messages import say
from akgfix.render.ranking import ranking
from akgfix.render.waits import WAITS, has_chosen_waits
from akgfix.support.errors import UnsupportedError, require
from akgfix.support.files import require_apart, write_atomically
from akgfix.support.units import counted

FIRST_CALLS = 2
_RANKING_LINES = 30
_RACED = 5  # the kernels that lose most, which are timed against akgfix's code


def watch(command: Sequence[str], log: str | None, every_call: bool) -> int:
    if log:
        require_apart(log, *command)
        is_file = os.path.isfile(log) or not os.path.exists(log)
        require(is_file, f"{log}: the log must be a file, since kernels are kept beside it")
        write_atomically(log, "")  # so that a bad name shows before the training, not after it
    keep = folder_beside(log) if log else None
    with store.new_run(store.store_folder()) as run:
        ended, watcher = _watched(command, run, keep, every_call)
        kernels = list(watcher.kernels.values())
        seconds = _run_seconds(kernels) - watcher.building
        found = [results.logged(one, seconds) for one in kernels]
        failed = _failed(ended, run)
        _write(log, found + failed, is_new=True)  # in case what follows is interrupted
        if ended.refusal and not failed:
            raise UnsupportedError(ended.refusal)
        found = _with_times(kernels, found)
        _write(log, found + failed)
    lines = [ended.refusal] if failed else _closing_lines(found, watcher.first_special, log)
    for line in (f"akgfix: {lines[0]}", *lines[1:]):
        say(line)
    return 1 if failed else ended.status or int(any(one.is_wrong for one in kernels))


def _watched(
    command: Sequence[str], run: store.Run, keep: Path | None, every_call: bool
) -> tuple[Ended, Watcher]:
    for name in ("wrappers", "akg", "counts"):
        (run.folder / name).mkdir()
    job = Job(
        store=str(run.folder / "wrappers"),
        checked_calls=EVERY_CALL if every_call else FIRST_CALLS,
        cache=str(Path(os.environ.get("MS_COMPILER_CACHE_PATH", ""), "akg_kernel_meta").absolute()),
    )
    environment = hooked(run.folder, with_graph_dumps(run.folder, os.environ))
    with listening(run.folder) as listener:
        watcher = Watcher(run.folder, listener, keep)
        ended = run_command(command, environment | {"AKGFIX_WATCH": "1"}, job, run, watcher.serve)
    watcher.catch_up(ended.builds)
    watcher.read_graphs()
    return ended, watcher


def _run_seconds(kernels: Sequence[Watched]) -> float:
    """From the first call to the last, without the checks."""
    counts = [one.counts for one in kernels if one.counts.last_at]
    first = min((one.first_at for one in counts), default=0)
    last = max((one.last_at for one in counts), default=0)
    others = last - first - sum(one.checking for one in counts)
    return float(max(others, sum(one.nanoseconds for one in counts)) / 1e9)


def _failed(ended: Ended, run: store.Run) -> list[Logged]:
    return [
        Logged(
            kernel=name,
            file=str(run.kernels / f"{name}.info"),
            where=where_of(ended.builds.pending[name]),
            execution_reason="AKG did not finish",
            findings=(replace(abort_finding(cause, None), remedy=remedy),),
        )
        for name, (cause, remedy) in ended.builds.failed.items()
    ]


def _with_times(kernels: Sequence[Watched], found: Sequence[Logged]) -> list[Logged]:
    """In the order of the ranking."""
    pairs = [(one, results.with_limit(one, log)) for one, log in zip(kernels, found, strict=True)]
    costly = sorted(pairs, key=lambda pair: -pair[1].standing.lost)[:_RACED]
    raced = {one.name: results.with_gain(one, log) for one, log in costly if log.standing.lost}
    timed = (raced.get(log.kernel, log) for _, log in pairs)
    return sorted(timed, key=lambda log: log.standing.rank)


def _write(log: str | None, found: Sequence[Logged], is_new: bool = False) -> None:
    if not log:
        return
    folder, lines = folder_beside(log), []
    for one in found:
        file = results.kept(Path(one.file), folder) if is_new else folder / Path(one.file).name
        lines.append(json.dumps(logged_record(replace(one, file=str(file)))) + "\n")
    write_atomically(log, "".join(lines))


def _closing_lines(found: Sequence[Logged], special: Watched | None, log: str | None) -> list[str]:
    if not found:
        return [
            "the command never reached the compiler, so there was nothing to watch. "
            "That needs GRAPH_MODE and enable_graph_kernel=True"
        ]
    calls, checked = (sum(getattr(one, n) for one in found) for n in ("calls", "checked_calls"))
    lines = digest_lines(ranking([one.standing for one in found]), _RANKING_LINES, "--log")
    said = f"{checked:,} of {counted(calls, 'call')} were checked ({checked / max(calls, 1):.1%})"
    if unjudged := [one for one in found if one.execution == "skipped"]:
        first = unjudged[0]
        said += f"; {len(unjudged):,} of the kernels have no verdict, such as {first.kernel}: "
        said += first.execution_reason
    lines += ["", said]
    lines += (
        f"{one.kernel}: {f.message}; {f.remedy}"
        for one in found
        for f in one.findings
        if f.code == "changed-meaning"
    )
    lines += [results.special_line(special)] if special else []
    lines += [] if has_chosen_waits(os.environ) else [WAITS]
    if log:
        lines.append(f"for all of it: {command_line('report', log, '-o', 'report.html')}")
    return lines
