"""The ranking that opens the text and the report of a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from textwrap import shorten

from akgfix.network.ranking import Standing, State, total_of
from akgfix.render.words import count, short_name, table
from akgfix.support.units import duration

_SHOWN = 20  # beside the wrong ones


def totals(standings: Sequence[Standing]) -> list[str]:
    """In sentences."""
    states = Counter(standing.state for standing in standings)
    named = [
        f"{states[state]:,} {state}" for state in State if states[state] and state != State.FINE
    ]
    found = ", ".join(named) or "none is known to be wrong or slow"
    lines = [f"{count(len(standings), 'kernel')}: {found}."]
    if not (total := total_of(standings)):
        return [
            *lines,
            "None has an estimate of time, which is for cuda kernels.",
        ]
    others = len(standings) - total.kernels
    lines.append(
        f"One launch of each takes about {duration(total.seconds)} on {total.card.title}, "
        f"of which {duration(total.lost)} are lost"
        + f"; this leaves out {others:,} without an estimate" * bool(others)
        + "."
    )
    if total.saves:
        both = f", and the better of the two for each kernel {duration(total.saves)}"
        fix, tune = (duration(t) if t else "nothing" for t in (total.fix_saves, total.tune_saves))
        lines.append(
            f"On the slow kernels, akgfix fix would win back {fix}, akgfix tune {tune}"
            + both * (total.saves > max(total.fix_saves, total.tune_saves))
            + "."
        )
    elif states[State.SLOW]:
        lines.append("Without --akg, neither akgfix fix nor akgfix tune would win any of it back.")
    return lines


def ranking_lines(standings: Sequence[Standing], verbose: bool) -> list[str]:
    listed = [s for s in standings if s.why]
    listed.sort(key=lambda standing: standing.rank)
    shown = listed if verbose else listed[: sum(s.state < State.SLOW for s in listed) + _SHOWN]
    rows = [("", "lost", "of", "fix wins", "tune wins", "kernel", "why"), *map(_row, shown)]
    if not any(standing.card for standing in shown):
        rows = [(row[0], *row[-2:]) for row in rows]
    more = len(listed) - len(shown)
    return [
        *totals(standings),
        *(["", *table(rows)] if shown else []),
        *[f"and {more:,} more, which -v lists"] * bool(more),
    ]


def _row(s: Standing) -> tuple[str, ...]:
    none = "nothing" if s.state == State.SLOW else ""  # the others are not tried
    times = [duration(t) if s.card else "" for t in (s.lost, s.seconds)]
    times += [duration(t) if t else none for t in (s.fix_saves, s.tune_saves)]
    state = "" if s.state == State.FINE else str(s.state)
    return state, *times, short_name(s.place, 60), shorten(s.why, 110, placeholder=" ...")
