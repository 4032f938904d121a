"""Count what the blocks of a launch do."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import and_, sub, xor

from akgfix.ir.index import Div, Index, Mod, Var
from akgfix.ir.sizes import known
from akgfix.mapping.cost.columns import Column, Masks, footprints
from akgfix.mapping.cost.samples import (
    FIRST,
    OTHERS,
    Blocks,
    all_warps,
    block_points,
    some_blocks,
    some_warps,
    warps_of,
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
    accesses_of: Counter[str] = field(default_factory=Counter)  # by the tensor that they are for
    vector_bytes: int = 0


def counts_of(launch: Launch) -> list[Counts]:
    total = math.prod(var.static_extent for var in launch.blocks)
    sample = some_blocks(total)
    if not _branches_on(launch.blocks, launch.body):
        return [_counted(launch, launch.body, sample, total)]
    numbers = list(chain(*sample))
    # Each sampled block stands for those up to the next.
    weights = dict(zip(numbers, map(sub, [*numbers[1:], total], numbers), strict=True))
    return [
        _counted(launch, body, (tuple(chosen),), sum(weights[number] for number in chosen))
        for chosen, body in _kinds(launch.body, launch.blocks, numbers)
    ]


def _counted(launch: Launch, body: Body, sample: Blocks, blocks: int) -> Counts:
    counter = _Counter(launch, sample, Counts(blocks))
    counter.body(body, counter.existing, ())
    counter.counts.stages += counter.is_loading
    return counter.counts


def _branches_on(blocks: Sequence[Var], body: Body) -> bool:
    """The whole of the code branches on the numbers of the blocks."""
    node = body[0] if len(body) == 1 else None
    if isinstance(node, Allocate):
        return _branches_on(blocks, node.body)
    names = {var.name for var in blocks}
    return isinstance(node, If) and all(c.loops <= names for guard in node.cases for c in guard)


def _kinds(
    body: Body, blocks: Sequence[Var], numbers: list[int]
) -> Iterator[tuple[list[int], Body]]:
    """Those of the numbered blocks that take each such branch, and its code."""
    if not numbers:
        return
    node = body[0] if _branches_on(blocks, body) else None
    if isinstance(node, Allocate):
        for chosen, inside in _kinds(node.body, blocks, numbers):
            yield chosen, (Allocate(node.tensors, node.space, inside),)
    elif isinstance(node, If):
        pairs = list(zip(numbers, block_points(numbers, blocks).holds(node.cases), strict=True))
        yield from _kinds(node.body, blocks, [n for n, holds in pairs if holds])
        yield from _kinds(node.otherwise, blocks, [n for n, holds in pairs if not holds])
    else:
        yield numbers, body


class _Counter:
    """`active` says which threads of the sample get to a node, inside `loops`."""

    def __init__(self, launch: Launch, sample: Blocks, counts: Counts) -> None:
        self.points, self.existing = some_warps(sample, launch.blocks, launch.threads)
        self.threads, self.warps = launch.threads, warps_of(launch.threads)
        self.counts, self.tested = counts, frozenset[str]()
        self.is_loading = False  # since the last barrier
        self.spaces: dict[str, str] = {}
        self.seen: set[object] = set()  # the compiler shares equal loads and equal subscripts
        self.footprints: dict[object, tuple[float, float]] = {}

    def body(self, body: Body, active: Masks, loops: tuple[Var, ...]) -> None:
        for node in body if any(active) else ():
            if isinstance(node, Item):
                around = tuple(loop for loop in loops if loop != node.lane) if node.lane else loops
                self._item(node, active, around)
            elif isinstance(node, Loop):
                if node.kind == "lanes":
                    self.points.columns[node.var] = Column([0] * len(active))
                if node.var.static_extent == 1:
                    self.body(node.body, active, loops)
                else:
                    self.points.of(node.var.index)
                    self.body(node.body, active, (*loops, node.var))
            elif isinstance(node, Barrier):
                runs = self._runs(active, loops)[0]
                self.counts.barriers += runs
                self.counts.stages += runs * self.is_loading
                self.is_loading = False
            elif isinstance(node, If):
                inside = tuple(map(and_, active, self.points.holds(node.cases)))
                tested = self.tested
                self.tested = tested.union(*(c.loops for guard in node.cases for c in guard))
                self.body(node.body, inside, loops)
                if node.otherwise:
                    self.body(node.otherwise, tuple(map(xor, active, inside)), loops)
                self.tested = tested
            else:
                if isinstance(node, Allocate):
                    self.spaces |= {tensor.name: node.space for tensor in node.tensors}
                self.body(children(node), active, loops)

    def _per_block(self, by_sample: Sequence[float]) -> float:
        return sum(by_sample[:FIRST]) / FIRST + sum(by_sample[FIRST:]) / OTHERS * (self.warps - 1)

    def _runs(self, active: Masks, loops: Sequence[Var]) -> tuple[float, float]:
        """How often the first warp gets here, and how often all do."""
        times = math.prod([loop.static_extent for loop in loops])
        first, others = _busy(active)
        return times * first / FIRST, times * (first / FIRST + others / OTHERS * (self.warps - 1))

    def _warps_sharing(self, cell: Index) -> int:
        """Those with a thread that has the same cell as the block's first thread."""
        points, existing = all_warps(self.threads)
        first = points.of(cell).bases[0]
        return sum(map(bool, map(and_, existing, points.holds([(cell - first, first - cell)]))))

    def _item(self, item: Item, active: Masks, loops: tuple[Var, ...]) -> None:
        counts, (first, every) = self.counts, self._runs(active, loops)
        if item.update == "group":
            counts.warp_reductions += every
            # The warps of a group halve their number from barrier to barrier.
            warps = self._warps_sharing(item.placed(item.write.address))
            counts.barriers += first * math.log2(warps)
            return
        counts.steps += first * (item.lane.static_extent if item.lane and not item.transfer else 1)
        once = self._runs(active, ()) if loops else (first, every)
        for access, width in zip(item.accesses, item.widths, strict=True):
            space = self.spaces.get(access.tensor.name)
            if space == "private":
                continue
            address = item.placed(access.address)
            is_atomic = item.update == "atomic" and access.accumulator
            key = (access.tensor.name, address, access.mode)
            if key in self.seen or (is_atomic and (not access.is_write or _sets_a_flag(item))):
                continue
            self.seen.add(key)
            # What does not move with a loop is kept in a register.
            moving = [loop for loop in loops if is_atomic or loop.name in address.loops]
            times = math.prod([loop.static_extent for loop in moving])
            if item.lane and item.lane.name in address.loops:
                times *= -(-item.lane.static_extent // width)
            size = access.tensor.dtype.size
            counts.accesses += times * once[1]
            counts.accesses_of[item.statement.write.tensor.name] += round(times * once[1])
            counts.divisions += times * once[1] * self._new_divisions(address)
            passes, sectors = self._footprint(address, size, space == "shared", active)
            counts.passes += times * passes
            if space == "shared":
                continue
            counts.sectors_of[access.tensor.name] += round(times * sectors)
            if width > 1:
                counts.vector_bytes = max(counts.vector_bytes, size * width)
            if access.is_write:
                counts.written_sectors += times * sectors
            else:
                counts.loads += times * once[0]
                self.is_loading = True
                if moving and moving[-1].name in self.tested:
                    counts.guarded_loads += times * once[0]
            if is_atomic:
                threads = self._per_block([mask.bit_count() for mask in active])
                counts.collisions += times * threads / access.tensor.static_size

    def _new_divisions(self, address: Index) -> int:
        """Those by other than a power of two, which no earlier subscript has."""
        if address in self.seen:
            return 0
        divisions = {a for a in address.atoms() if isinstance(a, (Div, Mod))} - self.seen
        self.seen |= {address, *divisions}
        return sum(known(a.divisor).bit_count() > 1 for a in divisions)

    def _footprint(
        self, address: Index, size: int, is_shared: bool, active: Masks
    ) -> tuple[float, float]:
        """The passes and the sectors of one instruction, over a block's warps."""
        key = (address, size, is_shared, active)
        found = self.footprints.get(key)
        if found is None:
            passes, sectors = footprints(self.points.of(address), size, is_shared, active)
            found = self.footprints[key] = self._per_block(passes), self._per_block(sectors)
        return found


def _busy(active: Masks) -> tuple[int, int]:
    """How many samples of the first warp have a thread at work, and how many of the others."""
    first, others = active[:FIRST], active[FIRST:]
    return len(first) - first.count(0), len(others) - others.count(0)


def _sets_a_flag(item: Item) -> bool:
    """As ElemAny does, and only for a rare element."""
    return isinstance(item.statement, Line) and item.statement.way == "flag"
