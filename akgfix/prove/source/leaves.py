"""The value of a line: terms, whose leaves are related to the runs of that line by isl.

Such a leaf is a *placeholder*. Its relation gives the element of its source, as AT.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from akgfix.ir.dtypes import BOOL
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load
from akgfix.ir.index import Var
from akgfix.mapping.source import Line
from akgfix.prove.arithmetic.exact import Simplifier
from akgfix.prove.arithmetic.terms import Leaf, Terms, address_of, leaves_in, outside_folds
from akgfix.prove.events import Event
from akgfix.prove.formula import Formula, formula
from akgfix.support.limits import within

AT = "_at"
POSITION = "an index"  # the source of an index that is used as a value
NOTHING, EVERYWHERE = formula("false"), formula()
ANY = Var("any", 1 << 62).index  # the address of a placeholder for many elements at once
Sources = Mapping[str, Formula]  # for each, the elements that a value is made of
_RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=", "ne": "!="}
_MOST_CASES = 512


@dataclass(frozen=True, slots=True)
class Case:
    """The value of some of the runs. All cases of a value together cover them all."""

    term: Expr
    leaves: Mapping[Leaf, Formula] = field(default_factory=dict)
    where: Formula = EVERYWHERE

    def among(self, points: Formula) -> Formula:
        return points if self.where is EVERYWHERE else points & self.where

    def through(self, step: Formula, hidden: Sequence[str]) -> Case:
        """As a reader sees it. `step` relates the reader to the `hidden` runs."""
        way = self.among(step)
        leaves = {leaf: (at & way).for_some(hidden) for leaf, at in self.leaves.items()}
        return Case(self.term, leaves, way.for_some(hidden))

    def moved(self, old: Event, new: Event) -> Case:
        """On the variables of another event of the same site."""
        names = dict(zip(old.position, new.position, strict=True))
        where = self.where if self.where is EVERYWHERE else self.where.renamed(names)
        return Case(self.term, {x: at.renamed(names) for x, at in self.leaves.items()}, where)

    def sources(self, term: Expr | None = None) -> Sources:
        """Of its term, or of a simpler form of that."""
        used = leaves_in(term or self.term)
        return united((source_of(x), at) for x, at in self.leaves.items() if x in used)


Value = Sequence[Case]


def line_of(event: Event) -> Line:
    line = event.site.statement
    assert isinstance(line, Line)
    return line


def source_of(leaf: Leaf) -> str:
    return leaf.tensor.name if isinstance(leaf, Load) else POSITION


def united(relations: Iterable[tuple[str, Formula]]) -> Sources:
    found: dict[str, Formula] = {}
    for source, at in relations:
        found[source] = found[source] | at if source in found else at
    return found


def placeholder(terms: Terms, like: Leaf, number: int = 0) -> Leaf:
    return terms.moved(like, Var(f"leaf{number}", 1 << 62).index)


def one_leaf(terms: Terms, like: Leaf, points: Formula, address: str) -> Case:
    leaf = placeholder(terms, like)
    return Case(leaf, {leaf: points & formula(f"{AT} = {address}")})


def merged(cases: Iterable[Case]) -> Value:
    """One for each term."""
    found: dict[Expr, Case] = {}
    for case in cases:
        if known := found.get(case.term):
            leaves = {leaf: at | case.leaves[leaf] for leaf, at in known.leaves.items()}
            case = Case(case.term, leaves, known.where | case.where)
        found[case.term] = case
    within(len(found), _MOST_CASES, "the number of formulas for one value")
    return [replace(case, where=EVERYWHERE) if len(found) == 1 else case for case in found.values()]


def agree(ours: Formula, theirs: Formula, given: Formula) -> bool:
    """Two placeholders are always the same element."""
    return not given & ours & theirs.renamed({AT: "_other"}) & formula(f"{AT} != _other")


def applied(
    terms: Terms, pattern: Expr, operands: Mapping[Expr, Value], where: Formula = EVERYWHERE
) -> Iterator[Case]:
    """The pattern, with each operand's terms in its place."""
    partial: list[tuple[dict[Expr, Expr], dict[Leaf, Formula], Formula]] = [({}, {}, where)]
    for node, value in operands.items():
        longer = []
        for chosen, leaves, points in partial:
            for case in value:
                both = case.among(points)
                if both is points or both:
                    joined = dict(leaves)
                    term = _joined(terms, case, joined, both)
                    longer.append(({**chosen, node: term}, joined, both))
        partial = longer
        within(len(partial), _MOST_CASES, "the number of formulas for one value")
    for chosen, leaves, points in partial:
        yield Case(terms.rebuilt(pattern, chosen.get), leaves, points)


