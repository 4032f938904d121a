"""Dependences in closed form, for the usual tensor: one statement gives each cell its value.

That statement either writes the cell once, or is a reduction after its init. isl's flow analysis
gives the same relations, which a test checks, but takes most of the time of an analysis.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

import islpy as isl

from akgfix.ir.index import ZERO, Guard, Index, Point, Var, constant, tighten
from akgfix.ir.sizes import Extent, always_equal, at_least, is_symbolic, may_differ
from akgfix.poly.overlap import overlaps
from akgfix.poly.pairings import NextStep, Pairing, Pick, WithWriter, extents_of, relation_of
from akgfix.poly.parameters import parsed
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import Notation, conjunction, domain

Kind = Literal["flow", "anti", "output"]
Reference = tuple[Statement, Access]


class Link(NamedTuple):
    kind: Kind
    source: int  # a position among the references, like the sink
    sink: int
    relation: isl.Map
    pairing: Pairing | None = None  # the relation's form, if it is one of the usual ones


_Pairs = tuple[isl.Map, Pairing | None]
_KINDS = get_args(Kind)


def links(group: Sequence[Reference]) -> list[Link] | None:
    """The dependences among one tensor's references, or None if it is not of the usual kind."""
    writes = [n for n, (_, access) in enumerate(group) if access.is_write]
    if not all(index.is_affine for _, access in group for index in access.guard):
        return None
    if any(access.data for _, access in group) or not all(_is_box(*group[n]) for n in writes):
        return None
    reduces = len(writes) == 2 and group[writes[1]][1].accumulator
    found = _reduction(group, *writes) if reduces else _plain(group)
    return found and sorted(
        found, key=lambda link: (_KINDS.index(link.kind), link.source, link.sink)
    )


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
            relation = isl.Map.from_domain_and_range(domain(writer), domain(other))
            found.append(Link("flow", w, n, relation))
        elif pairs := _with_writer(group[n], group[w], "last", from_writer=after):
            found.append(Link("flow", w, n, *pairs) if after else Link("anti", n, w, *pairs))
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
    steps = [(first, _with_writer(group[first], group[last], "first", from_writer=False))]
    if reduced := _reduced(group[last]):
        steps.append((last, _next_steps(update, reduced)))
    found: list[Link] = []
    for source, pairs in steps:
        assert pairs
        found += [Link("flow", source, accumulator, *pairs), Link("output", source, last, *pairs)]
    for n in readers:
        if pairs := _with_writer(group[n], group[last], "last", from_writer=True):
            found.append(Link("flow", last, n, *pairs))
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


def _with_writer(
    reference: Reference, writer: Reference, which: Literal["first", "last"], from_writer: bool
) -> _Pairs | None:
    """A reference's instances, each with the one that writes its cell first, or last."""
    (own, access), (other, write) = reference, writer
    source, sink = (other, own) if from_writer else (own, other)
    value: dict[str, Index] = {}
    within = []
    for ours, theirs in zip(access.point, write.point, strict=True):
        value |= dict.fromkeys(theirs.loops, ours - theirs.const)
        if not (at_least(ours.low, theirs.low) and at_least(theirs.high, ours.high)):
            within += [ours - theirs.low, theirs.high - ours]
    guard = tighten([*own.where, *access.guard, *within])
    if not own.box_size:
        return None
    if not guard and (picks := _picks(own, other, value, which)) is not None:
        return _paired(WithWriter(picks, from_writer), source, sink)
    instance = tuple(
        value.get(v.name, ZERO if which == "first" else constant(v.extent - 1)) for v in other.loops
    )
    relation = _relation(own.loops, ((instance, guard),))
    if guard and relation.is_empty():
        return None
    return _named(relation.reverse() if from_writer else relation, source, sink), None


def _picks(
    own: Statement, writer: Statement, value: Mapping[str, Index], which: Pick
) -> tuple[Pick, ...] | None:
    """None unless the `value` of each of the writer's loops is a loop of the same, known extent."""
    if is_symbolic(loop.extent for loop in own.loops + writer.loops):
        return None
    picks: list[Pick] = []
    for loop in writer.loops:
        if loop.name not in value:
            picks.append(which)
        elif (same := value[loop.name].variable) and always_equal(same.extent, loop.extent):
            picks.append(own.loops.index(same))
        else:
            return None
    return tuple(picks)


def _paired(pairing: Pairing, source: Statement, sink: Statement) -> _Pairs:
    relation = relation_of(pairing, extents_of(source), extents_of(sink))
    return _named(relation, source, sink), pairing


def _next_steps(update: Statement, reduced: Sequence[Var]) -> _Pairs:
    if not is_symbolic(update.extents.values()):
        return _paired(NextStep(tuple(map(update.loops.index, reduced))), update, update)
    return _named(
        _relation(update.loops, tuple(_successors(update, reduced))), update, update
    ), None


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
