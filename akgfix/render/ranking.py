"""The ranking that opens the text and the report of a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from textwrap import shorten

from akgfix.network.ranking import Standing, State, total_of
from akgfix.render.where import short_where
from akgfix.render.words import short_name, table
from akgfix.support.units import counted, duration

_SHOWN = 20  # beside the wrong ones
_TITLES = (
    *("", "lost", "of", "calls", "share", "fix wins", "tune wins", "exec wins"),
    *("kernel", "where", "why"),
)
_NOT_JUDGED = (
    "Speed was not judged. The estimate is for cuda kernels, and a CPU's binaries are timed only "
    "with --run and one job."
)


def totals(standings: Sequence[Standing]) -> list[str]:
    """In sentences."""
    states = Counter(standing.state for standing in standings)
    named = [
        f"{states[state]:,} {state}" for state in State if states[state] and state != State.FINE
    ]
    is_timed = any(standing.is_timed for standing in standings)
    found = ", ".join(named) or f"none is known to be wrong{' or slow' if is_timed else ''}"
    lines = [f"{counted(len(standings), 'kernel')}: {found}."]
    if not is_timed:
        return [*lines, _NOT_JUDGED]
    if on_cpu := [standing for standing in standings if standing.is_measured]:
        lines.append(_measured_total(on_cpu, len(standings)))
    if not (total := total_of([standing for standing in standings if standing.card])):
        return lines
    others = len(standings) - total.kernels
    lines.append(
        f"One launch of each takes about {duration(total.seconds)} on {total.card.title}, "
        f"of which {duration(total.lost)} are lost"
        + (f"; this leaves out {others:,} without an estimate" if others else "")
        + "."
    )
    if states[State.SLOW] or total.saves:
        lines += [
            _trial("fix", total.fix_saves, standings),
            _trial("tune", total.tune_saves, standings),
        ]
    if total.saves > max(total.fix_saves, total.tune_saves):
        lines.append(
            f"The better of the two for each kernel would win back {duration(total.saves)}."
        )
    return lines


def _measured_total(standings: Sequence[Standing], count: int) -> str:
    seconds, lost = sum(s.seconds for s in standings), sum(s.lost for s in standings)
    took = f"One call of each takes {duration(seconds)} on this CPU"
    if any(standing.calls for standing in standings):
        share = sum(standing.share for standing in standings)
        took = f"Their calls took {duration(seconds)}, {share:.1%} of the run"
    left = f"; this leaves out {count - len(standings):,}" if count > len(standings) else ""
    return f"{took}, and that is {duration(lost)} more than their bytes need{left}."


def _trial(command: str, saves: float, standings: Sequence[Standing]) -> str:
    if not (tried := sum(command in standing.tried for standing in standings)):
        return f"akgfix {command} was not tried."
    won = duration(saves) if saves else "nothing without --akg"
    return f"akgfix {command} would win back {won}; it was tried on {counted(tried, 'kernel')}."


def ranking_lines(
    standings: Sequence[Standing], verbose: bool, most: int = _SHOWN, option: str = "-v"
) -> list[str]:
    """`option` is that which lists the kernels past the `most`."""
    listed = [s for s in standings if s.why]
    listed = _by_cause(sorted(listed, key=lambda standing: standing.rank))
    shown = listed if verbose else listed[: sum(s.state < State.SLOW for s in listed) + most]
    cells = list(map(_cells, shown))
    titles = [title for title in _TITLES if any(row.get(title) for row in cells)]
    rows = [titles, *([row.get(title, "") for title in titles] for row in cells)]
    more = len(listed) - len(shown)
    return [
        *totals(standings),
        *(["", *table(rows)] if shown else []),
        *([f"and {more:,} more, which {option} lists"] if more else []),
    ]


def _by_cause(ranked: Sequence[Standing]) -> list[Standing]:
    """Kernels with one cause follow each other, and the first says it for all."""
    groups: dict[object, list[Standing]] = {}
    for number, standing in enumerate(ranked):
        groups.setdefault((standing.state, standing.cause or number), []).append(standing)
    found = []
    for first, *others in groups.values():
        why = f"{len(others) + 1:,} kernels: {first.cause}" if others else first.cause or first.why
        found += [replace(first, why=why), *(replace(one, why="the same") for one in others)]
    return found


def _cells(s: Standing) -> dict[str, str]:
    cells = {
        "": "" if s.state == State.FINE else str(s.state),
        "kernel": short_name(s.place or s.name, 60),
        "where": short_where(s.where),
        "why": shorten(s.why, 110, placeholder=" ..."),
    }
    if s.is_timed:
        cells |= {"lost": duration(s.lost), "of": duration(s.seconds)}
    if s.card:
        cells["fix wins"] = _wins("fix", s.fix_saves, s)
        cells["tune wins"] = _wins("tune", s.tune_saves, s)
    if s.calls:
        cells |= {"calls": f"{s.calls:,}", "share": f"{s.share:.1%}", "exec wins": exec_wins(s)}
    return cells


def exec_wins(standing: Standing) -> str:
    saves = standing.exec_saves
    return "not tried" if saves is None else duration(saves) if saves else "nothing"


def _wins(command: str, saves: float, standing: Standing) -> str:
    if command in standing.tried:
        return duration(saves) if saves else "nothing"
    return "not tried" if standing.state == State.SLOW else ""
