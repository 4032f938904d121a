"""The digest of a folder for `analyze`, `audit` and `verify`, with the command to type next."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from akgfix.network.ranking import Standing, State
from akgfix.render.batch import Seen
from akgfix.render.digest import Digest, Row, command_line
from akgfix.render.ranking import needing_attention, ranking
from akgfix.render.words import file_of, short_path
from akgfix.support.units import counted

_UNREAD = ("invalid", "unsupported", "failed")


@dataclass(frozen=True, slots=True)
class Remark:
    """What is said of one kernel where nothing is ranked. With no label, it needs no attention."""

    label: str = ""
    why: str = ""
    rank: float = 0  # lower comes first


def remarked(seen: Seen) -> list[tuple[str, Remark]]:
    found = ((place, remark) for place, remark in seen.glances if remark.label)
    return sorted(found, key=lambda pair: pair[1].rank)


def of_remarks(seen: Seen, next_command: str, *more: str) -> Digest:
    rows = [Row({"": r.label, "kernel": short_path(place)}, r.why) for place, r in remarked(seen)]
    return Digest([f"{seen.summary}.", *more], next_command, rows)


def standings_of(seen: Seen) -> list[Standing]:
    return [replace(standing, place=standing.place or place) for place, standing in seen.glances]


def left_out(seen: Seen) -> list[str]:
    unread = sum(seen.tallies[status] for status in _UNREAD)
    said = [f"{unread:,} more could not be judged"] if unread else []
    said += [f"passed over {counted(seen.passed_over, 'other file')}"] if seen.passed_over else []
    return [f"{'; '.join(said).capitalize()}."] if said else []


def _is_built(standing: Standing) -> bool:
    """It lies in a cache, with code that MindSpore loads."""
    path = Path(standing.place)
    folders = (
        [*path.parent.glob("*kernel_meta"), *path.glob("*kernel_meta")] if path.is_dir() else []
    )
    files = (f / f"{standing.name}{s}" for f in (path.parent, *folders) for s in (".so", ".ptx"))
    return any(os.path.isfile(file) for file in files)


def _for_speed(paths: Sequence[str], standings: Sequence[Standing], akg: Sequence[str]) -> str:
    fix, tune = sum(s.fix_saves for s in standings), sum(s.tune_saves for s in standings)
    if fix and fix >= tune:
        return command_line("fix", *paths, *akg, "-o", "fixed")
    return command_line("tune", *paths, *akg, "-o", "repository.json") if tune else ""


def _closer_look(
    command: str, paths: Sequence[str], standings: Sequence[Standing], *akg: str
) -> str:
    if first := needing_attention(standings)[:1]:
        return command_line(command, short_path(file_of(first[0].place)), *akg)
    return command_line("report", *paths, "-o", "report.html")


def of_analyses(paths: Sequence[str], seen: Seen) -> Digest:
    standings = standings_of(seen)
    step = _closer_look("analyze", paths, standings)
    if any(map(_is_built, standings)):
        step = command_line("audit", *paths, "--run")
    elif all(standing.state >= State.SLOW for standing in standings):
        step = _for_speed(paths, standings, ()) or step
    return ranking(standings, step, *left_out(seen))


def of_audits(
    paths: Sequence[str], akg: str | None, has_run: bool, advice: Sequence[str], seen: Seen
) -> Digest:
    standings, compiler = standings_of(seen), ["--akg", akg] if akg else []
    worst = min(standing.state for standing in standings)
    step = _closer_look("audit", paths, standings, *compiler, *["--run"] * has_run)
    built = [standing for standing in standings if _is_built(standing)]
    is_sure = has_run or seen.tallies["with source proved"] == len(standings)
    if len(paths) == 1 and any(
        s.state < State.PREDICTED_WRONG or (s.state <= State.SLOW and has_run and not s.is_applied)
        for s in built
    ):
        step = command_line("apply", *paths)
    elif built and not is_sure:
        step = command_line("audit", *paths, *compiler, "--run")
    elif worst >= State.SLOW:
        step = _for_speed(paths, standings, compiler) or step
    count = seen.tallies["replaced"]
    replaced = [f"akgfix apply has replaced {count:,} of them."] * bool(count)
    return ranking(standings, step, *replaced, _evidence(seen), *left_out(seen), *advice)


def _evidence(seen: Seen) -> str:
    def counts(prefix: str) -> str:
        found = (
            (t.removeprefix(prefix), n) for t, n in seen.tallies.items() if t.startswith(prefix)
        )
        return ", ".join(f"{number:,} {verdict}" for verdict, number in sorted(found))

    proofs, runs = counts("with source "), counts("with execution ")
    if not proofs and not runs:
        return "No code was proved or run."
    said = [
        f"Proofs of AKG's code, on finite values: {proofs}." * bool(proofs),
        f"Runs: {runs}." * bool(runs),
    ]
    return " ".join(filter(None, said))


def of_verdicts(seen: Seen) -> Digest:
    if first := remarked(seen)[:1]:
        return of_remarks(seen, command_line("verify", short_path(file_of(first[0][0]))))
    place = seen.glances[0][0]
    if file_of(place) != place:  # `emit` takes no file of several kernels
        return of_remarks(seen, command_line("analyze", short_path(file_of(place))))
    return of_remarks(seen, command_line("emit", short_path(place), "--lang", "c"))
