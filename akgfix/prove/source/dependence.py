"""Which elements of the inputs a term is made of, and where the code's are not the composite's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from akgfix.ir.expr import Expr, Load
from akgfix.prove.arithmetic.compare import Forms
from akgfix.prove.arithmetic.terms import Leaf, address_of, is_fold, leaves_in, outside_folds
from akgfix.prove.events import Event, over
from akgfix.prove.formula import Formula, formula
from akgfix.prove.source.leaves import AT, Sources, by_indices, source_of, united


def relations(term: Expr, event: Event) -> dict[Leaf, Formula]:
    """For a term whose addresses are in the event's variables."""
    return {x: formula(f"{AT} = {event.say(address_of(x))}") for x in leaves_in(term)}


def made_of(forms: Forms, term: Expr, leaves: Mapping[Leaf, Formula]) -> Sources:
    """With each element of a fold replaced by what its terms are made of."""
    return united(_made_of(forms, term, leaves, 0))


def _made_of(
    forms: Forms, term: Expr, leaves: Mapping[Leaf, Formula], depth: int
) -> Iterator[tuple[str, Formula]]:
    terms = forms.exact.terms
    for node in outside_folds(term):
        if isinstance(node, Leaf) and source_of(node) not in terms.partitions:
            yield source_of(node), leaves[node]
        elif is_fold(node) and isinstance(element := node.args[1], Load):
            partition = terms.partition_of(node)
            x = over(partition.loops, f"term{depth}")
            own = (leaves[element] & formula(f"{AT} = {x.say(partition.address)}")).for_some([AT])
            for body, where in by_indices(forms.exact, node.args[0], x, x.in_range):
                for source, at in _made_of(forms, body, relations(body, x), depth + 1):
                    yield source, (at & where & own).for_some(x.position)
