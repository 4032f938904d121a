"""Lower one perfect loop nest: groups of lanes, loop order, tiles and accumulators."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from akgfix.ir.graph import Names
from akgfix.ir.index import Index, Var, tighten, unravel
from akgfix.mapping.accumulate import accumulates_privately, with_accumulators
from akgfix.mapping.work import LANE, Item, Kind, Loop, Nest, Supply, Work, nested
from akgfix.poly.program import Statement
from akgfix.poly.tree import Member
from akgfix.vectorize.plan import Plan

_TRANSPOSE_TILE = 32


class NestBuilder(Supply):
    def __init__(self, plan: Plan, gpu: bool) -> None:
        super().__init__(Names(plan.program.buffers), gpu)
        self.plan = plan

    def loop_for(self, member: Member, names: Sequence[str]) -> Var:
        return self.loop(max(member.values[name].high + 1 for name in names))

    def build(
        self,
        names: Sequence[str],
        kinds: Mapping[Member, Kind],
        run: Sequence[Member],
        bound: Mapping[Member, Var],
    ) -> list[Loop | Work]:
        """`kinds` has the nest's own loops, `run` the vector axis, and `bound` those outside."""
        statements = [s for name in names if (s := self.plan.program.by_name[name]).box_size]
        if not statements:
            return []
        variables = {member: self.loop_for(member, names) for member in kinds}
        values = {member: var.index for member, var in {**bound, **variables}.items()}
        loops = [(variables[member], kind) for member, kind in kinds.items() if member not in run]
        group, lanes, limits = None, 1, []
        along: Kind = "parallel"
        if run:
            decision = next(d for name in names if (d := self.plan.decisions[name]).axis)
            shape, lanes = [variables[member].extent for member in run], decision.lanes
            head = -decision.start % lanes  # an incomplete group before the first full one
            group = self.loop(-(-(math.prod(shape) + head) // lanes))
            position = group.index * lanes + Var(LANE, lanes).index - head
            values.update(zip(run, unravel(position, shape), strict=True))
            limits = [position, math.prod(shape) - 1 - position]
            along = max((kinds[member] for member in run), key=get_args(Kind).index)
            depth = sum(member not in run for member in list(kinds)[: list(kinds).index(run[0])])
            loops.insert(depth, (group, along))
        items = tuple(self._item(statement, values, limits) for statement in statements)
        nest = Nest(tuple(loops), items, group, lanes)

        scatters = len(items) == 1 and items[0].store.unordered and "serial" in kinds.values()
        if self.gpu and scatters and along == "parallel":
            return self._parallel(replace(nest, items=(replace(items[0], atomic=True),)))
        declared = along == "parallel" or all(i.folds for i in items if i.store.combine)
        if "serial" in kinds.values() or not declared or not accumulates_privately(nest.items):
            return nested(loops, [Work(items, lanes, ordered=along == "serial")])
        if nest.of_kind("reduction"):
            return with_accumulators(self, nest, shared=not bound)
        return self._parallel(nest)

    def _item(
        self, statement: Statement, values: Mapping[Member, Index], limits: list[Index]
    ) -> Item:
        binding, inside = {}, list(limits)
        for member, value in values.items():
            own = member.values[statement.name]
            if own.variable:
                binding[own.variable.name] = value
                if own.high < max(other.high for other in member.values.values()):
                    inside.append(own.high - value)
            else:
                inside += [value - own, own - value]
        inside += [index.substitute(binding) for index in statement.where]
        decision, write = self.plan.decisions[statement.name], statement.write
        reads = zip(statement.accesses[:-1], decision.widths, strict=False)
        widths = {(a.tensor.name, a.point, a.guard): width for a, width in reads}
        cell = frozenset().union(*(index.loops for index in write.point))
        folds = bool(write.accumulator and decision.reassociates and cell.isdisjoint(decision.axis))
        assert statement.store
        return Item(
            statement.name, statement.store, binding, tighten(inside), widths,
            decision.widths[-1], folds, runs_tail=decision.runs_tail,
        )  # fmt: skip

    def _parallel(self, nest: Nest) -> list[Loop | Work]:
        order = [var for var, _ in nest.loops if var != nest.group]
        if group := nest.group:
            across = None if self.gpu else _transposed_loop(nest, order)
            if across:
                order.remove(across)
                nest, rows, row = self.split(nest, across, _TRANSPOSE_TILE)
                groups = max(_TRANSPOSE_TILE // nest.lanes, 1)
                nest, columns, column = self.split(nest, group, groups)
                order += [rows, columns, row, column]
            else:
                order.append(group)
        elif self.gpu:
            last = nest.contiguous_loop()  # for neighbouring threads
            order.sort(key=lambda var: var == last)
        return nested([(var, "parallel") for var in order], [Work(nest.items, nest.lanes)])


def _transposed_loop(nest: Nest, others: Sequence[Var]) -> Var | None:
    """A loop that walks along a tensor which the lanes cross. Tiling both keeps lines in cache."""
    crossed = (address for _, address in nest.addresses() if abs(address.step(LANE) or 0) > 4)
    return next((var for address in crossed for var in others if address.step(var.name) == 1), None)
