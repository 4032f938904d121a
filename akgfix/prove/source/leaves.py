"""What a value is made of: for each source, a relation from a run of a line to its elements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from akgfix.mapping.source import Line
from akgfix.poly.relations import conjunction
from akgfix.prove.events import Event, over
from akgfix.prove.formula import Formula, disjunction, formula
from akgfix.prove.source.meant import Definition, Operand

AT = "_at"  # the element of a source
NOTHING = formula("false")
Leaves = Mapping[str, Formula]


@dataclass(frozen=True, slots=True)
class Provenance:
    leaves: Leaves = field(default_factory=dict)
    # Equal for values that the same arithmetic makes of the same sources. Several if runs differ.
    recipes: frozenset[int] = frozenset()
    doubt: str = ""  # why its leaves are no ground for a proof, though they are for a refutation

    def where(self, points: Formula, hidden: Iterable[str] = ()) -> Provenance:
        names = list(hidden)
        leaves = {source: (leaf & points).for_some(names) for source, leaf in self.leaves.items()}
        return replace(self, leaves=leaves)

    def moved(self, old: Event, new: Event) -> Provenance:
        """On the variables of another event of the same site."""
        names = dict(zip(old.position, new.position, strict=True))
        return replace(self, leaves={s: leaf.renamed(names) for s, leaf in self.leaves.items()})


def line_of(event: Event) -> Line:
    line = event.site.statement
    assert isinstance(line, Line)
    return line


def element_of(source: str, points: Formula, address: str) -> Provenance:
    return Provenance({source: points & formula(f"{AT} = {address}")}, frozenset([hash(source)]))


def any_of(values: Iterable[Provenance]) -> Provenance:
    leaves: dict[str, Formula] = {}
    recipes, doubt = frozenset[int](), ""
    for value in values:
        for source, leaf in value.leaves.items():
            leaves[source] = leaves[source] | leaf if source in leaves else leaf
        recipes, doubt = recipes | value.recipes, doubt or value.doubt
    return Provenance(leaves, recipes, doubt)


def leaves_of(operands: Iterable[Operand], event: Event) -> Leaves:
    """What the composite says. The operands are in the event's variables."""
    cases: dict[str, list[str]] = {}
    for operand in operands:
        conditions = [f"{AT} = {event.say(operand.address)}", event.holds(operand.guard)]
        cases.setdefault(operand.source, []).append(conjunction(conditions))
    return {source: formula(disjunction(texts)) for source, texts in cases.items()}


def beyond(ours: Leaves, theirs: Leaves, given: Formula) -> Iterator[tuple[str, Formula]]:
    """The leaves that only the first has."""
    for source, leaf in ours.items():
        if (points := given & leaf) and (points := points - theirs.get(source, NOTHING)):
            yield source, points


def are_equal(ours: Leaves, theirs: Leaves, given: Formula) -> bool:
    return not any(beyond(ours, theirs, given)) and not any(beyond(theirs, ours, given))


def unfolded(leaves: Leaves, folds: Mapping[str, Definition]) -> Leaves:
    """With each element of a fold replaced by what its terms are made of."""
    value = Provenance(leaves)
    for name, fold in reversed(list(folds.items())):
        if name in value.leaves:
            term = Term(fold)
            rest = Provenance(
                {source: leaf for source, leaf in value.leaves.items() if source != name}
            )
            terms = (value.leaves[name] & term.belongs_to(AT)).for_some([AT])
            value = any_of([rest, Provenance(term.leaves).where(terms, term.event.position)])
    return value.leaves


class Term:
    """Any term of one of the composite's folds."""

    def __init__(self, fold: Definition, tag: str = "term") -> None:
        self.fold, self.event = fold, over(fold.loops, tag)
        self.leaves = leaves_of(fold.operands, self.event)

    def belongs_to(self, element: str) -> Formula:
        return self.event.in_range & formula(f"{element} = {self.event.say(self.fold.address)}")
