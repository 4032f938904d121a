"""Count what the blocks of a launch do."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from akgfix.ir.index import Div, Index, Mod, Var
from akgfix.ir.sizes import known
from akgfix.mapping.cost.samples import (
    FIRST,
    OTHERS,
    WARP,
    Column,
    Points,
    all_threads,
    some_blocks,
    some_warps,
)
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    If,
    Item,
    Launch,
    Loop,
    children,
)
from akgfix.mapping.source import Line
from akgfix.poly.program import Access

SECTOR, _LINE, _BANKS, _BANK = 32, 128, 32, 4


@dataclass(eq=False)
class Counts:
    """For one of some blocks that are alike. A `parallel_fusion` kernel has several kinds."""

    blocks: int
    # Summed over its warps
    accesses: float = 0  # instructions that touch global or shared memory
    divisions: float = 0  # in their subscripts
    passes: float = 0  # through the L1 cache: one for each line, or for each bank conflict
    written_sectors: float = 0
    warp_reductions: float = 0
    # One after the other, in its first warp
    loads: float = 0  # from global memory
    guarded_loads: float = 0  # those of them that a test in their loop keeps from overlapping
    stages: float = 0  # runs of loads with a barrier between them
    steps: float = 0
    barriers: float = 0
    collisions: float = 0  # atomic updates, for each cell that they go to
    sectors_of: Counter[str] = field(default_factory=Counter)  # by tensor
    vector_bytes: int = 0


def counts_of(launch: Launch) -> list[Counts]:
    numbers, points = some_blocks(launch.blocks)
    total = math.prod(var.static_extent for var in launch.blocks)
    # Each sampled block stands for those up to the next.
    weights = dict(zip(numbers, map(int.__sub__, [*numbers[1:], total], numbers), strict=True))
    found = []
    for mask, body in _kinds(launch.body, launch.blocks, points, [True] * len(numbers)):
        if chosen := [number for number, is_in in zip(numbers, mask, strict=True) if is_in]:
            counter = _Counter(launch, chosen, Counts(sum(map(weights.__getitem__, chosen))))
            counter.body(body, counter.existing, ())
            counter.counts.stages += counter.is_loading
            found.append(counter.counts)
    return found


def _kinds(
    body: Body, blocks: Sequence[Var], points: Points, mask: list[bool]
) -> Iterator[tuple[list[bool], Body]]:
    """Splits the blocks where the whole of the code branches on their numbers."""
    names, node = {var.name for var in blocks}, body[0] if len(body) == 1 else None
    if isinstance(node, Allocate):
        for its_mask, inside in _kinds(node.body, blocks, points, mask):
            yield its_mask, (Allocate(node.tensors, node.space, inside),)
    elif isinstance(node, If) and all(c.loops <= names for guard in node.cases for c in guard):
        holds = points.holds(node.cases)
        for branch, wanted in ((node.body, True), (node.otherwise, False)):
            inside_mask = [m and h == wanted for m, h in zip(mask, holds, strict=True)]
            yield from _kinds(branch, blocks, points, inside_mask)
    else:
        yield mask, body


class _Counter:
    """`active` says which threads of the sample get to a node, inside `loops`."""

    def __init__(self, launch: Launch, blocks: Column, counts: Counts) -> None:
        self.points, self.existing = some_warps(blocks, launch.blocks, launch.threads)
        self.threads = all_threads(launch.threads)
        self.warps = -(-self.threads.count // WARP)
        self.counts, self.tested = counts, frozenset[str]()
        self.is_loading = False  # since the last barrier
        self.spaces: dict[str, str] = {}
        self.seen: set[object] = set()  # the compiler shares equal loads and equal subscripts
        self.footprints: dict[object, tuple[float, float]] = {}

    def body(self, body: Body, active: list[bool], loops: tuple[Var, ...]) -> None:
        for node in body if any(active) else ():
            if isinstance(node, Item):
                self._item(node, active, tuple(loop for loop in loops if loop != node.lane))
            elif isinstance(node, Barrier):
                runs = self._runs(active, loops)[0]
                self.counts.barriers += runs
                self.counts.stages += runs * self.is_loading
                self.is_loading = False
            elif isinstance(node, If):
                holds = self.points.holds(node.cases)
                around = self.tested
                self.tested = around.union(*(c.loops for guard in node.cases for c in guard))
                self.body(node.body, list(map(min, active, holds)), loops)
                self.body(node.otherwise, list(map(bool.__gt__, active, holds)), loops)
                self.tested = around
            elif isinstance(node, Loop):
                if node.kind == "lanes":
                    self.points.columns[node.var] = [0] * self.points.count
                self.points.of(node.var.index)
                self.body(node.body, active, (*loops, node.var))
            else:
                if isinstance(node, Allocate):
                    self.spaces |= {tensor.name: node.space for tensor in node.tensors}
                self.body(children(node), active, loops)

    def _per_block(self, by_sample: Sequence[float]) -> float:
        return sum(by_sample[:FIRST]) / FIRST + sum(by_sample[FIRST:]) / OTHERS * (self.warps - 1)

    def _runs(self, active: list[bool], loops: Sequence[Var]) -> tuple[float, float]:
        """How often the first warp gets here, and how often all do."""
        busy = [any(active[n : n + WARP]) for n in range(0, len(active), WARP)]
        times = math.prod(loop.static_extent for loop in loops)
        return times * sum(busy[:FIRST]) / FIRST, times * self._per_block(busy)

    def _item(self, item: Item, active: list[bool], loops: tuple[Var, ...]) -> None:
        counts, (first, every) = self.counts, self._runs(active, loops)
        if item.update == "group":
            counts.warp_reductions += every
            # The warps of a group halve their number from barrier to barrier.
            cells = self.threads.of(item.placed(item.write.address))
            warps = {n // WARP for n, cell in enumerate(cells) if cell == cells[0]}
            counts.barriers += first * math.log2(len(warps))
            return
        counts.steps += first * (item.lane.static_extent if item.lane and not item.transfer else 1)
        for access, width in zip(item.accesses, item.widths, strict=True):
            space, address = self.spaces.get(access.tensor.name), item.placed(access.address)
            is_atomic = item.update == "atomic" and access.accumulator
            key = (access.tensor.name, address, access.mode)
            if space == "private" or key in self.seen:
                continue
            if is_atomic and (not access.is_write or _sets_a_flag(item)):
                continue
            self.seen.add(key)
            # What does not move with a loop is kept in a register.
            moving = [loop for loop in loops if is_atomic or loop.name in address.loops]
            times = math.prod(loop.static_extent for loop in moving)
            if item.lane and item.lane.name in address.loops:
                times *= -(-item.lane.static_extent // width)
            self._access(access, address, width, space == "shared", active, times)
            if not space and not access.is_write and moving and moving[-1].name in self.tested:
                counts.guarded_loads += times * self._runs(active, ())[0]
            if is_atomic and not space:
                threads = self._per_block([sum(active[n : n + WARP]) for n in _starts(active)])
                counts.collisions += times * threads / access.tensor.static_size

    def _access(
        self,
        access: Access,
        address: Index,
        width: int,
        is_shared: bool,
        active: list[bool],
        times: int,
    ) -> None:
        counts, size = self.counts, access.tensor.dtype.size
        first, every = self._runs(active, ())
        key = (address, size, is_shared, bytes(active))
        if key not in self.footprints:
            self.footprints[key] = self._footprint(address, size, is_shared, active)
        passes, sectors = self.footprints[key]
        divisions = {a for a in address.atoms() if isinstance(a, Div | Mod)} - self.seen
        self.seen |= divisions
        counts.accesses += times * every
        counts.divisions += times * every * sum(known(a.divisor).bit_count() > 1 for a in divisions)
        counts.passes += times * passes
        if is_shared:
            return
        counts.sectors_of[access.tensor.name] += round(times * sectors)
        counts.vector_bytes = max(counts.vector_bytes, size * width * (width > 1))
        if access.is_write:
            counts.written_sectors += times * sectors
        else:
            counts.loads += times * first
            self.is_loading = True

    def _footprint(
        self, address: Index, size: int, is_shared: bool, active: list[bool]
    ) -> tuple[float, float]:
        """The passes and the sectors of one instruction in each warp."""
        column, passes, sectors = self.points.of(address), [], []
        for n in _starts(active):
            pairs = zip(column[n : n + WARP], active[n : n + WARP], strict=True)
            offsets = {element * size for element, is_active in pairs if is_active}
            if is_shared:
                banks = Counter(word % _BANKS for word in {x // _BANK for x in offsets})
                passes.append(max(banks.values(), default=0))
            else:
                passes.append(len({x // _LINE for x in offsets}))
            sectors.append(len({x // SECTOR for x in offsets}))
        return self._per_block(passes), self._per_block(sectors)


def _sets_a_flag(item: Item) -> bool:
    """As ElemAny does, and only for a rare element."""
    return isinstance(item.statement, Line) and item.statement.form.startswith("if ")


def _starts(active: Sequence[bool]) -> range:
    return range(0, len(active), WARP)
