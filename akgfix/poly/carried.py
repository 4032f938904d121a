"""Which dependences each band member carries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import islpy as isl

from akgfix.poly.dependences import Dependence
from akgfix.poly.program import Statement
from akgfix.poly.relations import bounded, function
from akgfix.poly.tree import Member, Node, paths
from akgfix.support.deadlines import DeadlineError

Carried = Mapping[Member, tuple[Dependence, ...]]


def carried_by(
    root: Node, dependences: Iterable[Dependence], statements: Mapping[str, Statement]
) -> Carried:
    """A member carries a dependence if it is the first on which a dependent pair differs."""
    around = dict(paths(root))
    found: dict[Member, list[Dependence]] = {}
    known: dict[int, Sequence[Member]] = {}  # a reduction's flow and output share their relation
    for dependence in dependences:
        if dependence.source in around and dependence.sink in around:
            key = id(dependence if dependence.relation is None else dependence.relation)
            if key not in known:
                shared = shared_members(around[dependence.source], around[dependence.sink])
                known[key] = _carriers(dependence, shared, statements)
            for member in known[key]:
                found.setdefault(member, []).append(dependence)
    return {member: tuple(carried) for member, carried in found.items()}


def shared_members(a: Sequence[Member], b: Sequence[Member]) -> list[Member]:
    return [one for one, other in zip(a, b, strict=False) if one is other]


def distances(
    dependence: Dependence, members: Sequence[Member], statements: Mapping[str, Statement]
) -> isl.Set:
    """The iterations between source and sink, along each member."""
    assert dependence.relation is not None
    source, sink = (
        function(statements[name], tuple(member.values[name] for member in members))
        for name in (dependence.source, dependence.sink)
    )
    return dependence.relation.apply_domain(source).apply_range(sink).deltas()


def _carriers(
    dependence: Dependence, members: Sequence[Member], statements: Mapping[str, Statement]
) -> Sequence[Member]:
    if all(member.coincident for member in members):
        return ()
    if dependence.relation is None:
        return members

    def carrying_depths() -> Iterator[int]:
        rest = distances(dependence, members, statements)
        for depth, member in enumerate(members):
            level = rest.fix_val(isl.dim_type.set, depth, isl.Val(0))
            if not member.coincident and not rest.is_subset(level):
                yield depth
            rest = level

    try:
        return [members[depth] for depth in bounded(lambda: list(carrying_depths()))]
    except DeadlineError:
        return members
