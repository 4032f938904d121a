"""The rewrite that makes vectors. Each statement gets the lanes and widths of its own decision."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from akgfix.ir.conditions import guard_of, needed
from akgfix.ir.index import ZERO, Div, Guard, Index, Var, constant, point_of, ravel, tighten
from akgfix.mapping.edits import transformed
from akgfix.mapping.nest import Level, Nest
from akgfix.mapping.schedule import Body, If, Item, Loop, Node, either, guarded, items
from akgfix.plan.stages import Plan
from akgfix.poly.program import Access
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.decision import Decision


def vectorize(nest: Nest, plan: Plan) -> Nest:
    """Run the iterations of the innermost loop at once.

    for l < 4:                  if inside(0) and inside(3): for lanes l < 4: S(l)
        if inside(l): S(l)  →   else: for l < 4: if inside(l): S(l)

    A statement with fewer lanes has several groups of them side by side, and one with none keeps
    a loop. If the loop carries a dependence, all full groups go before all the rest.
    """
    level, rest = nest.levels[-1], nest.without(nest.levels[-1].var)
    if level.var.static_extent == 1:
        return rest
    runs = _runs(list(_guarded_items(nest.body, ())), level.var, plan)
    if level.role == "serial":
        _refuse_mixed_chains(runs, level.var)
        groups = (node for run in runs for node in guarded(run.full, run.as_group(plan)))
        tails = (node for run in runs for node in either(run.full, (), run.one_by_one))
        return rest.around([*groups, *_in_turn(level.var, tuple(tails))])
    return rest.around(node for run in runs for node in run.nodes(plan))


@dataclass(frozen=True, slots=True)
class _Run:
    """Neighbouring items that have the same conditions."""

    lane: Var
    inside: Guard  # holds for the lanes that run them
    started: Guard  # holds where they may form a group
    runs_tail: bool
    items: tuple[Item, ...]

    @property
    def full(self) -> Guard:
        """Where all lanes run them, as a group."""
        return on_all_lanes(self.inside + self.started, self.lane)

    @property
    def one_by_one(self) -> Body:
        return guarded(self.inside, map(_alone, self.items)) if self.runs_tail else ()

    def as_group(self, plan: Plan) -> Body:
        return (Loop(self.lane, "lanes", tuple(_on_lanes(i, self.lane, plan) for i in self.items)),)

    def nodes(self, plan: Plan) -> Body:
        may_be_cut = not all(_is_uniform(i, self.lane) for i in self.inside + self.started)
        rest = _in_turn(self.lane, self.one_by_one) if may_be_cut or self.started else ()
        return either(self.full, self.as_group(plan), rest)


_NEVER = (constant(-1),)


def _runs(found: Sequence[tuple[Guard, Item]], lane: Var, plan: Plan) -> list[_Run]:
    def conditions(pair: tuple[Guard, Item]) -> tuple[Guard, Guard, bool]:
        inside, item = pair
        if item.transfer:
            return inside, (), True
        decision = plan.decisions[item.statement.name]
        if decision.lanes == 1:
            return inside, _NEVER, True
        return inside, _from_start(item, decision), decision.runs_tail

    return [
        _Run(lane, *shared, tuple(item for _, item in pairs))
        for shared, pairs in groupby(found, conditions)
    ]


def _guarded_items(body: Body, guard: Guard) -> Iterator[tuple[Guard, Item]]:
    for node in body:
        if isinstance(node, If):
            assert not node.otherwise
            yield from _guarded_items(node.body, tighten(guard + node.cases[0]))
        else:
            assert isinstance(node, Item)
            yield guard, node


def _from_start(item: Item, decision: Decision) -> Guard:
    """Keeps groups from forming before the decision's start, where there is room for one."""
    if decision.start < decision.lanes:
        return ()
    loops = [Var(name, item.statement.extents[name]) for name in decision.axis]
    position = ravel(point_of(loops), [loop.extent for loop in loops])
    return (item.placed(position) - decision.start,)


def on_all_lanes(guard: Guard, lane: Var) -> Guard:
    def deciding(index: Index) -> Iterable[int]:
        last = lane.static_extent - 1
        if _is_uniform(index, lane):
            return (0,)
        return (0, last) if _is_monotone(index, lane.name) else range(last + 1)

    return tighten(i.substitute({lane.name: constant(n)}) for i in guard for n in deciding(i))


