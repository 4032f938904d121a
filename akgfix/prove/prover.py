"""Decide whether a plan computes what the program does, at the true shapes.

It trusts the accesses and the program's order, and nothing else: not the dependences, not the
tree's coincidence flags, and none of the chooser's patterns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from akgfix.ir.findings import Witness
from akgfix.poly.relations import conjunction
from akgfix.poly.tree import Band, Branch, Leaf, Member, Node, filters
from akgfix.prove.conflicts import Conflict, conflicts, lexicographically_less
from akgfix.prove.groups import in_full_group, own_position, position, statement_faults
from akgfix.prove.witness import Instance, Proof, disjunction, find
from akgfix.support.deadlines import DeadlineError
from akgfix.vectorize.plan import Decision, Plan

_Route = tuple[Member | tuple[Branch, int], ...]  # from the root down to a statement


def prove(plan: Plan) -> Proof:
    program = plan.program
    routes = dict(_routes(plan.root, ()))
    filter_of = {s: n for n, node in enumerate(filters(plan.root)) for s in node.statements}
    assert sorted(plan.root.statements) == sorted(program.by_name), (
        "a statement runs never or twice"
    )

    def obligations() -> Iterator[tuple[str, Callable[[], Iterator[Witness | None]]]]:
        for conflict in conflicts(program):
            yield conflict.y.statement.name, partial(_conflict_faults, conflict, routes, plan)
        for statement in program.statements:
            decision = plan.decisions[statement.name]
            yield statement.name, partial(statement_faults, statement, decision, plan.target)

    witnesses: dict[int, Witness] = {}
    reason = ""
    for name, faults in obligations():
        if filter_of[name] not in witnesses:
            try:
                if witness := next(filter(None, faults()), None):
                    witnesses[filter_of[name]] = witness
            except DeadlineError as error:
                reason = reason or f"{error} on {name}"
    if witnesses:
        return Proof("refuted", tuple(witnesses[n] for n in sorted(witnesses)))
    return Proof("unknown", reason=reason) if reason else Proof("proved")


def _routes(node: Node, above: _Route) -> Iterator[tuple[str, _Route]]:
    if isinstance(node, Leaf):
        yield node.statement, above
    elif isinstance(node, Band):
        yield from _routes(node.child, above + node.members)
    else:
        for number, child in enumerate(node.children):
            yield from _routes(child, (*above, (node, number)))


def _meeting(a: _Route, b: _Route) -> tuple[list[Member], bool]:
    """The loops around both, and whether a runs first within one iteration of them."""
    shared = []
    for one, other in zip(a, b, strict=False):
        if isinstance(one, Member):
            shared.append(one)
        elif one != other:
            assert not isinstance(other, Member)
            return shared, one[0].ordered and one[1] < other[1]
    return shared, False


def _conflict_faults(
    conflict: Conflict, routes: Mapping[str, _Route], plan: Plan
) -> Iterator[Witness | None]:
    x, y = conflict.x, conflict.y
    if not find(x.variables + y.variables, conflict.conditions, nothing="0"):
        return
    shared, in_order = _meeting(routes[x.statement.name], routes[y.statement.name])
    times = [(x.say(m.values[x.statement.name]), y.say(m.values[y.statement.name])) for m in shared]
    swapped = lexicographically_less([(b, a) for a, b in times], or_equal=not in_order)
    yield conflict.witness("order", [swapped], "the schedule does not keep that order")

    equal = [f"{a} = {b}" for a, b in times]
    carried = [
        conjunction([*equal[:depth], f"{times[depth][0]} != {times[depth][1]}"])
        for depth, member in enumerate(shared)
        if member.coincident
    ]
    problem = "they lie in different iterations of a loop that is marked coincident"
    yield conflict.witness("parallel", [disjunction(carried)], problem)

    for own, other in ((y, x), (x, y)):
        decision = plan.decisions[own.statement.name]
        if decision.axis:
            yield from _lane_faults(conflict, own, other, decision, shared, equal)


def _lane_faults(
    conflict: Conflict,
    own: Instance,
    other: Instance,
    decision: Decision,
    shared: list[Member],
    equal: list[str],
) -> Iterator[Witness | None]:
    """`own` runs in lanes. No other lane of its group may take part in the conflict."""
    statement, axis = own.statement, decision.axis
    loops = [str(member.values[statement.name]) for member in shared]
    if axis[0] not in loops:
        return  # the other statement is outside the vector loop
    depth = loops.index(axis[0])
    run, same_loop = shared[depth : depth + len(axis)], equal[:depth]
    if len(run) < len(axis):
        problem = f"only one of them is inside all the loops of {decision.axis_name}"
        yield conflict.witness("lanes", same_loop, problem)
        return

    write = statement.write
    subscripts = frozenset().union(*(index.loops for index in write.point))
    reduces = write.accumulator and not write.data and subscripts.isdisjoint(axis)
    if reduces and decision.reassociates:
        if conflict.is_accumulation:
            return
        if (conflict.first if own is conflict.x else conflict.second).accumulator:
            problem = "the lanes keep their partial results apart until the loop ends"
            yield conflict.witness("lanes", same_loop, problem)

    theirs = [other.say(member.values[other.statement.name]) for member in run]
    mine, there = own_position(own, decision), position(theirs, statement, decision)
    lanes = decision.lanes
    together = [
        *same_loop,
        *(f"0 <= {c} < {statement.extents[name]}" for c, name in zip(theirs, axis, strict=True)),
        in_full_group(own, decision),
        f"floor({mine}/{lanes}) = floor({there}/{lanes})",
        f"{mine} != {there}",
    ]
    problem = f"they are lanes of one group of {lanes} along {decision.axis_name}"
    if reduces and conflict.is_accumulation:
        problem += ", and the plan declares no reduction"
    yield conflict.witness("lanes", together, problem)
