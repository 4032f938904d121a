"""Promoted buffers and accumulators, and the rewrites that put them in a tensor's place."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from akgfix.ir.dtypes import FLOAT64, DType
from akgfix.ir.graph import Names, Tensor
from akgfix.ir.index import Index, Var
from akgfix.mapping.edits import transformed, with_items
from akgfix.mapping.nest import Nest
from akgfix.mapping.schedule import EACH, Body, Item, Node, transfer
from akgfix.plan.stages import Reads
from akgfix.poly.program import Access, Program, Statement

Accumulators = Mapping[Statement, Tensor]  # one for each of a nest's reductions
Cells = Mapping[Statement, Access]  # and an element of each


class Buffers:
    """Hands out the tensors that a mapped schedule adds to a program."""

    def __init__(self, program: Program) -> None:
        self._names = Names(program.buffers)
        self.workspace: list[Tensor] = []

    def promoted(self, stem: str, size: int, dtype: DType) -> Tensor:
        return Tensor(self._names.fresh(stem), (size,), dtype)

    def accumulators(self, stem: str, size: int, reductions: Iterable[Statement]) -> Accumulators:
        """In float64 the order of a sum no longer shows. A pass narrows those that it can."""
        return {
            r: self.promoted(stem, size, FLOAT64 if r.rounds else r.write.tensor.dtype)
            for r in reductions
        }

    def partial_results(self, size: int, reductions: Iterable[Statement]) -> Accumulators:
        """Accumulators in global memory."""
        made = self.accumulators("partial", size, reductions)
        self.workspace += made.values()
        return made


def cell(tensor: Tensor, at: Index) -> Access:
    return Access(tensor, "read", (at,))


def cells(accumulators: Accumulators, at: Index) -> Cells:
    return {reduction: cell(tensor, at) for reduction, tensor in accumulators.items()}


def each(count: int) -> Index:
    """In the subscript of a transfer's source, it stands for all of so many values."""
    return Var(EACH, count).index


def cleared(to: Cells) -> Body:
    return tuple(transfer(reduction, {}, [], target) for reduction, target in to.items())


def moved(sources: Cells, to: Cells, adds: bool = False) -> Body:
    return tuple(transfer(r, {}, [sources[r]], target, adds) for r, target in to.items())


def transfer_at(item: Item, source: Access, to: Access, adds: bool = False) -> Item:
    """A transfer whose subscripts mean what the item's do."""
    made = transfer(item.statement, item.binding, [source], replace(to, condition=None), adds)
    return replace(made, then=item.then)


def _moved_to(access: Access, home: Access | None) -> Access:
    return replace(access, tensor=home.tensor, point=home.point) if home else access


def promote(nest: Nest, homes: Mapping[Tensor, Access]) -> Nest:
    """Keep a tensor's elements in a cell of another.

    t[i] = f(i); y[i] = g(t[i])   →   p[slot] = f(i); y[i] = g(p[slot])
    """

    def change(item: Item) -> Item:
        accesses = (_moved_to(access, homes.get(access.tensor)) for access in item.accesses)
        return replace(item, accesses=tuple(accesses))

    return nest.around(with_items(nest.body, change)) if homes else nest


def accumulate(nest: Nest, into: Cells) -> Nest:
    """Send the terms of reductions to accumulators. The caller clears these, and hands them on.

    y[i] += x[i, k]   →   sum[l] += x[i, k]
    """

    def change(item: Item) -> Item:
        if item.transfer or not (home := into.get(item.statement)):
            return item
        updates = (_moved_to(access, home) for access in item.accesses[-2:])
        return replace(item, accesses=(*item.accesses[:-2], *updates), any_order=True)

    return nest.around(with_items(nest.body, change))


def stage_read(nest: Nest, reads: Reads, home: Access) -> tuple[Nest, Nest]:
    """Copy what is read into a buffer first. It gives the copy and the rest, in the same loops.

    for i, j: y[i, j] = x[j, i]   →   for i, j: tile[i, j] = x[j, i]
                                      for i, j: y[i, j] = tile[i, j]
    """
    reader, read = reads[0]

    def copy(node: Node) -> Body:
        if not isinstance(node, Item):
            return (node,)
        return (transfer_at(node, read, home),) if node.statement is reader else ()

    def change(item: Item) -> Item:
        accesses = (
            _moved_to(a, home if (item.statement, a) in reads else None) for a in item.accesses
        )
        return replace(item, accesses=tuple(accesses))

    return nest.around(transformed(nest.body, copy)), nest.around(with_items(nest.body, change))
