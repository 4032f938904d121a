"""The ranking that opens the text and the report of a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from akgfix.network.ranking import Standing, State, total_of
from akgfix.render.digest import Digest, Row
from akgfix.render.where import short_where
from akgfix.render.words import file_of, short_name, short_path
from akgfix.support.units import counted, duration

_TITLES = ("", "lost", "of", "calls", "share", "fix wins", "tune wins", "exec wins", "kernel")
NOT_JUDGED = (
    "Speed was not judged: only cuda has an estimate, and a CPU's code is timed by audit --run."
)


def totals(standings: Sequence[Standing]) -> list[str]:
    """In sentences."""
    states = Counter(standing.state for standing in standings)
    named = [
        f"{states[state]:,} {'with a warning' if state == State.WARNED else state}"
        for state in State
        if states[state] and state != State.FINE
    ]
    is_timed = any(standing.is_timed for standing in standings)
    if all(state >= State.WARNED for state in states):
        named.insert(0, f"none is known to be wrong{' or slow' if is_timed else ''}")
    found = ", ".join(named)
    lines = [f"{counted(len(standings), 'kernel')}: {found}."]
    if not is_timed:
        return [*lines, NOT_JUDGED]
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


def ranking(standings: Sequence[Standing], next_command: str = "", *more: str) -> Digest:
    """`more` are further sentences of the answer."""
    rows = [Row(_cells(s), _reason(s)) for s in _by_cause(needing_attention(standings))]
    return Digest([*totals(standings), *more], next_command, rows, _TITLES)


def needing_attention(standings: Sequence[Standing]) -> list[Standing]:
    return sorted((s for s in standings if s.why), key=lambda standing: standing.rank)


def _by_cause(ranked: Sequence[Standing]) -> list[Standing]:
    """Kernels with one cause follow each other, and the first says it for all."""
    groups: dict[object, list[Standing]] = {}
    for number, standing in enumerate(ranked):
        # The slow ones stay in the order of their time.
        own = standing.why if standing.state < State.SLOW else number
        groups.setdefault((standing.state, standing.cause or own), []).append(standing)
    found = []
    for first, *others in groups.values():
        why = f"{len(others) + 1:,} kernels: " * bool(others) + (first.cause or first.why)
        found += [replace(first, why=why), *(replace(one, why="the same") for one in others)]
    return found


def _reason(s: Standing) -> str:
    return f"{s.why} [{short_where(s.where)}]" if s.where.cells else s.why


def _cells(s: Standing) -> dict[str, str]:
    cells = {
        "": "" if s.state == State.FINE else str(s.state),
        "kernel": short_path(s.place or s.name),
    }
    if (file := file_of(s.place)) != s.place:
        cells["kernel"] = f"{short_path(file)} ({short_name(s.name)})"
    if s.is_timed:
        cells |= {"lost": duration(s.lost), "of": duration(s.seconds)}
    if s.card:
        cells |= {f"{command} wins": wins(s, command) for command in ("fix", "tune")}
    if s.calls:
        cells |= {"calls": f"{s.calls:,}", "share": f"{s.share:.1%}", "exec wins": wins(s, "exec")}
    return cells


def wins(standing: Standing, command: str) -> str:
    """What a command would save. It is empty where there is nothing to try that for."""
    tried = {"fix": standing.fix_saves, "tune": standing.tune_saves}
    saves = standing.exec_saves if command == "exec" else tried[command]
    if command in standing.tried or (command == "exec" and saves is not None):
        return duration(saves) if saves else "nothing"
    return "not tried" if standing.lost else ""
