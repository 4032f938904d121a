"""Decisions taken at their word: sets in no order, coincident loops parallel, and lanes at once.

A plan for a machine may take fewer liberties than they claim, and so hide a false claim. These
mapped schedules take them all. They are proved, and never printed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from akgfix.ir.index import Guard, Index, Var, unravel
from akgfix.ir.sizes import Extent, ceil_div, product
from akgfix.mapping.lanes import on_all_lanes
from akgfix.mapping.nest import item_at
from akgfix.mapping.schedule import (
    Body,
    Concurrent,
    If,
    Launch,
    Loop,
    MappedSchedule,
    either,
    guarded,
)
from akgfix.plan.tree_stages import folds, placement_in
from akgfix.poly import tree
from akgfix.poly.tree import Band, Leaf, Member, Node
from akgfix.vectorize.decision import Vectorization


@dataclass(frozen=True, slots=True)
class _Grouping:
    """Loops that count as one, cut into groups of lanes."""

    run: tuple[Member, ...]
    inner: tuple[Extent, ...]  # the extents of all but the first
    lanes: int
    start: int


def as_claimed(vectorization: Vectorization) -> Iterator[MappedSchedule]:
    """One mapped schedule; or several, where statements group one loop in different ways."""
    groupings: dict[str, _Grouping] = {}
    for name, members in tree.paths(vectorization.root):
        decision, extents = (
            vectorization.decisions[name],
            vectorization.program.by_name[name].extents,
        )
        if decision.axis:
            run = tuple(m for m in members if str(m.values[name]) in decision.axis)
            inner = tuple(extents[loop] for loop in decision.axis[1:])
            groupings[name] = _Grouping(run, inner, decision.lanes, decision.start)
    readings: list[dict[Member, _Grouping]] = [{}]
    for grouping in dict.fromkeys(groupings.values()):
        free = next((r for r in readings if r.keys().isdisjoint(grouping.run)), None)
        if free is None:
            readings.append(free := {})
        free.update(dict.fromkeys(grouping.run, grouping))
    # Counting loops as one hides the claim that only some of them are coincident.
    if any(len({m.coincident for m in g.run}) > 1 for g in groupings.values()):
        readings.append({})
    for reading in readings:
        builder = _Builder(vectorization, count(), groupings, reading)
        body = (
            builder.under_conditions()
            if vectorization.program.symbols
            else builder.whole(vectorization.root)
        )
        yield MappedSchedule(
            vectorization.program, vectorization.target, (Launch(body),), vectorization.filters
        )


@dataclass(frozen=True, slots=True)
class _Place:
    """What the loops above a node establish."""

    names: frozenset[str]  # the statements that they run
    values: Mapping[Member, Index]
    limits: Guard
    lanes: Mapping[_Grouping, tuple[Var, Guard]]  # with the guard on where groups start


@dataclass(frozen=True, slots=True)
class _Builder:
    vectorization: Vectorization
    numbers: Iterator[int]  # for the names of loops
    groupings: Mapping[str, _Grouping]  # by statement
    reading: Mapping[Member, _Grouping]  # those that this mapped schedule follows

    def _loop(self, extent: Extent) -> Var:
        return Var(f"_c{next(self.numbers)}", extent)

    def whole(self, root: Node) -> Body:
        return self.visit(root, _Place(frozenset(root.statements), {}, (), {}))

    def under_conditions(self) -> Body:
        vectorization, branches = self.vectorization.otherwise(), []
        kept = {name: g for name, g in self.groupings.items() if vectorization.decisions[name].axis}
        reading = {member: g for member, g in self.reading.items() if g in kept.values()}
        fallback = _Builder(vectorization, self.numbers, kept, reading)
        for root in tree.filters(self.vectorization.root):
            guard = self.vectorization.guard(root.statements)
            branches.append(either(guard, self.whole(root), fallback.whole(root) if guard else ()))
        return (Concurrent(tuple(branches)),)

    def visit(self, node: Node, at: _Place) -> Body:
        names = [name for name in node.statements if name in at.names]
        if not names:
            return ()
        if isinstance(node, Leaf):
            return self._leaf(node.statement, at)
        if not isinstance(node, Band):
            branches = tuple(self.visit(child, at) for child in node.children)
            in_turn = tuple(child for branch in branches for child in branch)
            return in_turn if node.ordered else (Concurrent(branches),)
        member, *others = node.members
        below = Band(tuple(others), node.permutable, node.child) if others else node.child
        if member in at.values:
            return self.visit(below, at)
        grouping = self.reading.get(member)
        if grouping and member is grouping.run[0]:
            inside = [name for name in names if _fits(name, grouping)]
            if len(inside) == len(names):
                return self._grouped(grouping, below, names, at)
            if inside:  # the others cannot be placed in the groups, so nothing may tie them
                halves = (frozenset(inside), frozenset(names) - set(inside))
                return (Concurrent(tuple(self.visit(node, replace(at, names=h)) for h in halves)),)
        var = self._loop(member.extent(names))
        body = self.visit(below, replace(at, values={**at.values, member: var.index}))
        return (Loop(var, "parallel" if member.coincident else "serial", body),)

    def _grouped(self, grouping: _Grouping, below: Node, names: Sequence[str], at: _Place) -> Body:
        rows = grouping.run[0].extent(names)
        shape, head = (rows, *grouping.inner), -grouping.start % grouping.lanes
        group = self._loop(ceil_div(product(shape) + head, grouping.lanes))
        lane = self._loop(grouping.lanes)
        position = group.index * grouping.lanes + lane.index - head
        values = {**at.values, **dict(zip(grouping.run, unravel(position, shape), strict=True))}
        limits = (*at.limits, position, product(shape) - 1 - position)
        started = (position - grouping.start,) if grouping.start >= grouping.lanes else ()
        lanes = {**at.lanes, grouping: (lane, started)}
        body = self.visit(below, _Place(at.names, values, limits, lanes))
        if all(member.coincident for member in grouping.run):
            return (Loop(group, "parallel", (Loop(lane, "parallel", body),)),)
        return (Loop(group, "serial", (Loop(lane, "lanes", body),)),)

    def _leaf(self, name: str, at: _Place) -> Body:
        statement, grouping = self.vectorization.program.by_name[name], self.groupings.get(name)
        if not statement.box_size:
            return ()
        placement, decision = (
            placement_in(statement, at.values, at.limits),
            self.vectorization.decisions[name],
        )
        item = item_at(placement)
        decided = replace(item, widths=decision.widths, folds=folds(statement, decision))
        if not grouping or grouping not in at.lanes:
            return guarded(placement.inside, [item if grouping else decided])
        lane, started = at.lanes[grouping]
        full = on_all_lanes(placement.inside + started, lane)
        tail = guarded(placement.inside, [item]) if full and decision.runs_tail else ()
        return (If((full,), (replace(decided, lane=lane),), tail),)


def _fits(name: str, grouping: _Grouping) -> bool:
    """The statement lies inside all the loops, and within the extents of the inner ones."""
    pairs = zip(grouping.run[1:], grouping.inner, strict=True)
    return all(name in m.values and m.values[name].lies_in(extent) for m, extent in pairs)
