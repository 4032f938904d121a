"""A plan taken at its word: sets in no order, coincident loops parallel, and lanes at once.

A strategy for a machine may take fewer liberties than a plan claims, and so hide a false claim.
These mapped schedules take them all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.graph import Names
from akgfix.ir.index import Guard, Index, Var, unravel
from akgfix.mapping.lower import loop_for
from akgfix.mapping.nest import Supply
from akgfix.mapping.schedule import Body, Concurrent, If, Launch, Loop, MappedSchedule, guarded
from akgfix.mapping.tasks import either, from_start, task_for
from akgfix.poly import tree
from akgfix.poly.tree import Band, Leaf, Member, Node
from akgfix.vectorize.plan import Plan


@dataclass(frozen=True, slots=True)
class _Grouping:
    """Loops that count as one, cut into groups of lanes."""

    run: tuple[Member, ...]
    inner: tuple[int, ...]  # the extents of all but the first
    lanes: int
    start: int


def as_planned(plan: Plan) -> Iterator[MappedSchedule]:
    """One mapped schedule; or several, where statements group one loop in different ways."""
    groupings: dict[str, _Grouping] = {}
    for name, members in tree.paths(plan.root):
        decision, extents = plan.decisions[name], plan.program.by_name[name].extents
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
        builder = _Builder(plan, Supply(Names(())), groupings, reading)
        body = builder.under_conditions() if plan.program.symbols else builder.whole(plan.root)
        yield MappedSchedule(plan.program, plan.target, (Launch(body),), plan.filters)


@dataclass(frozen=True, slots=True)
class _Place:
    """What the loops above a node establish."""

    names: frozenset[str]  # the statements that they run
    values: Mapping[Member, Index]
    limits: Guard
    lanes: Mapping[_Grouping, tuple[Var, Guard]]  # with the guard on where groups start


@dataclass(frozen=True, slots=True)
class _Builder:
    plan: Plan
    supply: Supply
    groupings: Mapping[str, _Grouping]  # by statement
    reading: Mapping[Member, _Grouping]  # those that this mapped schedule follows

    def whole(self, root: Node) -> Body:
        return self.visit(root, _Place(frozenset(root.statements), {}, (), {}))

    def under_conditions(self) -> Body:
        plan, branches = self.plan.otherwise(), []
        kept = {name: g for name, g in self.groupings.items() if plan.decisions[name].axis}
        reading = {member: g for member, g in self.reading.items() if g in kept.values()}
        fallback = _Builder(plan, self.supply, kept, reading)
        for root in tree.filters(self.plan.root):
            guard = self.plan.guard(root.statements)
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
        var = loop_for(self.supply, member, names)
        body = self.visit(below, replace(at, values={**at.values, member: var.index}))
        return (Loop(var, "parallel" if member.coincident else "serial", body),)

    def _grouped(self, grouping: _Grouping, below: Node, names: Sequence[str], at: _Place) -> Body:
        rows = grouping.run[0].extent(names)
        shape, head = (rows, *grouping.inner), -grouping.start % grouping.lanes
        group = self.supply.loop(-(-(math.prod(shape) + head) // grouping.lanes))
        lane = self.supply.loop(grouping.lanes)
        position = group.index * grouping.lanes + lane.index - head
        values = {**at.values, **dict(zip(grouping.run, unravel(position, shape), strict=True))}
        limits = (*at.limits, position, math.prod(shape) - 1 - position)
        lanes = {**at.lanes, grouping: (lane, from_start(position, grouping.start, lane.extent))}
        body = self.visit(below, _Place(at.names, values, limits, lanes))
        if all(member.coincident for member in grouping.run):
            return (Loop(group, "parallel", (Loop(lane, "parallel", body),)),)
        return (Loop(group, "serial", (Loop(lane, "lanes", body),)),)

    def _leaf(self, name: str, at: _Place) -> Body:
        statement, grouping = self.plan.program.by_name[name], self.groupings.get(name)
        if not statement.box_size:
            return ()
        task = task_for(statement, self.plan.decisions[name], at.values, at.limits, ())
        if not grouping:
            return guarded(task.inside, [task.item])
        if grouping not in at.lanes:
            return guarded(task.inside, [task.alone])
        lane, started = at.lanes[grouping]
        full = replace(task, started=started).full(lane)
        tail = guarded(task.inside, [task.alone]) if full and task.runs_tail else ()
        return (If((full,), (replace(task.item, lane=lane),), tail),)


def _fits(name: str, grouping: _Grouping) -> bool:
    """The statement lies inside all the loops, and within the extents of the inner ones."""
    pairs = zip(grouping.run[1:], grouping.inner, strict=True)
    return all(name in m.values and m.values[name].lies_in(extent) for m, extent in pairs)
