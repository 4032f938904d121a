"""Build the schedule tree with isl's scheduler, asking it one small question at a time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from akgfix.ir.components import components
from akgfix.ir.index import ZERO
from akgfix.ir.sizes import at_least, is_symbolic, known
from akgfix.poly.carried import Carried, carried_by
from akgfix.poly.dependences import Dependence, dependences_of
from akgfix.poly.peel import peeled
from akgfix.poly.program import Program, Statement
from akgfix.poly.scheduler import from_scheduler
from akgfix.poly.tree import Band, Branch, Leaf, Member, Node, band, branch, paths
from akgfix.support.deadlines import DeadlineError

# The scheduler's time grows much faster than the number of statements that it may fuse.
_MOST_FUSED = 24


@dataclass(frozen=True, eq=False)
class Schedule:
    program: Program
    dependences: tuple[Dependence, ...]
    root: Node
    carried: Carried
    late: frozenset[str] = frozenset()  # statements on which isl ran past its deadline


def schedule_of(program: Program) -> Schedule:
    dependences = dependences_of(program)
    filters = _connected(program.statements, dependences)
    filters.sort(key=lambda component: (component[0][0].segment, -len(component[0])))
    late: set[str] = set()
    root = branch(False, [_schedule_filter(*component, late) for component in filters])
    schedule = schedule_with(program, dependences, peeled(root, program, dependences))
    return replace(schedule, late=frozenset(late))


def schedule_as_written(program: Program) -> Schedule:
    return schedule_with(program, dependences_of(program), as_written(program.statements))


def schedule_with(program: Program, dependences: tuple[Dependence, ...], root: Node) -> Schedule:
    """A Schedule around a given tree, with every member that carries nothing marked so."""
    carried = carried_by(root, dependences, program.by_name)
    renewed: dict[Member, tuple[Dependence, ...]] = {}

    def marked(node: Node) -> Node:
        if isinstance(node, Branch):
            return Branch(node.ordered, tuple(map(marked, node.children)))
        if isinstance(node, Leaf):
            return node
        renewed.update((m, carried[m]) for m in node.members if m in carried)
        members = tuple(m if m in carried else Member(m.values, True) for m in node.members)
        return Band(members, node.permutable, marked(node.child))

    return Schedule(program, dependences, marked(root), renewed)


_Subgraph = tuple[list[Statement], list[Dependence]]


def _connected(
    statements: Sequence[Statement], dependences: Iterable[Dependence]
) -> list[_Subgraph]:
    by_name = {statement.name: statement for statement in statements}
    inside = [d for d in dependences if d.source in by_name and d.sink in by_name]
    edges = [(d.source, d.sink) for d in inside]
    # An accumulation over an empty axis has no dependences, yet belongs with its init.
    edges += [
        (a.name, b.name)
        for a, b in zip(statements, statements[1:], strict=False)  # noqa: RUF007
        if a.time[0] == b.time[0] and not (a.box_size and b.box_size)
    ]
    groups = components(by_name, edges)
    subgraphs: list[_Subgraph] = [([by_name[name] for name in group], []) for group in groups]
    subgraph_of = {
        name: subgraph for group, subgraph in zip(groups, subgraphs, strict=True) for name in group
    }
    for dependence in inside:
        subgraph_of[dependence.source][1].append(dependence)
    return subgraphs


def _operator(statement: Statement) -> int:
    return known(statement.time[0].const)


def _schedule_filter(
    statements: list[Statement], dependences: list[Dependence], late: set[str]
) -> Node:
    """A sequence of stages, each scheduled by itself.

    A stage ends at a stitch, and where fusing would skew or reverse a loop, which AKG forbids.
    """
    by_name = {statement.name: statement for statement in statements}
    incoming: dict[int, list[Dependence]] = {}
    for dependence in dependences:
        incoming.setdefault(_operator(by_name[dependence.sink]), []).append(dependence)
    stage_of: dict[int, int] = {}
    stages: list[_Subgraph] = []
    for operator, lowered in groupby(statements, _operator):
        stage = 0
        for dependence in incoming.get(operator, []):
            source = by_name[dependence.source]
            if _operator(source) != operator:
                cut = source.cut_after or not dependence.aligned or dependence.relation is None
                stage = max(stage, stage_of[_operator(source)] + cut)
        while stage < len(stages) and len(stages[stage][0]) >= _MOST_FUSED:
            stage += 1
        if stage == len(stages):
            stages.append(([], []))
        stage_of[operator] = stage
        stages[stage][0].extend(lowered)
        stages[stage][1].extend(incoming.get(operator, []))
    trees = ([_fused(*component, late) for component in _connected(*stage)] for stage in stages)
    return branch(True, (branch(len(stages) == 1, children) for children in trees))


def _fused(statements: list[Statement], dependences: list[Dependence], late: set[str]) -> Node:
    """isl's tree, unless it is out of reach, or skews or reverses a loop. It adds to `late`."""
    tree = None
    if len(statements) <= 2 * _MOST_FUSED:
        try:
            tree = from_scheduler(statements, dependences)
        except DeadlineError:
            late.update(statement.name for statement in statements)
    if tree and is_rectangular(tree, {s.name: s for s in statements}):
        return tree
    operators = [list(lowered) for _, lowered in groupby(statements, _operator)]
    if len(operators) == 1:
        return as_written(statements)
    subgraphs = (subgraph for lowered in operators for subgraph in _connected(lowered, dependences))
    return branch(True, (_fused(*subgraph, late) for subgraph in subgraphs))


def is_rectangular(root: Node, statements: Mapping[str, Statement]) -> bool:
    """Each loop of each statement is one member, and the other members are constant for it."""
    for name, members in paths(root):
        moving = [m.values[name].variable for m in members if m.values[name].terms]
        if len(moving) != len(statements[name].loops) or set(moving) != set(statements[name].loops):
            return False
        if is_symbolic(statements[name].extents.values()) and not all(map(_has_longest, members)):
            return False
    return True


def _has_longest(member: Member) -> bool:
    """Whatever the sizes, the same statement has the most iterations in it."""
    ends = {value.high for value in member.values.values()}
    return any(all(at_least(end, other) for other in ends) for end in ends)


def as_written(statements: Sequence[Statement], depth: int = 0) -> Node:
    """The loops in the order of the program's text."""
    if all(depth >= len(statement.time) for statement in statements):
        return branch(True, (Leaf(statement.name) for statement in statements))
    times = {s.name: s.time[depth] if depth < len(s.time) else ZERO for s in statements}
    if any(time.terms for time in times.values()):
        return band([Member(times, False)], False, as_written(statements, depth + 1))
    runs = groupby(statements, lambda statement: times[statement.name])
    return branch(True, (as_written(list(run), depth + 1) for _, run in runs))
