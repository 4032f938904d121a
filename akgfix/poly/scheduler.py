"""One question to isl's scheduler. The same question, under other names, is answered once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import islpy as isl

from akgfix.ir.index import Guard, Index, Var, loops_over, point_of
from akgfix.ir.sizes import is_symbolic
from akgfix.poly.dependences import Dependence
from akgfix.poly.pairings import Pairing, relation_of
from akgfix.poly.parameters import fixed, parsed
from akgfix.poly.program import Statement
from akgfix.poly.relations import bounded, domain, domain_text
from akgfix.poly.tree import Band, Branch, Leaf, Member, Node, from_isl
from akgfix.support.deadlines import DeadlineError

# With parameters, isl may shift loops by them. The tree for one size is checked for all.
_ANY_SIZE = 64
_SHORT = 4  # up to here, isl's choice among legal trees may turn on a loop's extent
_PATIENCE = 10  # with an outline, whose operations are all on small numbers, and so quick


@dataclass(frozen=True, slots=True)
class _Question:
    """Statements are S0, S1 and so on: isl breaks ties by hashes of names, so the names must not
    depend on the other filters."""

    domains: tuple[tuple[tuple[Var, ...], Guard], ...]
    edge_text: str
    edges: isl.UnionMap = field(compare=False)


@dataclass(frozen=True, slots=True)
class _Outline:
    """A question about whole boxes and the usual dependences, whose longer loops are all alike.

    There, an instance depends on one in the same iteration of a loop, or in its first, last or
    previous one. So whether a tree without skews is legal, and what its members carry, is the same
    for any extents.
    """

    domains: tuple[tuple[tuple[Var, ...], Guard], ...]
    links: tuple[tuple[int, int, Pairing], ...]  # source and sink go by position

    @property
    def edges(self) -> isl.UnionMap:
        extents = [tuple(loop.static_extent for loop in loops) for loops, _ in self.domains]
        return _edges(
            (f"S{source}", f"S{sink}", relation_of(pairing, extents[source], extents[sink]))
            for source, sink, pairing in self.links
        ).coalesce()


def from_scheduler(
    statements: Sequence[Statement], dependences: Sequence[Dependence]
) -> Node | None:
    """isl's tree for connected statements, or None if it has none. It may raise DeadlineError."""
    if any(d.relation is None for d in dependences):
        raise DeadlineError
    local = {statement.name: f"S{n}" for n, statement in enumerate(statements)}
    question = _outline(statements, dependences) or bounded(
        lambda: _question(statements, dependences, local)
    )
    tree = question and _remembered(question)
    if isinstance(tree, DeadlineError):
        raise tree
    if not question or not tree:
        return None
    asked = zip(statements, question.domains, strict=True)
    return _renamed(tree, {local[s.name]: (s, _real_loops(loops, s)) for s, (loops, _) in asked})


def _real_loops(asked: Sequence[Var], statement: Statement) -> dict[str, Index]:
    return dict(zip((loop.name for loop in asked), point_of(statement.loops), strict=True))


def _outline(statements: Sequence[Statement], dependences: Sequence[Dependence]) -> _Outline | None:
    if not dependences or any(s.where or not s.box_size for s in statements):
        return None
    position = {statement.name: n for n, statement in enumerate(statements)}
    links = []
    for d in dependences:
        if not d.pairing or d.pairing.ends_in_last:
            return None
        links.append((position[d.source], position[d.sink], d.pairing))
    domains = tuple(
        (loops_over([v.extent if v.static_extent <= _SHORT else _ANY_SIZE for v in s.loops]), ())
        for s in statements
    )
    return _Outline(domains, tuple(dict.fromkeys(links)))


def _edges(relations: Iterable[tuple[str, str, isl.Map]]) -> isl.UnionMap:
    edges = isl.UnionMap("{}")
    for source, sink, relation in relations:
        edge = relation.set_tuple_name(isl.dim_type.in_, source)
        edges = edges.add_map(edge.set_tuple_name(isl.dim_type.out, sink))
    return edges


def _question(
    statements: Sequence[Statement], dependences: Sequence[Dependence], local: Mapping[str, str]
) -> _Question | None:
    if any(not s.box_size or (s.where and domain(s).is_empty()) for s in statements):
        return None
    domains = [(s.loops, s.where) for s in statements]
    if not dependences:  # then a box's extents play no part
        domains = [
            (loops if where else loops_over([2] * len(loops)), where) for loops, where in domains
        ]
    distinct = {id(d.relation): d for d in dependences}.values()
    edges = _edges((local[d.source], local[d.sink], d.relation) for d in distinct)
    edges = fixed(edges, _ANY_SIZE).coalesce()
    return _Question(tuple(domains), str(edges), edges)


@lru_cache(maxsize=256)
def _remembered(question: _Question | _Outline) -> Node | DeadlineError | None:
    """A missed deadline is remembered too, so that it is waited for once."""
    try:
        return bounded(
            lambda: _answer(question), patience=_PATIENCE if isinstance(question, _Outline) else 1
        )
    except DeadlineError as error:
        return error


def _answer(question: _Question | _Outline) -> Node | None:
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


def _renamed(node: Node, real: Mapping[str, tuple[Statement, Mapping[str, Index]]]) -> Node:
    """The answer in terms of the real statements and their loops."""
    if isinstance(node, Leaf):
        return Leaf(real[node.statement][0].name)
    if isinstance(node, Branch):
        return Branch(node.ordered, tuple(_renamed(child, real) for child in node.children))
    members = []
    for member in node.members:
        values = {}
        for name, value in member.values.items():
            statement, loops = real[name]
            values[statement.name] = (
                loops[value.variable.name] if value.variable else value.substitute(loops)
            )
        is_sure = not any(is_symbolic(real[name][0].extents.values()) for name in member.values)
        members.append(Member(values, member.coincident and is_sure))
    return Band(tuple(members), node.permutable, _renamed(node.child, real))
