"""Reductions: private accumulators, and stages where there are too few results to share out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from akgfix.ir.dtypes import FLOAT64, DType
from akgfix.ir.expr import Const, Expr, Load, call, cast, data_values
from akgfix.ir.index import ZERO, Guard, Index, Var, constant, point_of, ravel, unravel
from akgfix.ir.store import Store
from akgfix.mapping.work import LANE, Item, Kind, Loop, Nest, Supply, Work, nested
from akgfix.ops.base import identity

_COLUMN_TILE = 1024  # accumulators that stay in L1 while rows stream past
# On a CPU and on a GPU: the threads worth having, and the iterations worth giving to one.
_CPU_THREADS, _CPU_SHARE = 8, 256
_GPU_THREADS, _GPU_SHARE = 1 << 16, 8
_WARP = 32
_MOST_MERGED = 256  # partial results that one GPU thread combines
_Shared = tuple[Nest, list[Var], list[Var]]  # with the loops over parts, and those within one


def accumulates_privately(items: Sequence[Item]) -> bool:
    """Nothing in the nest looks at a partial result, so accumulators can stand in for them."""
    for item in items:
        store = item.store
        if store.combine:
            uses = [load.tensor for other in items for load in other.store.loads()]
            uses += [other.store.tensor for other in items if other is not item]
            if (
                store.where
                or data_values(store.point)
                or any(t.name == store.tensor.name for t in uses)
            ):
                return False
    return True


def _wide(store: Store) -> DType:
    # In float64 the order of a sum no longer shows, however long it is.
    widens = store.combine in ("add", "mul") and store.tensor.dtype.is_float
    return FLOAT64 if widens else store.tensor.dtype


def _fold(combine: str, terms: Sequence[Expr]) -> Expr:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return call(combine, _fold(combine, terms[:half]), _fold(combine, terms[half:]))


def with_accumulators(supply: Supply, nest: Nest, shared: bool) -> list[Loop | Work]:
    """Parallel loops outside, and reduction loops inside, around accumulators.

    `shared` says that the nest is outermost, so that its loops are what threads share out.
    """
    outer, inner = nest.of_kind("parallel"), nest.of_kind("reduction")
    across = nest.group in outer  # each lane has a result of its own
    slots: list[Var] = []
    if nest.group and across:
        outer.remove(nest.group)
        groups = 1 if supply.gpu else max(_COLUMN_TILE // nest.lanes, 1)
        nest, tiles, within = supply.split(nest, nest.group, groups)
        outer, slots = [*outer, tiles], [within]
    elif nest.group:
        inner = [*(var for var in inner if var != nest.group), nest.group]
    reduced = {var.name for var in inner} | (set() if across else {LANE})

    # Conditions on the results alone, taken before the reduction's loops are shared out.
    kept = {i.label: tuple(c for c in i.inside if c.loops.isdisjoint(reduced)) for i in nest.items}
    results = math.prod(var.extent for var in outer)
    # Where the results lie side by side in memory, neighbouring threads take neighbouring results.
    column = nest.contiguous_loop() if supply.gpu and not nest.group else None
    by_column = across or column in outer
    outer.sort(key=lambda var: var == column)
    inner.sort(key=lambda var: var == column)
    parts: list[Var] = []
    if shared and supply.gpu:
        wanted = max(-(-_GPU_THREADS // results), 1 if by_column else _WARP)
        nest, parts, inner = _interleave(supply, nest, inner, wanted)
    elif shared:
        nest, parts, inner = _share_out(supply, nest, inner, -(-_CPU_THREADS // results))

    # The loops that threads share in each stage. Each later stage combines the first part left.
    left = [parts[n:] for n in range(len(parts) + 1)]
    stages = [_Stage([*own, *outer] if by_column else [*outer, *own]) for own in left]
    phases = _Phases(supply, nest.lanes, across, slots, stages)
    varying = reduced | {var.name for var in (*inner, *parts)}
    for item in nest.items:
        if item.store.combine and _reduces(item, varying):
            phases.add(item, kept[item.label])
        else:
            stages[0].body.append(item)

    def each_slot(items: list[Item], lanes: int) -> list[Loop | Work]:
        return nested(_as("parallel", slots), [Work(tuple(items), lanes)])

    found: list[Loop | Work] = []
    result_lanes = nest.lanes if across else 1
    for stage, loops in zip(stages, [inner, *([part] for part in parts)], strict=True):
        lanes = result_lanes if found else nest.lanes
        reduction = nested(_as("reduction", loops), each_slot(stage.body, lanes))
        body = (*each_slot(stage.begin, lanes), *reduction, *each_slot(stage.end, result_lanes))
        # The loop of one iteration keeps the phases, which share accumulators, in one stage.
        found += nested(_as("parallel", stage.threads), [Loop(supply.loop(1), "serial", body)])
    return found


@dataclass
class _Stage:
    """The items before, in and after the loops that one thread reduces over."""

    threads: list[Var]
    begin: list[Item] = field(default_factory=list)
    body: list[Item] = field(default_factory=list)
    end: list[Item] = field(default_factory=list)


@dataclass(frozen=True)
class _Phases:
    supply: Supply
    lanes: int
    across: bool
    slots: list[Var]
    stages: list[_Stage]

    def add(self, item: Item, has_result: Guard) -> None:
        store, combine, dtype = item.store, item.store.combine or "", _wide(item.store)
        neutral = Const(identity(combine, dtype), dtype)
        shape = [*(var.extent for var in self.slots), self.lanes]
        slot = ravel(point_of([*self.slots, Var(LANE, self.lanes)]), shape)
        widths = dict(item.widths)

        def accumulator(size: int, at: Index, phase: list[Item]) -> Load:
            cell = Load(self.supply.tensor(size, dtype, private=True), (at,))
            widths[cell.tensor.name, cell.point, ()] = self.lanes if at.terms else 1
            phase.append(put(cell, neutral))
            return cell

        def put(cell: Load, value: Expr, how: str | None = None) -> Item:
            width = widths.get((cell.tensor.name, cell.point, ()), 1)
            new = Store(cell.tensor, cell.point, value, (), how)
            return Item(item.label, new, item.binding, (), widths, width)

        total = accumulator(math.prod(shape), slot, self.stages[0].begin)
        update = put(total, cast(store.value, dtype), combine)
        update = replace(
            update,
            store=replace(update.store, when=store.when),
            inside=item.inside,
            runs_tail=item.runs_tail,
            widens=combine == "add"
            and store.value.dtype.is_float
            and store.value.dtype != dtype == FLOAT64,
        )
        result: Expr = total
        if not self.across:
            terms = [Load(total.tensor, (constant(n),)) for n in range(self.lanes)]
            if self.lanes > 1 and update.full(self.lanes):
                # The tail has its own accumulator, so that the vector one can stay in a register.
                terms.append(accumulator(1, ZERO, self.stages[0].begin))
                update = replace(
                    update,
                    tail=replace(
                        put(terms[-1], update.store.value, combine).store, when=store.when
                    ),
                )
            result, slot, shape = _fold(combine, terms), ZERO, [1]
        self.stages[0].body.append(update)

        for before, stage in pairwise(self.stages):
            size = math.prod(shape)
            extents = [*(var.extent for var in before.threads), size]
            partial = self.supply.tensor(math.prod(extents), dtype, private=False)
            cell = Load(partial, (ravel([*point_of(before.threads), slot], extents),))
            if self.supply.gpu and self.across:
                widths[partial.name, cell.point, ()] = self.lanes
            before.end.append(put(cell, result))
            result = accumulator(size, slot, stage.begin)
            stage.body.append(put(result, cell, combine))
        value = call(combine, cast(Load(store.tensor, store.point), dtype), result)
        final = replace(store, value=cast(value, store.tensor.dtype), combine=None, when=None)
        self.stages[-1].end.append(
            replace(item, store=final, inside=has_result, widths=widths, folds=False)
        )


def _as(kind: Kind, loops: Sequence[Var]) -> list[tuple[Var, Kind]]:
    return [(var, kind) for var in loops]


def _reduces(item: Item, loops: set[str]) -> bool:
    return all(i.substitute(item.binding).loops.isdisjoint(loops) for i in item.store.point)


def _share_out(supply: Supply, nest: Nest, inner: list[Var], wanted: int) -> _Shared:
    """Cut the reduction's iterations into about `wanted` runs."""
    shape = [var.extent for var in inner]
    parts = min(wanted, math.prod(shape) // _CPU_SHARE)
    if parts < 2:
        return nest, [], inner
    nest, part, within = supply.split(nest, inner[0], -(-shape[0] // parts))
    return nest, [part], [within, *inner[1:]]


def _interleave(supply: Supply, nest: Nest, inner: list[Var], wanted: int) -> _Shared:
    """Deal the reduction's iterations in turn to about `wanted` threads, so that they coalesce."""
    shape = [var.extent for var in inner]
    length = math.prod(shape)
    bits = min((wanted - 1).bit_length(), (length // _GPU_SHARE).bit_length() - 1)
    if bits < 1:
        return nest, [], inner
    stages = -(-bits // (_MOST_MERGED.bit_length() - 1))
    parts = [supply.loop(1 << (bits + n) // stages) for n in range(stages)]
    loops = [supply.loop(-(-length >> bits)), *parts]
    position = ravel(point_of(loops), [var.extent for var in loops])
    values = dict(zip((var.name for var in inner), unravel(position, shape), strict=True))
    return replace(nest, items=nest.substituted(values, length - 1 - position)), parts, loops[:1]
