"""One perfect loop nest on its way to a mapped schedule, and what differs between machines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from akgfix.ir.dtypes import DType
from akgfix.ir.graph import Names, Shape, Tensor
from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import Size, nominal
from akgfix.mapping.schedule import LoopKind
from akgfix.mapping.tasks import Task

Role = Literal["parallel", "reduction", "serial"]  # of a loop, from the least bound to the most


@dataclass(frozen=True, slots=True)
class Strategy:
    """What suits a machine."""

    threads: int  # worth having; a reduction with fewer results is done in stages
    share: int  # the fewest iterations of a reduction worth giving to a thread
    coalesces: bool  # neighbouring threads should take neighbouring elements
    fuses_nests: bool  # nests stay in their common parallel loop, for the cache's sake
    atomic_scatters: bool
    column_tile: int = 0  # results that a thread accumulates side by side; 0 for one group
    transpose_tile: int = 0


@dataclass(frozen=True, slots=True)
class Nest:
    """Mapped loops, outermost first, and the tasks inside them."""

    loops: tuple[tuple[Var, Role], ...]
    tasks: tuple[Task, ...]
    group: Var | None  # the loop over groups of lanes
    lanes: int

    def with_role(self, wanted: Role) -> list[Var]:
        return [var for var, role in self.loops if role == wanted]

    def addresses(self) -> Iterator[tuple[Tensor, Index]]:
        """Each item's write and then its reads, in terms of the mapped loops."""
        for item in (task.item for task in self.tasks):
            for access in (item.write, *item.sources):
                yield access.tensor, item.placed(access.address)

    def contiguous_loop(self) -> Var | None:
        """The loop that walks along the largest tensor which any loop walks along."""
        addresses = (
            a for _, a in sorted(self.addresses(), key=lambda pair: -nominal(pair[0].size))
        )
        return next(
            (var for a in addresses for var, _ in self.loops if a.step(var.name) == 1), None
        )

    def substituted(self, values: Mapping[str, Index], *conditions: Index) -> Nest:
        return replace(self, tasks=tuple(t.substituted(values, *conditions) for t in self.tasks))


def kind_of(role: Role) -> LoopKind:
    return "parallel" if role == "parallel" else "serial"


class Supply:
    """Hands out the loops and the tensors that a mapped schedule adds to a program."""

    def __init__(self, names: Names) -> None:
        self._names, self._loops = names, 0
        self.workspace: list[Tensor] = []

    def loop(self, extent: int) -> Var:
        self._loops += 1
        return Var(f"_c{self._loops}", extent)

    def stand_in(self, stem: str, size: int, dtype: DType) -> Tensor:
        return Tensor(self._names.fresh(stem), (size,), dtype)

    def partial(self, shape: int | Shape, dtype: DType) -> Tensor:
        extents = shape if isinstance(shape, tuple) else (shape,)
        self.workspace.append(Tensor(self._names.fresh("partial"), extents, dtype))
        return self.workspace[-1]

    def split(self, nest: Nest, var: Var, size: int) -> tuple[Nest, Var, Var]:
        """Replace a loop by one over tiles and one within a tile."""
        size = size if isinstance(var.extent, Size) else min(size, var.extent)
        tiles, within = self.loop(-(-var.extent // size)), self.loop(size)
        value = tiles.index * size + within.index
        return nest.substituted({var.name: value}, var.extent - 1 - value), tiles, within
