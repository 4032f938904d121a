"""Schedule trees as Python values, and their translation to and from isl."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import islpy as isl

from akgfix.ir.index import Index, point_of
from akgfix.ir.sizes import Extent, at_least
from akgfix.poly.parameters import parameters_in
from akgfix.poly.program import Statement
from akgfix.poly.relations import Notation, domain_text, each, index_of
from akgfix.support.errors import require


@dataclass(frozen=True, eq=False)
class Member:
    """One loop of a band: the iteration in which each statement's instances run."""

    values: Mapping[str, Index]
    coincident: bool  # it is claimed to carry no dependence

    def extent(self, names: Iterable[str]) -> Extent:
        """The iterations that these statements need."""
        ends = {self.values[name].high + 1 for name in names}
        return next(end for end in ends if all(at_least(end, other) for other in ends))


@dataclass(frozen=True, eq=False)
class Leaf:
    statement: str

    @property
    def statements(self) -> tuple[str, ...]:
        return (self.statement,)


@dataclass(frozen=True, eq=False)
class Band:
    members: tuple[Member, ...]
    permutable: bool
    child: Node

    @property
    def statements(self) -> tuple[str, ...]:
        return self.child.statements


@dataclass(frozen=True, eq=False)
class Branch:
    """A sequence of filters, or a set of them when they are not `ordered`."""

    ordered: bool
    children: tuple[Node, ...]

    @cached_property
    def statements(self) -> tuple[str, ...]:
        return tuple(name for child in self.children for name in child.statements)


Node = Leaf | Band | Branch


def branch(ordered: bool, children: Iterable[Node]) -> Node:
    flat: list[Node] = []
    for child in children:
        same = isinstance(child, Branch) and child.ordered == ordered
        flat += child.children if same else [child]  # type: ignore[union-attr]
    return flat[0] if len(flat) == 1 else Branch(ordered, tuple(flat))


def band(members: Iterable[Member], permutable: bool, child: Node) -> Node:
    """A band over `child`, without the members that are one constant for all below it."""
    kept = []
    for member in members:
        values = {name: member.values[name] for name in child.statements}
        if any(value.terms for value in values.values()) or len(set(values.values())) > 1:
            kept.append(Member(values, member.coincident))
    return Band(tuple(kept), permutable, child) if kept else child


def kind(node: Node) -> str:
    if isinstance(node, Branch):
        return "sequence" if node.ordered else "set"
    return "band" if isinstance(node, Band) else "leaf"


def filters(root: Node) -> tuple[Node, ...]:
    """The independent parts of a kernel: the children of a root set, or else the whole tree."""
    return root.children if isinstance(root, Branch) and not root.ordered else (root,)


def chain(node: Node) -> tuple[tuple[Member, ...], Node]:
    """The members of directly nested bands from `node` down, and what lies below them."""
    members: tuple[Member, ...] = ()
    while isinstance(node, Band):
        members, node = members + node.members, node.child
    return members, node


def paths(node: Node, above: tuple[Member, ...] = ()) -> Iterator[tuple[str, tuple[Member, ...]]]:
    """Each statement with the members around it, outermost first."""
    members, below = chain(node)
    if isinstance(below, Branch):
        for child in below.children:
            yield from paths(child, above + members)
    else:
        yield below.statements[0], above + members


def to_isl_text(root: Node, statements: Mapping[str, Statement]) -> str:
    """The tree in the YAML that isl reads and prints."""
    say = Notation()

    def instance(name: str) -> str:
        return name + say.loops(statements[name].loops)

    def lines(node: Node) -> list[str]:
        if isinstance(node, Leaf):
            return []
        if isinstance(node, Branch):
            body = [f"{kind(node)}:"]
            for child in node.children:
                body.append(f'- filter: "{{ {"; ".join(map(instance, child.statements))} }}"')
                body += ["  " + line for line in lines(child)]
        else:
            members = (
                "{ "
                + "; ".join(f"{instance(s)} -> [({say(v)})]" for s, v in m.values.items())
                + " }"
                for m in node.members
            )
            body = [f'schedule: "[{", ".join(members)}]"', *["permutable: 1"] * node.permutable]
            if any(member.coincident for member in node.members):
                flags = ", ".join(str(int(member.coincident)) for member in node.members)
                body.append(f"coincident: [ {flags} ]")
            body += lines(node.child)
        return ["child:", *("  " + line for line in body)]

    domains = "; ".join(domain_text(statements[name]) for name in root.statements)
    text = "\n".join([f'domain: "{{ {domains} }}"', *lines(root)]) + "\n"
    prefix = f"[{', '.join(names)}] -> " if (names := parameters_in(text)) else ""
    # A symbol such as s0 needs no prefix to tell it from a loop, or from a word of isl's.
    return re.sub(r"\b_n_(?=s\d)", "", re.sub(r'(?<=: ")(?=[{\[])', prefix, text))


def from_isl(node: isl.ScheduleNode, statements: Mapping[str, Statement]) -> Node:
    """The subtree at `node`. `statements` go by their names in isl; marks are passed through."""
    types, node_type = isl.schedule_node_type, node.get_type()
    if node_type == types.leaf:
        return branch(False, (Leaf(statement.name) for statement in statements.values()))
    if node_type in (types.sequence, types.set):
        children = []
        for child in map(node.get_child, range(node.n_children())):
            names = {
                domain.get_tuple_name() for domain in each(child.filter_get_filter().get_set_list())
            }
            if inside := {name: s for name, s in statements.items() if name in names}:
                children.append(from_isl(child, inside))
        return branch(node_type == types.sequence, children)
    below = from_isl(node.get_child(0), statements)
    if node_type != types.band:
        return below
    partial, members = node.band_get_partial_schedule(), []
    for position in range(node.band_n_member()):
        values = {}
        for function in each(partial.get_union_pw_aff(position).get_pw_aff_list()):
            name = function.get_domain_space().get_tuple_name(isl.dim_type.set)
            if name in statements:
                pieces = function.get_pieces()
                require(len(pieces) == 1, f"the schedule of {name} is not one affine function")
                aff = pieces[0][1]
                statement = statements[name]
                values[statement.name] = index_of(aff, point_of(statement.loops))
        members.append(Member(values, bool(node.band_member_get_coincident(position))))
        require(len(values) == len(statements), "a band leaves out one of its statements")
    return band(members, bool(node.band_get_permutable()), below)
