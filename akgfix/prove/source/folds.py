"""Tell which of the composite's reductions an accumulated value is, term by term."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

from akgfix.ir.expr import Expr, walk
from akgfix.ir.findings import Witness
from akgfix.poly.relations import conjunction
from akgfix.prove.arithmetic.compare import Forms
from akgfix.prove.arithmetic.exact import Simplifier
from akgfix.prove.arithmetic.table import ROUNDING, is_vector_function
from akgfix.prove.arithmetic.terms import Leaf, address_of, leaves_in
from akgfix.prove.events import Event, Site, over
from akgfix.prove.formula import Formula, differ, disjunction, equal, formula
from akgfix.prove.source.counting import runs_of
from akgfix.prove.source.leaves import (
    AT,
    NOTHING,
    POSITION,
    Case,
    Sources,
    Value,
    by_indices,
    identified,
    source_of,
)
from akgfix.prove.source.meant import Fold
from akgfix.prove.source.witness import Wording, least, run_of


@dataclass(frozen=True, slots=True)
class PathStep:
    event: Event | None  # None where nothing wrote the cell
    adds: bool  # all runs of the event count; of plain writes that race, one does


@dataclass(frozen=True, slots=True)
class Addend:
    """One part of an accumulated value, with the writes by which it gets to the reader."""

    path: tuple[PathStep, ...]
    way: Formula  # on the variables of the reader and of the path
    value: Case

    @property
    def variables(self) -> list[str]:
        return [name for step in self.path if step.event for name in step.event.position]

    @property
    def updates(self) -> list[Event]:
        """The outermost first. With none, it is what the accumulator starts with."""
        return [step.event for step in self.path if step.adds and step.event]


@dataclass(frozen=True, slots=True)
class Match:
    body: Expr  # the code's, in the loops of the fold
    element: Formula  # that each run of the reader gets, as AT


class RepeatedTermError(Exception):
    """A term is added twice. `points` are on the variables of `event`, and on its operand's AT."""

    def __init__(self, event: Event, source: str, points: Formula) -> None:
        self.event, self.source, self.points = event, source, points

    def witness(self, say: Wording) -> Witness:
        x, write = self.event, self.event.item.write
        at = least(self.points, x.say(write.address), x)
        run, here = run_of(x, at), at["_here"]
        term, total = say.element(self.source, at[AT]), say.element(write.tensor, here)
        message = f"{run} adds to {total}, which gets the term of {term} twice"
        return say.witness("dependence", message, run, write.tensor, here)


def matched(
    given: Formula,
    addends: Sequence[Addend],
    combine: str,
    fold: Fold,
    forms: Forms,
    stored: Callable[[Event], Value],
) -> Match | None:
    """If the addends are one for each term of an element of the fold, and made of its operands."""
    body, term = forms.lossless(fold.body), over(fold.partition.loops, "term")
    made = [addend.value.sources(forms.lossless(addend.value.term)) for addend in addends]
    if {source for sources in made for source in sources} != set(map(source_of, leaves_in(body))):
        return None
    if not (anchors := _anchors(fold, body)):
        return None
    matches = []
    for addend, sources in zip(addends, made, strict=True):
        match = (addend.way & _is_term(sources, anchors, term)).with_equations()
        if addend.way - match.for_some(term.position):
            return None
        matches.append(match)
    if not (own := _body(addends, matches, fold, term, forms)):
        return None
    runs = _one_run_each(addends, anchors, term, stored)
    if not (element := _element(given, addends, matches, fold, term, runs)):
        return None
    if combine in ("add", "mul"):
        pairs = combinations_with_replacement(zip(addends, matches, strict=True), 2)
        for (one, ours), (other, theirs) in pairs:
            _require_once(one, ours, other, theirs, term, anchors[0])
    return Match(own, element)


def _is_term(sources: Sources, anchors: Sequence[Leaf], term: Event) -> Formula:
    match = term.in_range
    for anchor in anchors:
        at = formula(f"{AT} = {term.say(address_of(anchor))}")
        match &= (sources.get(source_of(anchor), NOTHING) & at).for_some([AT])
    return match


def _one_run_each(
    addends: Sequence[Addend],
    anchors: Sequence[Leaf],
    term: Event,
    stored: Callable[[Event], Value],
) -> dict[Site, Formula] | None:
    """The term of each run of the innermost updates, if there is just one run for every term.

    Counting shows that at once, where isl may take minutes to solve for the run of a term.
    """
    sites = dict.fromkeys(addend.updates[-1].site for addend in addends)
    counts = [runs_of(site) for site in sites]
    if None in counts or sum(filter(None, counts)) != term.site.statement.static_box_size:
        return None
    runs = {}
    for x in (Event(site, "run") for site in sites):
        case, *others = stored(x)
        runs[x.site] = (x.happens & _is_term(case.sources(), anchors, term)).with_equations()
        if others or x.happens - runs[x.site].for_some(term.position):
            return None
    for ours, theirs in combinations_with_replacement(sites, 2):
        x, y = Event(ours, "run"), Event(theirs, "twin")
        twins = runs[theirs].renamed(
            dict(zip(Event(theirs, "run").position, y.position, strict=True))
        )
        apart = differ(zip(x.position, y.position, strict=True)) if ours is theirs else "true"
        if runs[ours] & twins & formula(apart):
            return None
    return runs


