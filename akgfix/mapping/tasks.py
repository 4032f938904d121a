"""Items with the conditions under which they run, and their place in loops and groups of lanes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from akgfix.ir.index import Div, Guard, Index, Var, constant, tighten
from akgfix.ir.sizes import at_least
from akgfix.mapping.schedule import Body, If, Item, Loop, LoopKind, Node, guarded, instance
from akgfix.poly.program import Statement
from akgfix.poly.tree import Member
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Decision

LANE = "_l"


@dataclass(frozen=True, eq=False)
class Task:
    item: Item  # as a full group of lanes runs it
    inside: Guard = ()  # holds for the iterations and lanes that run it
    tail: Item | None = None  # what a lane outside a full group runs, if not `item`
    runs_tail: bool = True
    started: Guard = ()  # holds from the first group on; what comes before it is tail

    def full(self, lane: Var) -> Guard:
        """Where all lanes run it, as a group."""

        def deciding(index: Index) -> Iterable[int]:
            return (0, lane.extent - 1) if _is_monotone(index, lane.name) else range(lane.extent)

        pairs = ((index, n) for index in self.inside + self.started for n in deciding(index))
        return tighten(index.substitute({lane.name: constant(n)}) for index, n in pairs)

    @property
    def alone(self) -> Item:
        """The item for one lane by itself."""
        item = self.tail or self.item
        return replace(item, widths=(1,) * len(item.widths), lane=None, folds=False)

    def substituted(self, values: Mapping[str, Index], *conditions: Index) -> Task:
        binding = {name: index.substitute(values) for name, index in self.item.binding.items()}
        inside = tighten([*(index.substitute(values) for index in self.inside), *conditions])
        started = tuple(index.substitute(values) for index in self.started)
        item = replace(self.item, binding=binding)
        return replace(self, item=item, inside=inside, started=started)


def task_for(
    statement: Statement,
    decision: Decision,
    values: Mapping[Member, Index],
    limits: Guard,
    started: Guard,
) -> Task:
    """`values` gives each member around the statement in terms of the mapped loops."""
    binding, inside = {}, list(limits)
    for member, value in values.items():
        position = member.values[statement.name]
        if position.variable:
            binding[position.variable.name] = value
            if not all(at_least(position.high, other.high) for other in member.values.values()):
                inside.append(position.high - value)
        else:
            inside += [value - position, position - value]
    inside += [index.substitute(binding) for index in statement.where]
    write = statement.write
    cell = frozenset().union(*(index.loops for index in write.point))
    reduces = write.accumulator and not write.data and cell.isdisjoint(decision.axis)
    folds = reduces and decision.reassociates
    item = Item(statement, binding, statement.accesses, decision.widths, folds=folds)
    return Task(item, tighten(inside), None, decision.runs_tail or not decision.axis, started)


def from_start(position: Index, start: int, lanes: int) -> Guard:
    """Keeps groups from forming before `start`, where there is room for one."""
    return (position - start,) if start >= lanes else ()


def _is_monotone(index: Index, loop: str) -> bool:
    moving = [atom for atom, _ in index.terms if loop in Index(((atom, 1),)).loops]
    if len(moving) == 1 and isinstance(moving[0], Div):
        return _is_monotone(moving[0].inner, loop)
    return all(isinstance(atom, Var) for atom in moving)


def steps(tasks: Sequence[Task], lanes: int, carries: bool = False) -> Body:
    """The body of an innermost loop: one group of lanes, or one instance, of each task.

        if (all lanes are inside) for lanes: items
        else for each lane in turn: if (it is inside) items

    If the vector loop `carries` a dependence, all full groups go before all tails.
    """
    if not tasks:
        return ()
    shared = _common([task.inside for task in tasks], without=LANE)
    tasks = [replace(t, inside=tuple(c for c in t.inside if c not in shared)) for t in tasks]
    runs = [
        list(run)
        for _, run in groupby(tasks, lambda task: (task.inside, task.started, task.runs_tail))
    ]
    if lanes == 1:
        body = [node for run in runs for node in guarded(run[0].inside, (t.alone for t in run))]
    elif carries:
        _refuse_mixed_chains(runs)
        body = _groups_then_tails(runs, Var(LANE, lanes))
    else:
        body = [node for run in runs for node in _group_or_tail(run, Var(LANE, lanes))]
    return guarded(shared, body)


def _group(run: Sequence[Task], lane: Var) -> Body:
    return (Loop(lane, "lanes", tuple(replace(task.item, lane=lane) for task in run)),)


def _tail(run: Sequence[Task]) -> Body:
    return guarded(run[0].inside, (task.alone for task in run if task.runs_tail))


def _group_or_tail(run: Sequence[Task], lane: Var) -> Body:
    first, tail = run[0], _tail(run)
    partial = tail and any(LANE in index.loops for index in first.inside + first.started)
    return either(
        first.full(lane), _group(run, lane), (Loop(lane, "serial", tail),) if partial else ()
    )


def _groups_then_tails(runs: Sequence[Sequence[Task]], lane: Var) -> list[Node]:
    groups: list[Node] = []
    tails: list[Node] = []
    for run in runs:
        full = run[0].full(lane)
        groups += guarded(full, _group(run, lane))
        tails += either(full, (), _tail(run))
    return [*groups, *nested([(lane, "serial")], tails)]


def either(guard: Guard, body: Body, otherwise: Body) -> Body:
    if not guard or not otherwise:
        return guarded(guard, body)
    return (
        otherwise if any(index.is_negative for index in guard) else (If((guard,), body, otherwise),)
    )


def _refuse_mixed_chains(runs: Sequence[Sequence[Task]]) -> None:
    """A producer's tail would run after the full groups that read it."""
    produced: set[tuple[str, Index]] = set()
    for run in runs:
        for item in (task.item for task in run):
            for read in item.sources:
                address = item.placed(read.address)
                if LANE in address.loops and (read.tensor.name, address) in produced:
                    raise UnsupportedError(
                        f"no code can be made for {item.statement.name}: it shares a vector loop "
                        "that carries a dependence with a producer of other bounds"
                    )
        produced |= {(t.item.write.tensor.name, t.item.placed(t.item.write.address)) for t in run}


