"""Tell which of the composite's reductions an accumulated value is, term by term."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations_with_replacement

from akgfix.ir.dtypes import DType
from akgfix.ir.findings import Witness
from akgfix.poly.relations import conjunction
from akgfix.prove.events import Event
from akgfix.prove.formula import Formula, differ, disjunction, equal, formula
from akgfix.prove.source.leaves import AT, NOTHING, Provenance, Term, any_of, are_equal, line_of
from akgfix.prove.source.meant import POSITION, Definition, Operand
from akgfix.prove.source.witness import Wording, least, run_of

# AKG starts a maximum at the lowest finite number, printed with seven digits.
_FAR = {2: 6.55e4, 4: 3.4e38, 8: 1.79e308}
_NOUNS = {"add": "sum", "mul": "product", "max": "maximum", "min": "minimum"}


@dataclass(frozen=True, slots=True)
class PathStep:
    event: Event | None  # None where nothing wrote the cell
    adds: bool  # all runs of the event count; of plain writes that race, one does


@dataclass(frozen=True, slots=True)
class Addend:
    """One part of an accumulated value, with the writes by which it gets to the reader."""

    path: tuple[PathStep, ...]
    way: Formula  # on the variables of the reader and of the path
    value: Provenance

    @property
    def variables(self) -> list[str]:
        return [name for step in self.path if step.event for name in step.event.position]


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


def is_neutral(value: float | None, combine: str, dtype: DType) -> bool:
    if value is None or combine in ("add", "mul"):
        return value == (combine == "mul")
    if dtype.is_float:
        return (value if combine == "min" else -value) >= _FAR[dtype.size]
    return value == (dtype.highest if combine == "min" else dtype.lowest)


def folded(
    reader: Event,
    given: Formula,
    addends: Sequence[Addend],
    combine: str,
    folds: Mapping[str, Definition],
) -> Provenance:
    """An element of a fold, if the addends are just its terms; else all that they are made of."""
    terms = any_of(replace(addend.value, leaves={}) for addend in addends)
    sources = {source for addend in addends for source in addend.value.leaves}
    for name, fold in folds.items():
        fits = fold.combine == combine and sources == {o.source for o in fold.operands}
        if fits and len(terms.recipes) == 1 and (element := _element(given, addends, fold)):
            return Provenance(
                {name: element}, frozenset([hash((name, terms.recipes))]), terms.doubt
            )
    whole = any_of(addend.value.where(addend.way, addend.variables) for addend in addends)
    events = (step.event for addend in addends for step in addend.path[::-1] if step.adds)
    where = f" of line {line_of(last).number}" if (last := next(events, None)) else ""
    doubt = f"the {_NOUNS[combine]}{where} cannot be matched term by term with the composite's"
    return replace(whole, recipes=frozenset([hash(terms.recipes)]), doubt=terms.doubt or doubt)


def _element(given: Formula, addends: Sequence[Addend], fold: Definition) -> Formula | None:
    """The element of the fold that each run of the reader gets, as AT."""
    term, anchors = Term(fold), _anchors(fold)
    if not anchors:
        return None
    matches = []
    for addend in addends:
        match = addend.way & term.event.in_range
        for source in (anchor.source for anchor in anchors):
            match &= (addend.value.leaves.get(source, NOTHING) & term.leaves[source]).for_some([AT])
        match = match.with_equations()
        strays = addend.way - match.for_some(term.event.position)
        if strays or not are_equal(addend.value.leaves, term.leaves, match):
            return None
        matches.append(match)
    held = NOTHING
    for addend, match in zip(addends, matches, strict=True):
        held |= match.for_some(addend.variables)
    held = held.solved()
    element = (held & term.belongs_to(AT)).for_some(term.event.position).solved()
    several = element & element.renamed({AT: "_other"}) & formula(f"{AT} < _other")
    if several or given - element.for_some([AT]) or (element & term.belongs_to(AT)) - held:
        return None
    if fold.combine in ("add", "mul"):
        pairs = combinations_with_replacement(zip(addends, matches, strict=True), 2)
        for (one, ours), (other, theirs) in pairs:
            _require_once(one, ours, other, theirs, term, anchors[0].source)
    return element


@lru_cache(maxsize=64)
def _anchors(fold: Definition) -> tuple[Operand, ...]:
    """Operands whose elements tell the terms apart, if there are such."""
    sources = [operand.source for operand in fold.operands]
    sole = (o for o in fold.operands if not o.guard and sources.count(o.source) == 1)
    x, y = Term(fold, "x").event, Term(fold, "y").event
    alike = x.in_range & y.in_range & formula(differ(zip(x.position, y.position, strict=True)))
    anchors = []
    for operand in sorted(
        sole, key=lambda o: (o.source == POSITION, o.address.low - o.address.high)
    ):
        anchors.append(operand)
        if not (alike := alike & formula(f"{x.say(operand.address)} = {y.say(operand.address)}")):
            return tuple(anchors)
    return ()


def _require_once(
    one: Addend, ours: Formula, other: Addend, theirs: Formula, term: Term, source: str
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
        event = next(step.event for step in one.path if step.adds and step.event)
        raise RepeatedTermError(event, source, twice & term.leaves[source])
