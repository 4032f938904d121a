"""Statements and their accesses."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal

from akgfix.ir.expr import loops_of
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Data, Guard, Index, Point, Var, point_of, ravel
from akgfix.ir.sizes import Extent, always_equal, known, nominal, product
from akgfix.ir.store import Role, Store

_MOST_QUOTED = 12  # terms inside quotients and remainders. Real kernels have up to 7


@dataclass(frozen=True)
class Access:
    """One reference: the relation { S[loops] -> tensor[point] : guard }."""

    tensor: Tensor
    mode: Literal["read", "write"]
    point: Point
    guard: Guard = ()
    # Set when data decides whether it happens: the loops that the decision varies with.
    condition: frozenset[str] | None = None
    accumulator: bool = False  # the read or the write of an accumulation

    @cached_property
    def address(self) -> Index:
        """The offset in elements from the start of the buffer."""
        return ravel(self.point, self.tensor.shape)

    @cached_property
    def data(self) -> tuple[Data, ...]:
        """A guard may name data that the point does not, as when a broadcast is padded."""
        return tuple(dict.fromkeys(a for index in self.point + self.guard for a in index.data))

    @cached_property
    def is_plain(self) -> bool:
        """Each subscript is a constant, or one loop variable plus a constant."""
        return all(not index.terms or (index - index.const).variable for index in self.point)

    @cached_property
    def is_tangled(self) -> bool:
        """It has so many quotients, as after a chain of reshapes, that isl would take long."""
        return sum(index.size - len(index.terms) for index in self.point) > _MOST_QUOTED

    @property
    def is_write(self) -> bool:
        return self.mode == "write"

    @property
    def may(self) -> bool:
        """The relation gives what it may touch, not what it must."""
        return self.condition is not None or bool(self.data)

    def __str__(self) -> str:
        return f"{self.tensor.name}[{', '.join(map(str, self.point))}]"


@dataclass(frozen=True, eq=False)
class Statement:
    name: str
    loops: tuple[Var, ...]  # without those of one iteration
    where: Guard  # cuts the domain out of the loops' box
    time: Point  # instances run in lexicographic order of this; time[0] numbers the operator
    accesses: tuple[Access, ...]  # the reads, then the write
    combine: str | None = None  # the associative operation that it accumulates with
    role: Role = "compute"
    segment: int = 0  # its `parallel_fusion` group
    cut_after: bool = False  # what depends on it is scheduled apart, as after a `buffer_stitch`
    store: Store | None = None  # what it computes; a statement from a dump has none

    @property
    def write(self) -> Access:
        return self.accesses[-1]

    @cached_property
    def extents(self) -> dict[str, Extent]:
        return {loop.name: loop.extent for loop in self.loops}

    @cached_property
    def data(self) -> tuple[Data, ...]:
        return tuple(dict.fromkeys(atom for access in self.accesses for atom in access.data))

    @cached_property
    def box_size(self) -> Extent:
        """The number of instances, or a bound on it when `where` cuts the box."""
        return product(loop.extent for loop in self.loops)

    @property
    def static_box_size(self) -> int:
        return known(self.box_size)

    @cached_property
    def weight(self) -> int:
        """For telling the larger of two statements, even where their sizes are symbols."""
        return nominal(self.box_size)

    @cached_property
    def position(self) -> Index:
        """The row-major number of an instance."""
        return ravel(point_of(self.loops), [loop.extent for loop in self.loops])

    @property
    def is_reduction(self) -> bool:
        """It accumulates, and several instances share a cell."""
        return bool(self.combine) and len(self.write.address.loops) < len(self.loops)

    @property
    def rounds(self) -> bool:
        """It is a sum or a product of floats."""
        return self.combine in ("add", "mul") and self.write.tensor.dtype.is_float

    @property
    def fills_its_tensor(self) -> bool:
        """Each instance overwrites the element at its own position, and none is left out."""
        write = self.write
        is_whole = always_equal(write.tensor.size, self.box_size) and write.address == self.position
        return is_whole and not (self.combine or self.where or write.may)


class Thinning(StrEnum):
    """The long chains in which more values are stored than AKG would, to keep the work linear."""

    NONE = "none"
    STENCILS = "stencils"
    ALL = "all"  # of stencils, and of reductions


@dataclass(frozen=True, eq=False)
class Program:
    statements: tuple[Statement, ...]  # in an order in which they can run
    buffers: Mapping[str, Tensor]  # a complex tensor is here as reals, with a last axis of 2
    results: frozenset[str]  # the buffers that the caller sees written
    symbols: tuple[str, ...] = ()  # the kernel's
    thinning: Thinning = Thinning.ALL

    @cached_property
    def by_name(self) -> dict[str, Statement]:
        return {statement.name: statement for statement in self.statements}

    @cached_property
    def users(self) -> dict[str, set[str]]:
        """By tensor, the statements that touch it."""
        found: dict[str, set[str]] = {}
        for statement in self.statements:
            for access in statement.accesses:
                found.setdefault(access.tensor.name, set()).add(statement.name)
        return found

    @cached_property
    def order_dependent(self) -> frozenset[str]:
        """Tensors whose values are not just the last plain write and the terms added since.

        Data picks the cell of some write, or whether it overwrites, or operations alternate.
        """
        found, operations = set(), dict[str, str]()
        for statement in self.statements:
            write, combine = statement.write, statement.combine
            mixes = combine and operations.setdefault(write.tensor.name, combine) != combine
            if mixes or write.data or (write.may and not combine):
                found.add(write.tensor.name)
        return frozenset(found)


def accesses_of(store: Store) -> tuple[Access, ...]:
    accumulates = store.combine is not None
    condition = None if store.when is None else loops_of(store.when)
    reads = [Access(load.tensor, "read", load.point, load.guard) for load in store.loads()]
    updates = [
        Access(store.tensor, mode, store.point, (), condition, accumulates)
        for mode in (("read", "write") if accumulates else ("write",))
    ]
    return (*dict.fromkeys(reads), *updates)
