"""One question to isl's scheduler. The same question, under other names, is answered once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import islpy as isl

from akgfix.ir.index import Guard, Var, point_of
from akgfix.ir.sizes import is_symbolic
from akgfix.poly.dependences import Dependence
from akgfix.poly.parameters import fixed, parsed
from akgfix.poly.program import Statement
from akgfix.poly.relations import bounded, domain, domain_text
from akgfix.poly.tree import Band, Branch, Leaf, Member, Node, from_isl
from akgfix.support.deadlines import DeadlineError

# With parameters, isl may shift loops by them. The tree for one size is checked for all.
_ANY_SIZE = 64


@dataclass(frozen=True, slots=True)
class _Question:
    """Statements are S0, S1 and so on: isl breaks ties by hashes of names, so the names must not
    depend on the other filters."""

    domains: tuple[tuple[tuple[Var, ...], Guard], ...]
    edge_text: str
    edges: isl.UnionMap = field(compare=False)


def from_scheduler(
    statements: Sequence[Statement], dependences: Sequence[Dependence]
) -> Node | None:
    """isl's tree for connected statements, or None if it has none. It may raise DeadlineError."""
    if any(d.relation is None for d in dependences):
        raise DeadlineError
    local = {statement.name: f"S{n}" for n, statement in enumerate(statements)}
    question = bounded(lambda: _question(statements, dependences, local))
    tree = question and _remembered(question)
    if isinstance(tree, DeadlineError):
        raise tree
    return _renamed(tree, {local[s.name]: s for s in statements}) if tree else None


def _question(
    statements: Sequence[Statement], dependences: Sequence[Dependence], local: Mapping[str, str]
) -> _Question | None:
    if any(not s.box_size or (s.where and domain(s).is_empty()) for s in statements):
        return None
    domains = [(s.loops, s.where) for s in statements]
    if not dependences:  # then a box's extents play no part
        domains = [
            (loops if where else tuple(Var(v.name, 2) for v in loops), where)
            for loops, where in domains
        ]
    edges = isl.UnionMap("{}")
    for d in {id(d.relation): d for d in dependences}.values():
        assert d.relation is not None
        edge = d.relation.set_tuple_name(isl.dim_type.in_, local[d.source])
        edges = edges.add_map(edge.set_tuple_name(isl.dim_type.out, local[d.sink]))
    edges = fixed(edges, _ANY_SIZE).coalesce()
    return _Question(tuple(domains), str(edges), edges)


@lru_cache(maxsize=256)
def _remembered(question: _Question) -> Node | DeadlineError | None:
    """A missed deadline is remembered too, so that it is waited for once."""
    try:
        return bounded(lambda: _answer(question))
    except DeadlineError as error:
        return error


def _answer(question: _Question) -> Node | None:
    statements = {
        f"S{n}": Statement(f"S{n}", loops, where, (), ())
        for n, (loops, where) in enumerate(question.domains)
    }
    text = f"{{ {'; '.join(map(domain_text, statements.values()))} }}"
    domains = fixed(parsed(isl.UnionSet, text), _ANY_SIZE)
    edges, context = question.edges, isl.DEFAULT_CONTEXT
    constraints = isl.ScheduleConstraints.on_domain(domains)
    constraints = constraints.set_validity(edges).set_proximity(edges).set_coincidence(edges)
    shifts = context.get_schedule_max_constant_term()
    # With shifts, isl appends a softmax's last loop to its reduction, as one long loop that is
    # neither parallel nor a reduction.
    context.set_schedule_max_constant_term(0)
    try:
        return from_isl(constraints.compute_schedule().get_root(), statements)
    except isl.Error as error:
        if "unable to carry" in str(error) or "unable to find" in str(error):
            return None
        raise
    finally:
        context.set_schedule_max_constant_term(shifts)


def _renamed(node: Node, statements: Mapping[str, Statement]) -> Node:
    """The answer in terms of the real statements and their loops."""
    if isinstance(node, Leaf):
        return Leaf(statements[node.statement].name)
    if isinstance(node, Branch):
        return Branch(node.ordered, tuple(_renamed(child, statements) for child in node.children))
    members = []
    for member in node.members:
        values = {}
        for name, value in member.values.items():
            statement = statements[name]
            loops = dict(zip(statement.extents, point_of(statement.loops), strict=True))
            values[statement.name] = (
                loops[value.variable.name] if value.variable else value.substitute(loops)
            )
        is_sure = not any(is_symbolic(statements[name].extents.values()) for name in member.values)
        members.append(Member(values, member.coincident and is_sure))
    return Band(tuple(members), node.permutable, _renamed(node.child, statements))
