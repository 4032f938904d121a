"""Lower one perfect loop nest: groups of lanes, loop order, tiles and accumulators."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from akgfix.ir.index import Guard, Var, unravel
from akgfix.ir.sizes import nominal
from akgfix.mapping.accumulate import accumulates_privately, with_accumulators
from akgfix.mapping.nest import Nest, Role, Strategy, Supply, kind_of
from akgfix.mapping.schedule import Body
from akgfix.mapping.tasks import LANE, from_start, nested, steps, task_for
from akgfix.poly.tree import Member
from akgfix.vectorize.plan import Plan


def loop_for(supply: Supply, member: Member, names: Sequence[str]) -> Var:
    return supply.loop(member.extent(names))


def nest_of(
    supply: Supply,
    plan: Plan,
    names: Sequence[str],
    roles: Mapping[Member, Role],
    run: Sequence[Member],
    bound: Mapping[Member, Var],
) -> Nest:
    """`roles` has the nest's loops, `run` those of the vector axis, and `bound` those outside."""
    variables = {member: loop_for(supply, member, names) for member in roles}
    values = {member: var.index for member, var in {**bound, **variables}.items()}
    loops = [(variables[member], role) for member, role in roles.items() if member not in run]
    group, lanes = None, 1
    limits: Guard = ()
    started: Guard = ()
    if run:
        decision = next(d for name in names if (d := plan.decisions[name]).axis)
        shape, lanes = [variables[member].extent for member in run], decision.lanes
        head = -decision.start % lanes  # an incomplete group before the first full one
        group = supply.loop(-(-(math.prod(shape) + head) // lanes))
        position = group.index * lanes + Var(LANE, lanes).index - head
        values.update(zip(run, unravel(position, shape), strict=True))
        limits = (position, math.prod(shape) - 1 - position)
        started = from_start(position, decision.start, lanes)
        role = max((roles[member] for member in run), key=get_args(Role).index)
        depth = sum(member not in run for member in list(roles)[: list(roles).index(run[0])])
        loops.insert(depth, (group, role))
    statements = (s for name in names if (s := plan.program.by_name[name]).box_size)
    tasks = (task_for(s, plan.decisions[s.name], values, limits, started) for s in statements)
    # Lanes run innermost, wherever their axis is, so folding them reorders the terms.
    freed = (replace(t, item=replace(t.item, any_order=t.item.folds)) for t in tasks)
    return Nest(tuple(loops), tuple(freed), group, lanes)


def lowered(
    supply: Supply, strategy: Strategy, plan: Plan, nest: Nest, outermost: bool
) -> list[Body]:
    """The nest's stages, each of which may start once those before it are done."""
    along = dict(nest.loops)[nest.group] if nest.group else "parallel"
    items, in_order = [task.item for task in nest.tasks], bool(nest.with_role("serial"))
    store = items[0].statement.store
    scatters = len(items) == 1 and store and store.unordered and in_order
    if strategy.atomic_scatters and scatters and along == "parallel":
        widths = (*items[0].widths[:-2], 1, 1)
        atomic = replace(items[0], widths=widths, update="atomic", any_order=True)
        nest = replace(nest, tasks=(replace(nest.tasks[0], item=atomic),))
        return [_all_parallel(supply, strategy, nest)]
    declared = along == "parallel" or all(i.folds for i in items if i.statement.combine)
    if in_order or not declared or not accumulates_privately(items, plan.program):
        loops = [(var, kind_of(role)) for var, role in nest.loops]
        return [nested(loops, steps(nest.tasks, nest.lanes, carries=along == "serial"))]
    if nest.with_role("reduction"):
        return with_accumulators(supply, strategy, nest, outermost)
    return [_all_parallel(supply, strategy, nest)]


def _all_parallel(supply: Supply, strategy: Strategy, nest: Nest) -> Body:
    order = [var for var, _ in nest.loops if var != nest.group]
    if group := nest.group:
        tile = strategy.transpose_tile
        if across := tile and _transposed_loop(nest, order):
            order.remove(across)
            nest, rows, row = supply.split(nest, across, tile)
            nest, columns, column = supply.split(nest, group, max(tile // nest.lanes, 1))
            order += [rows, columns, row, column]
        else:
            order.append(group)
    elif strategy.coalesces:
        last = nest.contiguous_loop()
        order.sort(key=lambda var: var == last)
    return nested([(var, "parallel") for var in order], steps(nest.tasks, nest.lanes))


def _transposed_loop(nest: Nest, others: Sequence[Var]) -> Var | None:
    """A loop that walks along a tensor which the lanes cross. Tiling both keeps lines in cache."""
    crossed = (
        address for _, address in nest.addresses() if abs(nominal(address.step(LANE) or 0)) > 4
    )
    return next((var for address in crossed for var in others if address.step(var.name) == 1), None)
