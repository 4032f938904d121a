"""Reductions: private accumulators, and stages where there are too few results to share out.

    for i: for k: y[i] += x[i, k]

becomes, with k cut into parts,

    parallel i, part:  sum = 0;  for k in part: sum += x[i, k];  partial[i, part] = sum
    parallel i:        sum = 0;  for part: sum += partial[i, part];  y[i] += sum
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from akgfix.ir.dtypes import FLOAT64, DType
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Guard, Index, Var, point_of, ravel, unravel
from akgfix.ir.sizes import is_symbolic, nominal
from akgfix.mapping.nest import Nest, Strategy, Supply
from akgfix.mapping.schedule import EACH, Allocate, Body, Item, LoopKind, transfer, updating
from akgfix.mapping.tasks import LANE, Task, nested, steps
from akgfix.poly.program import Access, Program, Statement

_WARP = 32
_MOST_MERGED = 256  # partial results that one GPU thread combines
_Shared = tuple[Nest, list[Var], list[Var]]  # with the loops over parts, and those within one


def accumulates_privately(items: Sequence[Item], program: Program) -> bool:
    """Nothing in the nest looks at a partial result, so accumulators can stand in for them."""
    for item in items:
        if item.statement.combine:
            name = item.write.tensor.name
            uses = [read for other in items for read in other.sources]
            uses += [other.write for other in items if other is not item]
            seen = any(use.tensor.name == name for use in uses)
            if seen or item.statement.where or name in program.order_dependent:
                return False
    return True


def rounds(statement: Statement) -> bool:
    """It is a sum or a product of floats."""
    return statement.combine in ("add", "mul") and statement.write.tensor.dtype.is_float


def _wide(statement: Statement) -> DType:
    # In float64 the order of a sum no longer shows, however long it is.
    return FLOAT64 if rounds(statement) else statement.write.tensor.dtype


def with_accumulators(
    supply: Supply, strategy: Strategy, nest: Nest, outermost: bool
) -> list[Body]:
    """Parallel loops outside, and reduction loops inside, around accumulators.

    Only an `outermost` nest has stages, since its loops are what threads share out.
    """
    outer, inner = nest.with_role("parallel"), nest.with_role("reduction")
    across = nest.group in outer  # each lane has a result to itself
    slots: list[Var] = []
    if nest.group and across:
        outer.remove(nest.group)
        groups = max(strategy.column_tile // nest.lanes, 1)
        nest, tiles, within = supply.split(nest, nest.group, groups)
        outer, slots = [*outer, tiles], [within]
    elif nest.group:
        inner = [*(var for var in inner if var != nest.group), nest.group]
    reduced = {var.name for var in inner} | (set() if across else {LANE})

    # Conditions on the results alone, taken before the reduction's loops are shared out.
    has_result = [tuple(c for c in t.inside if c.loops.isdisjoint(reduced)) for t in nest.tasks]
    wanted = -(-strategy.threads // max(nominal(math.prod(var.extent for var in outer)), 1))
    # Where the results lie side by side in memory, neighbouring threads take neighbouring results.
    column = nest.contiguous_loop() if strategy.coalesces and not nest.group else None
    by_column = across or column in outer
    outer.sort(key=lambda var: var == column)
    inner.sort(key=lambda var: var == column)
    parts: list[Var] = []
    if outermost and strategy.coalesces:
        wanted = max(wanted, 1 if by_column else _WARP)
        nest, parts, inner = _interleave(supply, nest, inner, wanted, strategy.share)
    elif outermost:
        nest, parts, inner = _share_out(supply, nest, inner, wanted, strategy.share)

    # The loops that threads share in each stage. Each later stage combines the first part left.
    stages = [
        _Stage([*parts[n:], *outer] if by_column else [*outer, *parts[n:]])
        for n in range(len(parts) + 1)
    ]
    staging = _Staging(supply, nest.lanes, across, strategy.coalesces, slots, stages)
    varying = reduced | {var.name for var in (*inner, *parts)}
    for task, guard in zip(nest.tasks, has_result, strict=True):
        if task.item.statement.combine and _reduces(task.item, varying):
            staging.add(task, guard)
        else:
            stages[0].body.append(task)

    def each_slot(tasks: list[Task], lanes: int) -> Body:
        return nested(_as("parallel", slots), steps(tasks, lanes))

    found: list[Body] = []
    result_lanes = nest.lanes if across else 1
    for stage, loops in zip(stages, [inner, *([part] for part in parts)], strict=True):
        lanes = nest.lanes if stage is stages[0] else result_lanes
        reduction = nested(_as("serial", loops), each_slot(stage.body, lanes))
        body = (*each_slot(stage.begin, lanes), *reduction, *each_slot(stage.end, result_lanes))
        if body:
            scope = Allocate(tuple(stage.accumulators), "private", body)
            found.append(nested(_as("parallel", stage.threads), [scope]))
    return found


@dataclass
class _Stage:
    """The tasks before, in and after the loops that one thread reduces over."""

    threads: list[Var]
    accumulators: list[Tensor] = field(default_factory=list)
    begin: list[Task] = field(default_factory=list)
    body: list[Task] = field(default_factory=list)
    end: list[Task] = field(default_factory=list)


@dataclass(frozen=True)
class _Staging:
    supply: Supply
    lanes: int
    across: bool
    wide_partials: bool  # partial results move as vectors
    slots: list[Var]
    stages: list[_Stage]

    def add(self, task: Task, has_result: Guard) -> None:
        """Put one reduction into the stages."""
        item, first, lane = task.item, self.stages[0], Var(LANE, self.lanes)
        dtype = _wide(item.statement)
        shape = [*(var.extent for var in self.slots), self.lanes]
        slot = ravel(point_of([*self.slots, lane]), shape)
        widths = {item.write.tensor: item.widths[-1]}

        def width(access: Access) -> int:
            return widths.get(access.tensor, 1)

        def moved(sources: Iterable[Access], to: Access, accumulates: bool = False) -> Task:
            made = transfer(item.statement, item.binding, sources, to, accumulates)
            return Task(replace(made, widths=tuple(map(width, made.accesses))))

        def accumulator(size: int, at: Index, stage: _Stage) -> Access:
            cell = Access(self.supply.stand_in("sum", size, dtype), "read", (at,))
            widths[cell.tensor] = self.lanes if at.terms else 1
            stage.accumulators.append(cell.tensor)
            stage.begin.append(moved((), cell))
            return cell

        def into(cell: Access) -> Item:
            accesses = updating(replace(cell, condition=item.write.condition), accumulates=True)
            return replace(
                item,
                accesses=(*item.sources, *accesses),
                widths=(*item.widths[:-2], width(cell), width(cell)),
                folds=False,
                any_order=True,
            )

        total = accumulator(math.prod(shape), slot, first)
        update, result = replace(task, item=into(total)), [total]
        if not self.across:
            result = [replace(total, point=(Var(EACH, self.lanes).index,))]
            if self.lanes > 1 and task.full(lane):
                # The tail gets another accumulator, so that the vector one can stay in a register.
                result.append(accumulator(1, ZERO, first))
                update = replace(update, tail=into(result[-1]))
            slot, shape = ZERO, [1]
        first.body.append(update)

        for before, stage in pairwise(self.stages):
            size = math.prod(shape)
            extents = [*(var.extent for var in before.threads), size]
            point = (*point_of(before.threads), slot)
            if not is_symbolic(extents):  # one subscript is easier for isl, where it is affine
                point, extents = (ravel(point, extents),), [math.prod(extents)]
            partial = self.supply.partial(tuple(extents), dtype)
            cell = Access(partial, "read", point)
            widths[partial] = self.lanes if self.wide_partials and self.across else 1
            before.end.append(moved(result, cell))
            result = [accumulator(size, slot, stage)]
            stage.body.append(moved([cell], result[0], accumulates=True))
        final = moved(result, replace(item.write, condition=None), accumulates=True)
        self.stages[-1].end.append(replace(final, inside=has_result))


def _as(kind: LoopKind, loops: Sequence[Var]) -> list[tuple[Var, LoopKind]]:
    return [(var, kind) for var in loops]


def _reduces(item: Item, loops: set[str]) -> bool:
    return all(item.placed(index).loops.isdisjoint(loops) for index in item.write.point)


def _share_out(supply: Supply, nest: Nest, inner: list[Var], wanted: int, share: int) -> _Shared:
    """Cut the reduction's iterations into about `wanted` runs."""
    shape = [var.extent for var in inner]
    parts = 1 if is_symbolic(shape) else min(wanted, math.prod(shape) // share)
    if parts < 2:
        return nest, [], inner
    nest, part, within = supply.split(nest, inner[0], -(-shape[0] // parts))
    return nest, [part], [within, *inner[1:]]


def _interleave(supply: Supply, nest: Nest, inner: list[Var], wanted: int, share: int) -> _Shared:
    """Deal the reduction's iterations in turn to about `wanted` threads, so that they coalesce."""
    # Loops count as one only where that is affine.
    first = max((n for n, var in enumerate(inner) if is_symbolic([var.extent])), default=0)
    shape = [var.extent for var in inner[first:]]
    length = math.prod(shape)
    bits = min((wanted - 1).bit_length(), (nominal(length) // share).bit_length() - 1)
    if bits < 1:
        return nest, [], inner
    stages = -(-bits // (_MOST_MERGED.bit_length() - 1))
    parts = [supply.loop(1 << (bits + n) // stages) for n in range(stages)]
    loops = [supply.loop(-(-length // (1 << bits))), *parts]
    position = ravel(point_of(loops), [var.extent for var in loops])
    values = dict(zip((var.name for var in inner[first:]), unravel(position, shape), strict=True))
    return nest.substituted(values, length - 1 - position), parts, [*inner[:first], loops[0]]