def _is_uniform(condition: Index, lane: Var) -> bool:
    """It holds on all lanes or on none."""
    return lane.name not in (condition // lane.extent).loops


def _is_monotone(index: Index, loop: str) -> bool:
    moving = [atom for atom, _ in index.terms if loop in Index(((atom, 1),)).loops]
    if len(moving) == 1 and isinstance(moving[0], Div):
        return _is_monotone(moving[0].inner, loop)
    return all(isinstance(atom, Var) for atom in moving)


def _in_turn(lane: Var, body: Body) -> Body:
    """An array that the lane subscripts stays in registers only if the loop is unrolled."""
    has_arrays = any(item.accesses != item.statement.accesses for item in items(body))
    return Nest((Level(lane, "serial", lane.static_extent if has_arrays else 1),), body).closed()


def _alone(item: Item) -> Item:
    return replace(item, widths=(1,) * len(item.widths), lane=None, groups=1, folds=False)


def _on_lanes(item: Item, lane: Var, plan: Plan) -> Item:
    """A width is measured only where no decision speaks of it.

    That is so for a promoted buffer, and for a tail with fewer lanes than the statement has.
    """
    extent = lane.static_extent
    if item.transfer:
        measured = (_measured(item, access, lane, extent, plan) for access in item.accesses)
        return replace(item, lane=lane, widths=tuple(measured))
    decision = plan.decisions[item.statement.name]
    lanes = min(decision.lanes, extent)

    def width(own: Access, made: Access, decided: int) -> int:
        if made != own:
            return _measured(item, made, lane, lanes, plan)
        if item.update == "atomic" and own.accumulator:
            return 1
        if lanes < decision.lanes:
            return _measured(item, made, lane, min(decided, lanes), plan)
        return decided

    widths = map(width, item.statement.accesses, item.accesses, decision.widths)
    return replace(item, lane=lane, groups=extent // lanes, widths=tuple(widths))


def _measured(item: Item, access: Access, lane: Var, most: int, plan: Plan) -> int:
    """The widest vector, up to `most`, that the subscripts plainly allow."""
    target, tensor = plan.target, access.tensor
    if tensor.name in plan.program.buffers:
        most = min(most, target.vector_bytes // tensor.dtype.size)
    if access.condition:  # data may decide lane by lane
        return 1
    address, guard = item.placed(access.address), item.placed_guard(access.guard)

    def is_vector(width: int) -> bool:
        within = Var("_within", width)
        pieces = {lane.name: Var("_piece", lane.extent // width).index * width + within.index}
        start = address.substitute(pieces) - within.index
        moving = (start, *(condition.substitute(pieces) // width for condition in guard))
        is_aligned = not target.aligned or start % width == ZERO
        return is_aligned and all(within.name not in index.loops for index in moving)

    while most > 1 and not is_vector(most):
        most //= 2
    return most


def _refuse_mixed_chains(runs: Sequence[_Run], lane: Var) -> None:
    """A producer's tail would run after the full groups that read it."""
    produced: set[tuple[str, Index]] = set()
    for run in runs:
        for item in run.items:
            for read in item.sources:
                address = item.placed(read.address)
                if lane.name in address.loops and (read.tensor.name, address) in produced:
                    raise UnsupportedError(
                        f"no code can be made for {item.statement.name}: it shares a vector loop "
                        "that carries a dependence with a producer of other bounds"
                    )
        produced |= {(i.write.tensor.name, i.placed(i.write.address)) for i in run.items}


def versioned(body: Body, plan: Plan) -> Body:
    """Keep the vectors for the sizes at which their decisions hold.

    for lanes l: S(l)   →   if s0 % 4 == 0: for lanes l: S(l)
                            else: for l: S(l)
    """

    def conditions(body: Body) -> Guard:
        names = (item.statement.name for item in items(body) if item.lane and not item.transfer)
        return guard_of(needed(c for name in names for c in plan.decisions[name].conditions))

    def scalarized(node: Node) -> Body:
        if isinstance(node, Loop) and node.kind == "lanes" and conditions(node.body):
            return _in_turn(node.var, tuple(map(_alone, items(node.body))))
        return (node,)

    guard = conditions(body) if plan.program.symbols else ()
    return either(guard, body, transformed(body, scalarized)) if guard else body
