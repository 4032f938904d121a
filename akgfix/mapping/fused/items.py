"""Items for the statements of a sweep at one point, and for the stand-ins that they use."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.dtypes import FLOAT32, FLOAT64, DType
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Guard, Index, Var, unravel
from akgfix.ir.targets import Target
from akgfix.mapping.accumulate import rounds
from akgfix.mapping.fused.regular import is_reduction
from akgfix.mapping.fused.sweeps import (
    At,
    Binding,
    Dim,
    Sweep,
    binding_at,
    binding_in_row,
    point_at,
)
from akgfix.mapping.nest import Supply
from akgfix.mapping.schedule import EACH, Body, Item, Loop, transfer
from akgfix.mapping.tasks import LANE
from akgfix.ops.reduction import sum_error
from akgfix.poly.program import Access, Program, Statement

# The cell of a stand-in that takes the place of a tensor, or of one access of one statement.
Homes = Mapping[Tensor | tuple[Statement, Access], Access]
Maker = Callable[[Index], Iterable[Item]]  # from a lane


def cell(tensor: Tensor, at: Index) -> Access:
    return Access(tensor, "read", (at,))


def each(count: int) -> Index:
    """In the subscript of a transfer's source, it stands for all of so many values."""
    return Var(EACH, count).index


def instance_at(statement: Statement, binding: Binding, homes: Homes) -> Item:
    def housed(access: Access) -> Access:
        home = homes.get((statement, access)) or homes.get(access.tensor)
        return replace(access, tensor=home.tensor, point=home.point) if home else access

    accesses = tuple(map(housed, statement.accesses))
    is_sum = is_reduction(statement)
    return Item(statement, binding.own, accesses, (), any_order=is_sum, then=(binding.merged,))


def sweep_at(sweep: Sweep, at: At, homes: Homes) -> list[Item]:
    return [instance_at(s, binding_at(s, at), homes) for s in sweep.statements]


def sweep_along(
    sweep: Sweep, at: At, run: Sequence[Dim], position: Index, homes: Homes
) -> list[Item]:
    """The loops of `run` count as one, and are at `position`."""
    var = Var("_position", math.prod(dim.extent for dim in run))
    found = sweep_at(sweep, {**at, **point_at(var.index, run)}, homes)
    return [replace(item, then=(*item.then, {var.name: position})) for item in found]


def in_row(statements: Iterable[Statement], row: Index, homes: Homes) -> list[Item]:
    return [instance_at(s, binding_in_row(s, row), homes) for s in statements]


def into(reduction: Statement, to: Access) -> Homes:
    """Its terms go to an accumulator."""
    return {(reduction, access): to for access in reduction.accesses[-2:]}


def moved(statement: Statement, source: Access | None, to: Access, adds: bool = False) -> Item:
    """A transfer. With no source, it stores the neutral element."""
    return transfer(statement, {}, [source] if source else [], to, adds)


def added_to_result(reduction: Statement, total: Access, row: Index, homes: Homes) -> Item:
    tensor = reduction.write.tensor
    var = Var("_row", tensor.size)
    result = homes.get(tensor) or Access(tensor, "read", unravel(var.index, tensor.shape))
    return transfer(reduction, {var.name: row}, [total], result, accumulates=True)


def sum_type(reduction: Statement, additions: int) -> DType:
    """For an accumulator, if a term passes through so many additions on its way to the result.

    float32 will do where even the worst rounding, of half an ulp each time, keeps the error bound.
    """
    tensor = reduction.write.tensor
    if not rounds(reduction):
        return tensor.dtype
    is_short = additions <= 2 * sum_error(reduction.box_size // tensor.size)
    return (
        FLOAT32 if is_short and reduction.combine == "add" and tensor.dtype != FLOAT64 else FLOAT64
    )


@dataclass(frozen=True, slots=True)
class Layout:
    """What the strategies for all groups of a kernel share."""

    program: Program
    target: Target
    supply: Supply

    def on_lanes(self, lanes: int, make: Maker, register: int = 0) -> Body:
        """The items on so many lanes at once, each access as wide as its subscripts allow.

        A CPU holds them in several vectors, if one `register` has fewer.
        """
        lane = Var(LANE, lanes)
        items = tuple(
            replace(item, lane=lane if lanes > 1 else None, widths=self._widths(item, lanes))
            for item in make(lane.index)
        )
        return (
            (Loop(lane, "lanes", items, max(lanes // (register or lanes), 1)),)
            if lanes > 1
            else items
        )

    def one_by_one(self, items: Sequence[Item]) -> Body:
        return self.on_lanes(1, lambda _: items)

    def _widths(self, item: Item, lanes: int) -> tuple[int, ...]:
        def width(access: Access) -> int:
            tensor, most = access.tensor, lanes
            if tensor.name in self.program.buffers:
                most = min(lanes, self.target.vector_bytes // tensor.dtype.size)
            address, guard = item.placed(access.address), item.placed_guard(access.guard)
            while most > 1 and not self._is_vector(address, guard, lanes, most):
                most //= 2
            return most

        return tuple(map(width, item.accesses))

    def _is_vector(self, address: Index, guard: Guard, lanes: int, width: int) -> bool:
        within = Var("_within", width)
        split = {LANE: Var("_piece", lanes // width).index * width + within.index}
        start = address.substitute(split) - within.index
        moving = (start, *(condition.substitute(split) // width for condition in guard))
        is_aligned = not self.target.aligned or start % width == ZERO
        return is_aligned and all(within.name not in index.loops for index in moving)
