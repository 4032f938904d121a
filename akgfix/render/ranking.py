"""The ranking that opens the text and the report of a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from textwrap import shorten

from akgfix.network.ranking import Standing, State, total_of
from akgfix.render.words import short_name, table
from akgfix.support.units import counted, duration

_SHOWN = 20  # beside the wrong ones


def totals(standings: Sequence[Standing]) -> list[str]:
    """In sentences."""
    states = Counter(standing.state for standing in standings)
    named = [
        f"{states[state]:,} {state}" for state in State if states[state] and state != State.FINE
    ]
    found = ", ".join(named) or "none is known to be wrong or slow"
    lines = [f"{counted(len(standings), 'kernel')}: {found}."]
    if not (total := total_of(standings)):
        return [
            *lines,
            "None has an estimate of time, which is for cuda kernels.",
        ]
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


def _trial(command: str, saves: float, standings: Sequence[Standing]) -> str:
    if not (tried := sum(command in standing.tried for standing in standings)):
        return f"akgfix {command} was not tried."
    won = duration(saves) if saves else "nothing without --akg"
    return f"akgfix {command} would win back {won}; it was tried on {counted(tried, 'kernel')}."


def ranking_lines(standings: Sequence[Standing], verbose: bool) -> list[str]:
    listed = [s for s in standings if s.why]
    listed = _by_cause(sorted(listed, key=lambda standing: standing.rank))
    shown = listed if verbose else listed[: sum(s.state < State.SLOW for s in listed) + _SHOWN]
    rows = [("", "lost", "of", "fix wins", "tune wins", "kernel", "why"), *map(_row, shown)]
    if not any(standing.card for standing in shown):
        rows = [(row[0], *row[-2:]) for row in rows]
    more = len(listed) - len(shown)
    return [
        *totals(standings),
        *(["", *table(rows)] if shown else []),
        *([f"and {more:,} more, which -v lists"] if more else []),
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


def _row(s: Standing) -> tuple[str, ...]:
    times = [duration(t) if s.card else "" for t in (s.lost, s.seconds)]
    times += [_wins("fix", s.fix_saves, s), _wins("tune", s.tune_saves, s)]
    state = "" if s.state == State.FINE else str(s.state)
    return state, *times, short_name(s.place, 60), shorten(s.why, 110, placeholder=" ...")


def _wins(command: str, saves: float, standing: Standing) -> str:
    if command in standing.tried:
        return duration(saves) if saves else "nothing"
    return "not tried" if standing.state == State.SLOW else ""
