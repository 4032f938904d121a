"""Dependences in closed form, for the usual tensor: one statement gives each cell its value.

That statement either writes the cell once, or is a reduction after its init. isl's flow analysis
gives the same relations, which a test checks, but takes most of the time of an analysis.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, get_args

import islpy as isl

from akgfix.ir.index import ZERO, Guard, Index, Point, Var, constant, tighten
from akgfix.ir.sizes import Extent, always_equal, at_least, may_differ
from akgfix.poly.overlap import overlaps
from akgfix.poly.parameters import parsed
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import Notation, conjunction, domain

Kind = Literal["flow", "anti", "output"]
Reference = tuple[Statement, Access]
Link = tuple[Kind, int, int, isl.Map]  # source and sink are positions among the references


def links(group: Sequence[Reference]) -> list[Link] | None:
    """The dependences among one tensor's references, or None if it is not of the usual kind."""
    writes = [n for n, (_, access) in enumerate(group) if access.is_write]
    if not all(index.is_affine for _, access in group for index in access.guard):
        return None
    if any(access.data for _, access in group) or not all(_is_box(*group[n]) for n in writes):
        return None
    reduces = len(writes) == 2 and group[writes[1]][1].accumulator
    found = _reduction(group, *writes) if reduces else _plain(group)
    return found and sorted(found, key=lambda link: (get_args(Kind).index(link[0]), *link[1:3]))


def _plain(group: Sequence[Reference]) -> list[Link] | None:
    """Writers of boxes that do not meet, such as a Concat's, and readers before or after each."""
    found: list[Link] = []
    for w, n in overlaps([access for _, access in group]):
        (writer, write), (other, access) = group[w], group[n]
        if other is writer and access.point == write.point and not _reduced(group[w]):
            continue  # an instance reads its own cell before it writes it
        after = _before(writer, other)
        if access.is_write or not (after or _before(other, writer)):
            return None
        if after and access.is_tangled:  # it is scheduled after all of the writer in any case
            found.append(
                ("flow", w, n, isl.Map.from_domain_and_range(domain(writer), domain(other)))
            )
        elif (relation := _to_writer(group[n], group[w], -1)) is not None:
            found.append(("flow", w, n, relation.reverse()) if after else ("anti", n, w, relation))
    return found


def _reduction(group: Sequence[Reference], first: int, last: int) -> list[Link] | None:
    (init, cell), (update, write), accumulator = group[first], group[last], last - 1
    readers = [n for n in range(len(group)) if n not in (first, accumulator, last)]
    if not (
        group[accumulator][0] is update
        and (group[accumulator][1].point, group[accumulator][1].guard) == (write.point, ())
        and always_equal(_bounds(cell.point), _bounds(write.point))
        and not _reduced(group[first])
        and _before(init, update)
        and [t.variable for t in update.time if t.terms] == list(update.loops)
        and all(_before(update, group[n][0]) for n in readers)
    ):
        return None
    steps = [(first, _to_writer(group[first], group[last], 0))]
    if reduced := _reduced(group[last]):
        relation = _relation(update.loops, tuple(_successors(update, reduced)))
        steps.append((last, _named(relation, update, update)))
    found: list[Link] = []
    for source, step in steps:
        found += [("flow", source, accumulator, step), ("output", source, last, step)]
    for n in readers:
        if (relation := _to_writer(group[n], group[last], -1)) is not None:
            found.append(("flow", last, n, relation.reverse()))
    return found


def _bounds(point: Point) -> list[Extent]:
    return [bound for index in point for bound in (index.low, index.high)]


def _is_box(statement: Statement, write: Access) -> bool:
    """It writes all of a box, and each subscript that moves has a loop of its own."""
    loops = [index.loops for index in write.point if index.terms]
    plain = write.is_plain and len(set(loops)) == len(loops) and may_differ(statement.box_size, 0)
    return plain and not (statement.where or write.guard or write.may)


def _reduced(writer: Reference) -> list[Var]:
    """The loops along which it writes one cell again and again."""
    statement, write = writer
    moving = {name for index in write.point for name in index.loops}
    return [loop for loop in statement.loops if loop.name not in moving]


def _before(a: Statement, b: Statement) -> bool:
    """Every instance of a runs before every instance of b."""
    for ours, theirs in zip(a.time, b.time, strict=False):
        if ours.terms or theirs.terms or may_differ(ours.const, theirs.const):
            return not (ours.terms or theirs.terms) and ours.const < theirs.const
    return False


def _to_writer(reference: Reference, writer: Reference, step: int) -> isl.Map | None:
    """From a reference to the instance that writes its cell first (step 0) or last (step -1)."""
    (source, access), (sink, write) = reference, writer
    value: dict[str, Index] = {}
    within = []
    for ours, theirs in zip(access.point, write.point, strict=True):
        value |= dict.fromkeys(theirs.loops, ours - theirs.const)
        if not (at_least(ours.low, theirs.low) and at_least(theirs.high, ours.high)):
            within += [ours - theirs.low, theirs.high - ours]
    instance = tuple(value.get(v.name, constant(step and v.extent - 1)) for v in sink.loops)
    guard = tighten([*source.where, *access.guard, *within])
    relation = _relation(source.loops, ((instance, guard),))
    if not source.box_size or (guard and relation.is_empty()):
        return None
    return _named(relation, source, sink)


def _successors(statement: Statement, reduced: Sequence[Var]) -> Iterator[tuple[Point, Guard]]:
    """The next step of a reduction: one loop goes on, and those inside it start again."""
    for depth, loop in enumerate(reduced):
        inner = reduced[depth + 1 :]
        moved: dict[Var, Index] = {loop: loop.index + 1} | dict.fromkeys(inner, ZERO)
        guard = (loop.extent - 2 - loop.index, *(v.index - (v.extent - 1) for v in inner))
        yield tuple(moved.get(v, v.index) for v in statement.loops), guard


@lru_cache(maxsize=512)
def _relation(loops: tuple[Var, ...], pieces: tuple[tuple[Point, Guard], ...]) -> isl.Map:
    """{ [loops] -> [point] : guard }, for each piece."""
    say = Notation()
    texts = (
        f"{say.loops(loops)} -> {say.point(point)} : {conjunction(say.bounds(loops, guard))}"
        for point, guard in pieces
    )
    return parsed(isl.Map, f"{{ {'; '.join(texts)} }}").coalesce()


def _named(relation: isl.Map, source: Statement, sink: Statement) -> isl.Map:
    named = relation.set_tuple_name(isl.dim_type.in_, source.name)
    return named.set_tuple_name(isl.dim_type.out, sink.name)