def nested(loops: Sequence[tuple[Var, LoopKind]], body: Iterable[Node]) -> Body:
    """Loops around `body`. A condition on all of it moves out of the loops that it ignores."""
    body = tuple(body)
    for var, kind in reversed(loops):
        if body and var.extent != 1:
            shared, body = _factored(body)
            moving = tuple(index for index in shared if var.name in index.loops)
            fixed = tuple(index for index in shared if index not in moving)
            body = guarded(fixed, [Loop(var, kind, guarded(moving, body))])
    return body


def outer_parallel(body: Body) -> tuple[list[Var], Body]:
    """The outermost parallel loops, and their body under the conditions that lay between them."""
    loops: list[Var] = []
    conditions: list[Index] = []
    while len(body) == 1:
        node = body[0]
        if isinstance(node, Loop) and node.kind == "parallel":
            loops.append(node.var)
        elif isinstance(node, If) and len(node.cases) == 1 and not node.otherwise:
            conditions += node.cases[0]
        else:
            break
        body = node.body
    return loops, guarded(tuple(conditions), body)


def all_in_parallel(loops: Sequence[Var], statements: Iterable[Statement]) -> Body:
    """Statements that are written over `loops`, with no order among the iterations."""
    mapped = [Var(f"_{loop.name}", loop.extent) for loop in loops]
    binding = {loop.name: var.index for loop, var in zip(loops, mapped, strict=True)}
    return nested([(var, "parallel") for var in mapped], (instance(s, binding) for s in statements))


def _factored(body: Body) -> tuple[Guard, Body]:
    """The conditions that all nodes share, and the nodes without them."""
    tests = [n for n in body if isinstance(n, If) and len(n.cases) == 1 and not n.otherwise]
    if len(tests) < len(body):
        return (), body
    shared = _common([test.cases[0] for test in tests])
    rest = (
        guarded(tuple(c for c in test.cases[0] if c not in shared), test.body) for test in tests
    )
    return shared, tuple(node for part in rest for node in part)


def _common(guards: Sequence[Guard], without: str = "") -> Guard:
    return tuple(c for c in guards[0] if without not in c.loops and all(c in g for g in guards))