def _joined(terms: Terms, case: Case, leaves: dict[Leaf, Formula], given: Formula) -> Expr:
    """Adds the case's placeholders to `leaves`, and gives its term in those."""
    names: dict[Expr, Expr] = {}
    earlier = list(leaves)
    for leaf, at in case.leaves.items():
        if address_of(leaf) == ANY:
            leaves[leaf] = leaves[leaf] | at if leaf in leaves else at
            continue
        first = placeholder(terms, leaf)
        kin = [x for x in leaves if placeholder(terms, x) is first and address_of(x) != ANY]
        same = (x for x in kin if x in earlier and agree(leaves[x], at, given))
        name = next(same, None) or placeholder(terms, leaf, len(kin))
        leaves.setdefault(name, at)
        names |= {} if name is leaf else {leaf: name}
    return terms.rebuilt(case.term, names.get) if names else case.term


def by_indices(
    exact: Simplifier, term: Expr, event: Event, given: Formula
) -> Iterator[tuple[Expr, Formula]]:
    """The term without its tests on indices: for each way that they go, what is left, and where."""
    pending, count = [(term, given)], 0
    while pending:
        term, points = pending.pop()
        tests = ((node, text) for node in outside_folds(term) if (text := _test(node, event)))
        if not (first := next(tests, None)):
            within(count := count + 1, _MOST_CASES, "the number of formulas for one value")
            yield term, points
            continue
        node, holds = first[0], formula(first[1])
        for truth, part in ((False, points - holds), (True, points & holds)):
            if part:
                known: dict[Expr, Expr] = {node: exact.const(truth, BOOL)}
                pending.append((exact(exact.terms.rebuilt(term, known.get)), part))


def _test(node: Expr, event: Event) -> str | None:
    """In isl's notation, if it compares indices."""
    if not isinstance(node, Call) or node.function not in _RELATIONS:
        return None
    sides = [
        event.say(x.index) if isinstance(x, Coordinate) else str(int(x.value))
        for x in node.args
        if isinstance(x, Coordinate | Const) and x.dtype.is_integer
    ]
    return f" {_RELATIONS[node.function]} ".join(sides) if len(sides) == 2 else None


def identified(case: Case, term: Expr, event: Event, given: Formula) -> dict[Expr, Expr]:
    """For each placeholder that always is a leaf of the term, that leaf.

    The term's addresses are in the event's variables. Where two of its leaves are one element, the
    later is replaced too.
    """
    found: dict[Expr, Expr] = {}
    wanted = leaves_in(term)
    for leaf, at in case.leaves.items():
        kin = (x for x in wanted if (source_of(x), x.dtype) == (source_of(leaf), leaf.dtype))
        same = [x for x in kin if not given & at & formula(f"{AT} != {event.say(address_of(x))}")]
        if same and address_of(leaf) != ANY:
            found |= dict.fromkeys([leaf, *same[1:]], same[0])
    return found


def beyond(ours: Sources, theirs: Sources, given: Formula) -> Iterator[tuple[str, Formula]]:
    """The elements that only the first has."""
    for source, leaf in ours.items():
        if (points := given & leaf) and (points := points - theirs.get(source, NOTHING)):
            yield source, points
