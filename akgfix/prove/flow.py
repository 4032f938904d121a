"""Order and coverage, through promoted buffers: each read gets the program's value.

The value must have the origins that it has in the program, once each, and no others.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

from akgfix.ir.findings import Witness
from akgfix.ir.graph import Tensor
from akgfix.mapping.schedule import each_of
from akgfix.poly.program import Access
from akgfix.poly.relations import instance_text
from akgfix.prove.events import Event, Site, same_instance
from akgfix.prove.formula import Formula, differ, formula
from akgfix.prove.history import History, Origin, untouched
from akgfix.prove.witness import about_one, element, example


@dataclass(frozen=True, slots=True)
class _Difference:
    check: str
    problem: str
    origin: Origin
    points: Formula


def read_gets_its_value(
    site: Site, position: int, program: History, mapped: History
) -> Witness | None:
    """`position` is that of the read among the site's accesses."""
    x, specified = Event(site, "x"), site.statement.accesses[position]
    origins = program.origins(x, specified, program.seen(x, specified, 0), 0)
    expected = [origin.retagged("specified") for origin in origins]
    for case, got in _cases(mapped, x, site.item.accesses[position], x.touches(specified), 0):
        if difference := next(_differences(case, expected, got), None):
            return _witness(x, specified, difference)
    return None


def _cases(
    history: History, reader: Event, read: Access, given: Formula, depth: int
) -> Iterator[tuple[Formula, list[Origin]]]:
    """Each write that the reader may see, as the condition for it and the value's origins."""
    seen = history.seen(reader, read, depth)
    if seen.added:
        yield given, list(history.origins(reader, read, seen, depth))
        return
    if case := given & seen.unwritten:
        yield case, [untouched(reader, read, formula())]
    for x, step in seen.last:
        item, case = x.item, given & step
        if not case:
            continue
        if not item.transfer:
            yield case, [Origin(x, formula())]
        elif len(item.sources) == 1 and not each_of(item.sources[0]):
            yield from _cases(history, x, item.sources[0], case, depth + 1)
        else:
            yield case, list(history.moved_by(x, depth + 1))


def _differences(
    case: Formula, expected: Sequence[Origin], got: Sequence[Origin]
) -> Iterator[_Difference]:
    for check, problem, ours, theirs in (
        ("coverage", "lacks", expected, got),
        ("order", "wrongly holds", got, expected),
    ):
        for origin in ours:
            points = case & origin.way
            for other in theirs:
                if points and other.source == origin.source:
                    points -= other.includes(origin)
            if points:
                yield _Difference(check, problem, origin, points)
    for one, other in combinations_with_replacement(got, 2):
        if one.source == other.source and (one is not other or one.choices):
            twin = other.retagged("again")
            apart = differ(zip(one.choices, twin.choices, strict=True)) if one is other else "true"
            same = same_instance(one.event, twin.event)
            if not same & one.event.happens & twin.event.happens:
                continue  # far quicker to see, and nearly always so for two sites
            if points := same & one.way & twin.way & case & formula(apart):
                yield _Difference("coverage", "twice holds", one, points)


def _witness(x: Event, read: Access, difference: _Difference) -> Witness:
    origin, source = difference.origin.event, difference.origin.source
    there = origin.say(origin.site.statement.write.address)
    at = example(difference.points, x, origin, here=x.say(read.address), there=there)
    if isinstance(source, Tensor):
        part = f"what was in {element(source, at['there'])} before anything wrote it"
    else:
        part = f"the work of {instance_text(source.name, at.iteration(origin))}"
    check, place = difference.check, element(read.tensor, at["here"])
    if x.site.statement.name:
        return about_one(check, x, read, at, f"reads {place}, which {difference.problem} {part}")
    name, message = origin.site.statement.name, f"at the end, {place} {difference.problem} {part}"
    iteration = at.iteration(origin) if name else {}
    return Witness(check, message, name, iteration, read.tensor.name, at["here"])
