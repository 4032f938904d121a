"""The index of a report: its answer, its order, its columns, and the address of each page."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from akgfix.akg.dumps.records import Record, times_that_count
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Names
from akgfix.network.ranking import Standing, State
from akgfix.render.caches import time_won
from akgfix.render.ranking import NOT_JUDGED, totals, wins
from akgfix.render.words import printable
from akgfix.support.units import amount, counted, duration

_JUDGED = ("akgfix's plan", "AKG's tree", "AKG's code", "run")
_TITLES = (
    *("apply", "time won", "time lost", "total", "fix wins", "tune wins"),
    *("calls", "share", "exec wins"),
    *_JUDGED,
    *("scalar in AKG", "scalar in plan", "all bytes", "filters"),
)


@dataclass(frozen=True, slots=True)
class Traffic:
    """The bytes that a kernel moves, and those of them that move without vectors."""

    total: int = 0
    in_akg: int | None = None  # None where that is neither known nor predicted
    in_plan: int = 0
    is_predicted: bool = False


@dataclass(frozen=True, slots=True)
class Section:
    """One kernel's page, and its row of the index."""

    standing: Standing
    html: str
    findings: tuple[Finding, ...] = ()
    filters: int = 0
    traffic: Traffic = Traffic()
    verdicts: Mapping[str, str] = field(default_factory=dict)  # by what was judged
    replaced: Record | None = None
    is_kept: bool = False  # by `apply`
    error: str = ""  # why there is no page
    place: str = ""
    key: str = ""  # its page's address within the report
    tail: str = ""  # as much of its file's path as the report tells

    @property
    def name(self) -> str:
        return self.standing.name

    @property
    def won(self) -> float | None:
        """The seconds that `apply` has taken off a call."""
        times = self.replaced and times_that_count(self.replaced.times)
        return times[0] - times[1] if times else None

    @property
    def applied(self) -> str:
        if self.replaced:
            return "replaced, was wrong" if self.replaced.fault else "replaced"
        return "kept" if self.is_kept else ""

    @property
    def rank(self) -> tuple[object, ...]:
        """What cannot be read or is wrong, then what `apply` has won, then what is lost."""
        is_sound = self.standing.state >= State.SLOW
        replaced = (not self.replaced, -(self.won or 0)) if is_sound else (False, 0)
        scalar = self.traffic.in_plan if self.traffic.in_akg is None else self.traffic.in_akg
        return not self.error, is_sound, replaced, self.standing.rank, -scalar


@dataclass(frozen=True, slots=True)
class Cell:
    text: str = ""
    number: float = 0  # to sort by
    is_faint: bool = False


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    cells: Sequence[Cell]
    is_numeric: bool


def answer(sections: Sequence[Section]) -> list[str]:
    """In sentences."""
    read = [section for section in sections if not section.error]
    lines = totals([section.standing for section in read])
    if unread := len(sections) - len(read):
        lines.insert(1, f"{unread:,} more could not be judged.")
    if not (records := [section.replaced for section in read if section.replaced]):
        return lines
    wrong = sum(bool(record.fault) for record in records)
    return [
        lines[0],
        f"akgfix apply has replaced {counted(len(records), 'kernel')}, "
        f"of which {wrong or 'none'} had been wrong.",
        *time_won(record.times for record in records),
        *(line for line in lines[1:] if line != NOT_JUDGED),
    ]


def _seconds(seconds: float | None) -> Cell:
    if seconds is None:
        return Cell()
    return Cell(f"{'-' * (seconds < 0)}{duration(abs(seconds))}", seconds)


def _wins(standing: Standing, command: str, saves: float | None) -> Cell:
    text = wins(standing, command)
    return Cell(text, saves or 0, is_faint=text == "not tried")


def _numbers(section: Section) -> dict[str, Cell]:
    s, traffic = section.standing, section.traffic
    cells = {"time won": _seconds(section.won)}
    if s.is_timed:
        cells |= {"time lost": _seconds(s.lost), "total": _seconds(s.seconds)}
    if s.card:
        cells |= {"fix wins": _wins(s, "fix", s.fix_saves)}
        cells |= {"tune wins": _wins(s, "tune", s.tune_saves)}
    if s.calls:
        cells |= {"calls": Cell(f"{s.calls:,}", s.calls), "share": Cell(f"{s.share:.1%}", s.share)}
        cells |= {"exec wins": _wins(s, "exec", s.exec_saves)}
    if traffic.in_akg is not None:
        text = "~" * traffic.is_predicted + amount(traffic.in_akg)
        cells |= {"scalar in AKG": Cell(text, traffic.in_akg)}
    return cells | {
        "scalar in plan": Cell(amount(traffic.in_plan), traffic.in_plan),
        "all bytes": Cell(amount(traffic.total), traffic.total),
        "filters": Cell(str(section.filters), section.filters),
    }


def _cells(section: Section) -> dict[str, Cell]:
    words = {**section.verdicts, "apply": section.applied}
    return _numbers(section) | {title: Cell(text) for title, text in words.items()}


def columns(sections: Sequence[Section]) -> list[Column]:
    """Those after the kernel and its state. One that would be empty is left out."""
    rows = [{} if section.error else _cells(section) for section in sections]
    found = (
        Column(title, [row.get(title, Cell()) for row in rows], title not in ("apply", *_JUDGED))
        for title in _TITLES
    )
    return [column for column in found if any(cell.text for cell in column.cells)]


def _path(section: Section) -> tuple[str, ...]:
    """A kernel that came from no file is known by its page."""
    if not section.place:
        return (hashlib.sha256(section.html.encode(errors="replace")).hexdigest()[:8],)
    return PurePath(os.path.abspath(section.place)).parts


def _telling_tails(paths: set[tuple[str, ...]]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """The last parts of the paths: as few as tell them all apart."""
    length = 1
    while len({path[-length:] for path in paths}) < len(paths):
        length += 1
    return {path: path[-length:] for path in paths}


def with_addresses(sections: Sequence[Section]) -> list[Section]:
    """An address is the kernel's name, so a link outlasts the ranking.

    Namesakes add the end of their path, which is the same from whichever folder they are given.
    """
    paths: dict[str, set[tuple[str, ...]]] = {}
    for section in sections:
        paths.setdefault(section.name, set()).add(_path(section))
    tails = {name: _telling_tails(its_paths) for name, its_paths in paths.items()}
    taken, found = Names(()), []
    for section in sections:
        path = _path(section)
        tail = tails[section.name][path]
        key = section.name + f"@{'/'.join(tail)}" * (len(paths[section.name]) > 1)
        given = [part for part in PurePath(section.place).parts if part != os.pardir]
        told = "/".join(path[-max(len(tail), len(given)) :])
        found.append(replace(section, key=taken.fresh(printable(key)), tail=told))
    return found