def _element(
    given: Formula,
    addends: Sequence[Addend],
    matches: Sequence[Formula],
    fold: Fold,
    term: Event,
    runs: Mapping[Site, Formula] | None,
) -> Formula | None:
    """The element of the fold of which each run of the reader gets all terms, and no others."""
    belongs = term.in_range & formula(f"{AT} = {term.say(fold.partition.address)}")
    is_first = formula(*(f"{term.name(loop)} = 0" for loop in fold.partition.reduced))
    held = first = NOTHING
    for addend, match in zip(addends, matches, strict=True):
        held |= match.for_some(addend.variables)
        first |= (match & is_first).with_equations().for_some(addend.variables)
    element = (first & belongs).for_some(term.position).solved()
    if given - element.for_some([AT]):
        return None
    if held & belongs & element.renamed({AT: "_other"}) & formula(f"{AT} != _other"):
        return None
    if runs is None:
        return None if (element & belongs) - held.solved() else element
    for site, terms in runs.items():
        run = Event(site, "run")
        missed = element & belongs & terms
        for addend in (addend for addend in addends if addend.updates[-1].site is site):
            own = addend.updates[-1].position
            way = addend.way.with_equations().for_some(set(addend.variables) - set(own))
            missed -= way.renamed(dict(zip(own, run.position, strict=True)))
        if missed:
            return None
    return element


def _body(
    addends: Sequence[Addend], matches: Sequence[Formula], fold: Fold, term: Event, forms: Forms
) -> Expr | None:
    """The one formula of all addends. Where indices choose among several, it must be the fold's."""
    terms, found, is_specified = forms.exact.terms, dict[Expr, Expr](), True
    for addend, match in zip(addends, matches, strict=True):
        for wanted, points in by_indices(forms.exact, forms.exact(fold.body), term, match):
            names = identified(addend.value, wanted, term, points)
            if any(leaf not in names for leaf in addend.value.leaves):
                return None
            own = terms.rebuilt(addend.value.term, names.get)
            found.setdefault(forms.exact(own), own)
            is_specified &= forms.exact(own) is forms.exact(terms.rebuilt(wanted, names.get))
    if is_specified and found.keys() != {forms.exact(fold.body)}:
        return fold.body
    # A CPU's tail has the C library's functions, which keep within the bounds of AKG's own.
    loosest = max(found, key=lambda own: sum(map(is_vector_function, walk([own]))), default=None)
    renamed = Simplifier(terms, {name: ROUNDING[name] for name in ("cpu-exp", "cpu-log")})
    plain = set(map(renamed, found))
    return found[loosest] if loosest and len(plain) == 1 else None


def _anchors(fold: Fold, body: Expr) -> tuple[Leaf, ...]:
    """Operands whose elements tell the terms apart, if there are such."""
    leaves = leaves_in(body)
    sources = list(map(source_of, leaves))
    sole = (leaf for leaf in leaves if sources.count(source_of(leaf)) == 1)
    x, y = (over(fold.partition.loops, tag) for tag in "xy")
    alike = x.in_range & y.in_range & formula(differ(zip(x.position, y.position, strict=True)))
    anchors = []

    def rank(leaf: Leaf) -> tuple[bool, object]:
        return source_of(leaf) == POSITION, address_of(leaf).low - address_of(leaf).high

    for leaf in sorted(sole, key=rank):
        anchors.append(leaf)
        if not (alike := alike & formula(f"{x.say(address_of(leaf))} = {y.say(address_of(leaf))}")):
            return tuple(anchors)
    return ()


def _require_once(
    one: Addend, ours: Formula, other: Addend, theirs: Formula, term: Event, anchor: Leaf
) -> None:
    again = {name: f"{name}_again" for name in other.variables}
    same: list[str] = []
    cases = []  # in which the two ways part at a place where both count
    for a, b in zip(one.path, other.path, strict=False):
        if not a.event or not b.event or a.event.site is not b.event.site:
            if a.adds or b.adds:
                cases.append(conjunction(same))
            break
        pairs = [(name, again[name]) for name in a.event.position]
        if a.adds:
            cases.append(conjunction([*same, differ(pairs)]))
        same += equal(pairs)
    if twice := ours & theirs.renamed(again) & formula(disjunction(cases)):
        at = formula(f"{AT} = {term.say(address_of(anchor))}")
        raise RepeatedTermError(one.updates[0], source_of(anchor), twice & at)
