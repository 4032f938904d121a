"""What the loops of a kernel do, before isl turns them into an AST."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Load
from akgfix.ir.graph import Names, Tensor
from akgfix.ir.index import Guard, Index, Point, Var, ravel, tighten
from akgfix.ir.store import Store

LANE = "_l"
Kind = Literal["parallel", "reduction", "serial"]
Widths = Mapping[tuple[str, Point, Guard], int]


@dataclass(frozen=True, eq=False)
class Item:
    """One store, placed in the generated loops."""

    label: str
    store: Store
    binding: Mapping[str, Index]  # the statement's loops, from the generated ones and LANE
    inside: Guard = ()  # holds for the iterations and lanes that are instances
    widths: Widths = field(default_factory=dict)
    write_width: int = 1
    folds: bool = False  # its lanes are combined before they reach memory
    tail: Store | None = None  # what an instance outside a full group does, if not `store`
    runs_tail: bool = True
    widens: bool = False  # it adds narrower floats to a private float64 accumulator
    atomic: bool = False  # other threads accumulate into the same cells

    def width(self, load: Load) -> int:
        return self.widths.get((load.tensor.name, load.point, load.guard), 1)

    def full(self, lanes: int) -> Guard:
        """All lanes are instances. Each condition is monotone along them, so the ends decide."""
        ends = ({LANE: Index((), lane)} for lane in (0, lanes - 1))
        return tighten(index.substitute(end) for end in ends for index in self.inside)


@dataclass(frozen=True, eq=False)
class Work:
    """The body of an innermost loop: one group of lanes, or one instance, of each item."""

    items: tuple[Item, ...]
    lanes: int = 1
    ordered: bool = False  # the vector loop carries a dependence, so lanes may see stale values


@dataclass(frozen=True, eq=False)
class Loop:
    var: Var
    kind: Kind
    body: tuple[Loop | Work, ...]


@dataclass(frozen=True, eq=False)
class Stage:
    """Loops that may start once the earlier stages of their filter are done."""

    filter: int
    body: Loop | Work


@dataclass(frozen=True, eq=False)
class Layout:
    stages: tuple[Stage, ...]
    locals: tuple[Tensor, ...]  # accumulators, private to a thread
    workspace: tuple[Tensor, ...]  # partial results, handed from stage to stage


def works(node: Loop | Work) -> Iterator[Work]:
    if isinstance(node, Work):
        yield node
    else:
        for child in node.body:
            yield from works(child)


def nested(loops: Sequence[tuple[Var, Kind]], body: Sequence[Loop | Work]) -> list[Loop | Work]:
    for var, kind in reversed(loops):
        body = body if var.extent == 1 else [Loop(var, kind, tuple(body))]
    return list(body)


@dataclass(frozen=True, slots=True)
class Nest:
    """Generated loops, outermost first, and the items inside them."""

    loops: tuple[tuple[Var, Kind], ...]
    items: tuple[Item, ...]
    group: Var | None  # the loop over groups of lanes
    lanes: int

    def of_kind(self, kind: Kind) -> list[Var]:
        return [var for var, own in self.loops if own == kind]

    def addresses(self) -> Iterator[tuple[Tensor, Index]]:
        """Each item's write and then its reads, in terms of the generated loops."""
        for item in self.items:
            for cell in (Load(item.store.tensor, item.store.point), *item.store.loads()):
                yield cell.tensor, ravel(cell.point, cell.tensor.shape).substitute(item.binding)

    def contiguous_loop(self) -> Var | None:
        """The loop that walks along the largest tensor which any loop walks along."""
        addresses = (a for _, a in sorted(self.addresses(), key=lambda pair: -pair[0].size))
        return next(
            (var for a in addresses for var, _ in self.loops if a.step(var.name) == 1), None
        )

    def substituted(self, values: Mapping[str, Index], *conditions: Index) -> tuple[Item, ...]:
        return tuple(
            replace(
                item,
                binding={name: index.substitute(values) for name, index in item.binding.items()},
                inside=tighten([*(i.substitute(values) for i in item.inside), *conditions]),
            )
            for item in self.items
        )


class Supply:
    """Hands out the loops and the tensors that the generated code adds to a program."""

    def __init__(self, names: Names, gpu: bool) -> None:
        self._names, self._loops, self.gpu = names, 0, gpu
        self.locals: list[Tensor] = []
        self.workspace: list[Tensor] = []

    def loop(self, extent: int) -> Var:
        self._loops += 1
        return Var(f"_c{self._loops}", extent)

    def tensor(self, size: int, dtype: DType, private: bool) -> Tensor:
        tensor = Tensor(self._names.fresh("sum" if private else "partial"), (size,), dtype)
        (self.locals if private else self.workspace).append(tensor)
        return tensor

    def split(self, nest: Nest, var: Var, size: int) -> tuple[Nest, Var, Var]:
        """Replace a loop by one over tiles and one within a tile."""
        size = min(size, var.extent)
        tiles, within = self.loop(-(-var.extent // size)), self.loop(size)
        value = tiles.index * size + within.index
        items = nest.substituted({var.name: value}, var.extent - 1 - value)
        return replace(nest, items=items), tiles, within
