"""When one event comes before another: in the program, and in a mapped schedule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, zip_longest

from akgfix.ir.index import ZERO
from akgfix.ir.sizes import Extent, always_equal, at_least, may_differ
from akgfix.mapping.magnitudes import indices_in
from akgfix.mapping.schedule import Last, Launch, Loop, nodes
from akgfix.poly.parameters import size_in_isl
from akgfix.poly.relations import conjunction
from akgfix.prove.events import Event, Site, Turn
from akgfix.prove.formula import (
    Formula,
    differ,
    disjunction,
    equal,
    formula,
    lexicographically_less,
)
from akgfix.prove.verdict import Cause, UnknownError


def earlier_in_program(x: Event, y: Event) -> str | None:
    """When x's instance comes before y's in the program as written; None for never."""
    pairs = []
    for a, b in zip_longest(x.site.statement.time, y.site.statement.time, fillvalue=ZERO):
        if a.terms or b.terms:
            pairs.append((x.say(a), y.say(b)))
        elif may_differ(a.const, b.const):
            before = a.const < b.const
            return lexicographically_less(pairs, before) if pairs or before else None
    return lexicographically_less(pairs) if pairs else None


@dataclass(frozen=True, slots=True)
class Meeting:
    """Where the routes to two events of one launch part."""

    loops: tuple[Loop, ...]  # around both
    pairs: tuple[tuple[str, str], ...]  # their iterations in those
    turns: tuple[Turn, Turn] | None  # None for one site

    @property
    def first_in_text(self) -> bool:
        return bool(self.turns and self.turns[0].position < self.turns[1].position)

    @property
    def concurrent(self) -> bool:
        return bool(self.turns and not all(turn.ordered for turn in self.turns))

    def first_differ_at(self, depths: Sequence[int]) -> str:
        pairs = self.pairs
        return disjunction(conjunction([*equal(pairs[:n]), differ([pairs[n]])]) for n in depths)


def meeting(x: Event, y: Event) -> Meeting:
    loops, turns = [], None
    for ours, theirs in zip(x.site.route, y.site.route, strict=False):
        if isinstance(ours, Loop):
            loops.append(ours)
        elif ours != theirs:
            assert isinstance(theirs, Turn)
            turns = ours, theirs
            break
    return Meeting(tuple(loops), tuple((x.name(n.var), y.name(n.var)) for n in loops), turns)


def earlier_in_step(x: Event, y: Event) -> str | None:
    """When x runs first, if all threads move in step and every loop runs in order.

    That is one of the possible runs, so without races it gives the values of them all.
    """
    if x.site.number != y.site.number:
        return "true" if x.site.number < y.site.number else None
    met = meeting(x, y)
    if not met.pairs and not met.first_in_text:
        return None
    return lexicographically_less(met.pairs, met.first_in_text)


def _at_once(loop: Loop, x: Event, y: Event) -> bool:
    if loop.kind == "lanes":
        return any(getattr(event.site.node, "lane", None) == loop.var for event in (x, y))
    return loop.kind != "serial"


def _earlier_in_thread(x: Event, y: Event) -> str:
    """When one thread is sure to finish x before it starts y."""
    met = meeting(x, y)
    cases = [
        conjunction([*equal(met.pairs[:n]), "{} < {}".format(*met.pairs[n])])
        for n, loop in enumerate(met.loops)
        if not _at_once(loop, x, y)
    ]
    in_turn = met.first_in_text and not met.concurrent
    return disjunction([*cases, conjunction(equal(met.pairs))] if in_turn else cases)


def _same(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    return equal(zip(ours, theirs, strict=True))


def same_worker(x: Event, y: Event) -> list[str]:
    return _same(x.blocks + x.threads, y.blocks + y.threads)


def handed_over(x: Event, y: Event) -> Formula | None:
    """When y is in the last block of a group, and x is earlier work of that group."""
    last, body = y.site.last, y.site.launch.body
    if not last or (x.site.last and body.index(x.site.last) >= body.index(last)):
        return None
    if span := x.site.span:
        is_within = at_least(span[0], last.first) and at_least(last.end, span[1])
        return formula() if is_within and always_equal(last.group.extent, 1) else None
    (ours,), (first,) = x.blocks, y.blocks
    return formula(f"{first} <= {ours} < {first} + {size_in_isl(last.size)}")


def require_lasts_in_place(launch: Launch) -> None:
    """Any block of a group may be its last. What follows must not be able to tell which."""
    lasts = [node for node in nodes(launch.body) if isinstance(node, Last)]
    if not lasts:
        return
    is_at_end = launch.body[-len(lasts) :] == tuple(lasts) and len(launch.blocks) == 1

    def in_order(*numbers: Extent) -> bool:
        return all(at_least(high, low) for low, high in pairwise(numbers))

    def are_nested(inner: Last, outer: Last) -> bool:
        is_apart = in_order(outer.end, inner.first) or in_order(inner.end, outer.first)
        is_within = in_order(outer.first, inner.first, inner.end, outer.end)
        return is_apart or (is_within and always_equal(outer.group.extent, 1))

    are_launched = is_at_end and all(
        in_order(0, x.first, x.end - 1, launch.blocks[0].extent - 1) for x in lasts
    )
    are_in_place = are_launched and all(are_nested(*pair) for pair in combinations(lasts, 2))
    used = (index.loops for last in lasts for index in indices_in(last.body))
    if not are_in_place or any(launch.blocks[0].name in names for names in used):
        raise UnknownError(Cause.UNMODELLED, "it matters which block of a group finishes last")


@dataclass(frozen=True, slots=True)
class Gap:
    """Pairs of events that nothing keeps in order, for one reason."""

    check: str
    problem: str
    pairs: Formula


@dataclass(frozen=True)
class Ordering:
    barriers: Sequence[Site]

    @cached_property
    def _inside(self) -> dict[tuple[object, ...], list[Site]]:
        """The barriers of each launch, and of each of its outermost nodes."""
        found: dict[tuple[object, ...], list[Site]] = {}
        for site in self.barriers:
            for key in ((site.number,), (site.number, site.route[0])):
                found.setdefault(key, []).append(site)
        return found

    def _barriers_between(self, x: Event, y: Event) -> Iterator[Formula]:
        """For each barrier, when x's block passes it after x and before y."""
        shared = x.site.route[:1] if x.site.route[:1] == y.site.route[:1] else ()
        for site in self._inside.get((x.site.number, *shared), ()):
            b = Event(site, "barrier")
            if between := formula(_earlier_in_thread(x, b), _earlier_in_thread(b, y)):
                passed = b.happens & formula(*_same(x.blocks, b.blocks)) & between
                yield passed.for_some(b.variables)

    def without_barrier(self, pairs: Formula, x: Event, y: Event) -> Formula:
        for between in self._barriers_between(x, y):
            if not pairs:
                break
            pairs -= between
        return pairs

    def before(self, x: Event, y: Event) -> Formula:
        """x is done before y starts, in every run."""
        if x.site.number != y.site.number:
            return formula("true" if x.site.number < y.site.number else "false")
        found = formula(*same_worker(x, y), _earlier_in_thread(x, y))
        for between in self._barriers_between(x, y):
            found |= between & formula(*_same(x.blocks, y.blocks))
        return found if (handed := handed_over(x, y)) is None else found | handed

    def gaps(self, pairs: Formula, x: Event, y: Event, either_way: bool = False) -> Iterator[Gap]:
        """The `pairs` in which x may not be done before y starts; or in which neither must be."""
        swapped = "the schedule does not keep that order"
        if x.site.number != y.site.number:
            if x.site.number > y.site.number and not either_way:
                yield Gap("order", swapped, pairs)
            return
        for handed in (handed_over(x, y), handed_over(y, x) if either_way else None):
            pairs = pairs if handed is None else pairs - handed
        if x.blocks:
            apart = pairs & formula(differ(zip(x.blocks, y.blocks, strict=True)))
            yield Gap(
                "race", "they run in different blocks, which do not wait for each other", apart
            )
        met = meeting(x, y)
        if x.threads:
            yield self._across_threads(pairs, x, y, either_way)
        pairs &= formula(*same_worker(x, y))
        reverse = [] if either_way else [(b, a) for a, b in met.pairs]
        late = [lexicographically_less(reverse)]
        if met.concurrent or (met.turns and not met.first_in_text and not either_way):
            late.append(conjunction(equal(met.pairs)))
        yield Gap("order", swapped, pairs & formula(disjunction(late)))
        loose = [n for n, loop in enumerate(met.loops) if _at_once(loop, x, y)]
        if depths := [n for n in loose if met.loops[n].kind != "lanes"]:
            problem = "they lie in different iterations of a loop that is marked coincident"
            yield Gap("parallel", problem, pairs & formula(met.first_differ_at(depths)))
        for n in (n for n in loose if met.loops[n].kind == "lanes"):
            problem = f"they are lanes of one group of {met.loops[n].var.extent}"
            yield Gap("lanes", problem, pairs & formula(met.first_differ_at([n])))

    def _across_threads(self, pairs: Formula, x: Event, y: Event, either_way: bool) -> Gap:
        apart = differ(zip(x.threads, y.threads, strict=True))
        pairs = self.without_barrier(pairs & formula(*_same(x.blocks, y.blocks), apart), x, y)
        if either_way:
            pairs = self.without_barrier(pairs, y, x)
        return Gap("race", "they run in different threads, with no barrier between them", pairs)
