"""Reductions: private accumulators, and two stages where there are too few results to share out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from akgfix.codegen.work import LANE, Item, Kind, Loop, Nest, Supply, Work, nested
from akgfix.ir.dtypes import FLOAT64, DType
from akgfix.ir.expr import Const, Expr, Load, call, cast, data_values
from akgfix.ir.index import ZERO, Guard, Index, Var, constant, point_of, ravel
from akgfix.ir.store import Store
from akgfix.ops.base import identity

_COLUMN_TILE = 1024  # accumulators that stay in L1 while rows stream past
_ENOUGH_RESULTS = 8  # to share among threads; with fewer, the reduction is done in two stages
_LEAST_SHARE = 256  # iterations worth giving to a thread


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
        nest, tiles, within = supply.split(nest, nest.group, max(_COLUMN_TILE // nest.lanes, 1))
        outer, slots = [*outer, tiles], [within]
    elif nest.group:
        inner = [*(var for var in inner if var != nest.group), nest.group]
    reduced = {var.name for var in inner} | (set() if across else {LANE})

    # Conditions on the results alone, taken before the reduction's loops are shared out.
    kept = {i.label: tuple(c for c in i.inside if c.loops.isdisjoint(reduced)) for i in nest.items}
    results = math.prod(var.extent for var in outer)
    part = Var("_", 1)
    if shared and results < _ENOUGH_RESULTS:
        nest, part, inner = _share_out(supply, nest, inner, -(-_ENOUGH_RESULTS // results))

    phases = _Phases(supply, nest.lanes, across, outer, slots, part)
    varying = reduced | {var.name for var in (*inner, part)}
    for item in nest.items:
        if item.store.combine and _reduces(item, varying):
            phases.add(item, kept[item.label])
        else:
            phases.body.append(item)

    def each_slot(items: list[Item], lanes: int = nest.lanes if across else 1) -> list[Loop | Work]:
        return nested(_as("parallel", slots), [Work(tuple(items), lanes)])

    def one_thread_each(loops: list[Var], body: list[Loop | Work]) -> list[Loop | Work]:
        # The loop of one iteration keeps the phases, which share accumulators, in one stage.
        return nested(_as("parallel", loops), [Loop(supply.loop(1), "serial", tuple(body))])

    reduction = nested(_as("reduction", inner), each_slot(phases.body, nest.lanes))
    first = [*each_slot(phases.begin, nest.lanes), *reduction]
    if part.extent == 1:
        return one_thread_each(outer, first + each_slot(phases.finish))
    gather = nested([(part, "reduction")], each_slot(phases.merge))
    second = [*each_slot(phases.restart), *gather, *each_slot(phases.finish)]
    # Whole rows to one thread, where lanes cross them.
    order = [part, *outer] if across else [*outer, part]
    return [
        *one_thread_each(order, first + each_slot(phases.hand_over)),
        *one_thread_each(outer, second),
    ]


@dataclass
class _Phases:
    """The items before, in and after the reduction's loops, and those of a second stage."""

    supply: Supply
    lanes: int
    across: bool
    outer: list[Var]
    slots: list[Var]
    part: Var
    begin: list[Item] = field(default_factory=list)
    body: list[Item] = field(default_factory=list)
    hand_over: list[Item] = field(default_factory=list)
    restart: list[Item] = field(default_factory=list)
    merge: list[Item] = field(default_factory=list)
    finish: list[Item] = field(default_factory=list)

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

        total = accumulator(math.prod(shape), slot, self.begin)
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
                terms.append(accumulator(1, ZERO, self.begin))
                update = replace(
                    update,
                    tail=replace(
                        put(terms[-1], update.store.value, combine).store, when=store.when
                    ),
                )
            result, slot, shape = _fold(combine, terms), ZERO, [1]
        self.body.append(update)

        if self.part.extent > 1:
            loops, size = [self.part, *self.outer], math.prod(shape)
            extents = [*(var.extent for var in loops), size]
            partial = self.supply.tensor(math.prod(extents), dtype, private=False)
            cell = Load(partial, (ravel([*point_of(loops), slot], extents),))
            self.hand_over.append(put(cell, result))
            result = accumulator(size, slot, self.restart)
            self.merge.append(put(result, cell, combine))
        value = call(combine, cast(Load(store.tensor, store.point), dtype), result)
        final = replace(store, value=cast(value, store.tensor.dtype), combine=None, when=None)
        self.finish.append(
            replace(item, store=final, inside=has_result, widths=widths, folds=False)
        )


def _as(kind: Kind, loops: Sequence[Var]) -> list[tuple[Var, Kind]]:
    return [(var, kind) for var in loops]


def _reduces(item: Item, loops: set[str]) -> bool:
    return all(i.substitute(item.binding).loops.isdisjoint(loops) for i in item.store.point)


def _share_out(
    supply: Supply, nest: Nest, inner: list[Var], wanted: int
) -> tuple[Nest, Var, list[Var]]:
    """Deal the reduction's iterations to about `wanted` parts: (nest, the part, its loops)."""
    shape = [var.extent for var in inner]
    parts = min(wanted, math.prod(shape) // _LEAST_SHARE)
    if parts < 2:
        return nest, Var("_", 1), inner
    nest, part, within = supply.split(nest, inner[0], -(-shape[0] // parts))
    return nest, part, [within, *inner[1:]]
