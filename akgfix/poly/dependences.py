"""Exact flow, anti and output dependences, one tensor at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import islpy as isl

from akgfix.ir.index import ZERO, Index, constant
from akgfix.ir.sizes import at_least
from akgfix.poly import single_writer
from akgfix.poly.overlap import overlaps
from akgfix.poly.pairings import Pairing
from akgfix.poly.parameters import parsed
from akgfix.poly.program import Program
from akgfix.poly.relations import Notation, access_text, bounded, each
from akgfix.poly.single_writer import Kind, Link, Reference
from akgfix.support.deadlines import DeadlineError


@dataclass(frozen=True, slots=True, eq=False)
class Dependence:
    source: str
    sink: str
    kind: Kind
    tensor: str
    relation: isl.Map | None  # { source[...] -> sink[...] }; None if isl ran past its deadline
    reduction: bool = False  # it links two steps of one accumulation into a known cell
    indirect: bool = False  # data decides whether the two really meet
    aligned: bool = True  # both references are subscripted by plain loop variables
    pairing: Pairing | None = field(default=None, compare=False)  # another spelling of `relation`


def dependences_of(program: Program) -> tuple[Dependence, ...]:
    references: dict[str, list[Reference]] = {}
    for statement in program.statements:
        for access in statement.accesses:
            references.setdefault(access.tensor.name, []).append((statement, access))
    found: list[Dependence] = []
    for group in references.values():
        if any(access.is_write for _, access in group) and not _private(group):
            try:
                links = bounded(partial(_links, group))
                found += (
                    _link(kind, group[a], group[b], relation, pairing)
                    for kind, a, b, relation, pairing in links
                )
            except DeadlineError:
                found += _assumed(group)
    return tuple(found)


def _links(group: Sequence[Reference]) -> list[Link]:
    links = single_writer.links(group)
    return list(_from_isl(group)) if links is None else links


def _private(group: Sequence[Reference]) -> bool:
    """One statement touches the tensor, and each instance a cell of its own."""
    statement, first = group[0]
    same = all(s is statement and access.point == first.point for s, access in group)
    return same and set(statement.loops) <= {index.variable for index in first.point}


def _link(
    kind: Kind,
    source: Reference,
    sink: Reference,
    relation: isl.Map | None,
    pairing: Pairing | None = None,
) -> Dependence:
    (before, a), (after, b) = source, sink
    # Steps that data picks one by one must keep their order, even into a single cell.
    picked = a.accumulator and not (a.condition or frozenset()) <= a.address.loops
    indirect = bool(a.data or b.data or picked)
    reduction = before is after and a.accumulator and b.accumulator and not indirect
    aligned = a.is_plain and b.is_plain and all(map(_keep_their_order, a.point, b.point))
    return Dependence(
        source=before.name,
        sink=after.name,
        kind=kind,
        tensor=a.tensor.name,
        relation=relation,
        reduction=reduction,
        indirect=indirect,
        aligned=aligned,
        pairing=pairing,
    )


def _keep_their_order(a: Index, b: Index) -> bool:
    """Whatever the sizes, the same one of them is ahead."""
    return at_least(a.const, b.const) or at_least(b.const, a.const)


def _from_isl(group: Sequence[Reference]) -> Iterator[Link]:
    """Each reference is a statement R<n> to isl, and an instance reads before it writes."""
    say, depth = Notation(), max(len(statement.time) for statement, _ in group)
    times: list[str] = []
    maps: dict[str, list[str]] = {"read": [], "must": [], "may": []}
    for n, (statement, access) in enumerate(group):
        time = (
            *statement.time,
            *[ZERO] * (depth - len(statement.time)),
            constant(int(access.is_write)),
        )
        times.append(f"R{n}{say.loops(statement.loops)} -> {say.point(time)}")
        role = "read" if not access.is_write else "may" if access.may else "must"
        maps[role].append(access_text(statement, access, f"R{n}"))
    reads, must, may, order = (
        parsed(isl.UnionMap, "{" + "; ".join(texts) + "}") for texts in (*maps.values(), times)
    )
    writes, ask = must.union(may), isl.UnionAccessInfo.from_sink
    questions: dict[Kind, isl.UnionAccessInfo] = {
        "flow": ask(reads).set_must_source(must).set_may_source(may),
        "anti": ask(writes).set_may_source(reads).set_kill(must),
        "output": ask(writes).set_must_source(must).set_may_source(may),
    }
    for kind, question in questions.items():
        answer = question.set_schedule_map(order).compute_flow().get_may_dependence()
        pairs = {}
        for relation in each(answer.get_map_list()):
            ends = (isl.dim_type.in_, isl.dim_type.out)
            a, b = (int(relation.get_tuple_name(end)[1:]) for end in ends)
            for end, n in zip(ends, (a, b), strict=True):
                relation = relation.set_tuple_name(end, group[n][0].name)
            if group[a][0] is group[b][0] and kind == "anti":
                relation = relation.subtract(isl.Map.identity(relation.get_space()))
            if not relation.is_empty():
                pairs[a, b] = relation.coalesce()
        for a, b in sorted(pairs):
            yield Link(kind, a, b, pairs[a, b])


def _assumed(group: Sequence[Reference]) -> Iterator[Dependence]:
    for pair in sorted({tuple(sorted(pair)) for pair in overlaps([a for _, a in group])}):
        source, sink = (group[n] for n in pair)
        kind: Kind = "anti" if not source[1].is_write else "output" if sink[1].is_write else "flow"
        yield _link(kind, source, sink, None)
