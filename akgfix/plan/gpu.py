"""The choices that suit a GPU: the work of a thread, tiles, and who shares a reduction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.expr import Const
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Var
from akgfix.ir.sizes import ceil_div, is_symbolic, nominal
from akgfix.ir.targets import Target
from akgfix.plan.overrides import Followed
from akgfix.plan.rows import Group
from akgfix.plan.stages import (
    BLOCK_THREADS,
    Convention,
    Elementwise,
    FusedNest,
    Reduction,
    Transpose,
    lanes_in,
)
from akgfix.plan.transposes import element_size
from akgfix.poly.program import Program
from akgfix.vectorize.access import AXIS, Walk, width
from akgfix.vectorize.decision import Decision

MOST_BLOCKS = 1 << 22  # of one stage; past that, each thread takes more steps
MOST_MERGED, FAN = 32, 16  # values that one thread merges, and those of a first step beyond that
LAST_BLOCK_WORK = 32  # blocks' worth; another launch would be done sooner than more
_BUSY_BLOCKS = 1024  # fill a large GPU once
_IN_FLIGHT = 32  # bytes that each thread should be loading, to hide the memory's latency
# Operations, and threads. A long body in few threads goes faster with fewer lanes to each.
_LONG_BODY, _FEW_THREADS = 32, 1 << 16
_TILE, _LEAST_TILE, _LEAST_SIDE = 4096, 1024, 8  # elements

_THREAD_BYTES = 64  # worth reading for each sum that a thread hands on
_LINE, _SECTORS = 128, 4  # bytes that neighbouring threads should read together, and their parts
_MOST_PARTS, _SYMBOLIC_PARTS = 2048, 128
_FEW_STEPS, _MOST_STEPS = 12, 32  # of a thread: not worth sharing out, and worth it at any size
_UNROLLED_BYTES = 96  # that a thread loads before it waits for the first
_LEAST_REVISITING, _MOST_IN_FEW_BLOCKS = 16, 1 << 18  # blocks, or else terms
_MOST_ROWS_OF_A_THREAD = 8  # each has a cell of shared memory for each reduction


def may_revisit(group: Group) -> bool:
    blocks = group.lead.rows // (32 if group.is_across else 1)
    return blocks >= _LEAST_REVISITING or group.lead.size <= _MOST_IN_FEW_BLOCKS


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _bytes_read(nest: FusedNest) -> int:
    """By one iteration, of the tensors that are streamed."""
    read: set[Tensor] = set()
    computed: set[Tensor] = set()  # within the nest, so still in a register
    for statement in (placement.statement for placement in nest.placements):
        read |= {a.tensor for a in statement.accesses[:-1] if not a.accumulator} - computed
        computed.add(statement.write.tensor)
    return sum(t.dtype.size for t in read if 2 * nominal(t.size) >= nominal(nest.size)) or 2


def elementwise(
    stage: Elementwise, followed: Followed, pinned: frozenset[str]
) -> tuple[Elementwise, Followed]:
    nest, size = stage.nest, nominal(stage.nest.size)
    lanes = most = lanes_in(nest, followed.decisions)
    if is_symbolic([nest.size]):
        return stage, followed
    while most > 1 and len(nest.calls) > _LONG_BODY and size // most < _FEW_THREADS:
        most //= 2
    if most < lanes and pinned.isdisjoint(statement.name for statement in nest.statements):
        wins = (
            f"{size // most:,} threads in place of {size // lanes:,} go through its "
            f"{len(nest.calls)} operations, which fills more of the GPU"
        )
        followed, lanes = followed.with_at_most(most, nest.statements, wins), most
    blocks = ceil_div(size // lanes, BLOCK_THREADS)
    wanted = min(_IN_FLIGHT // (lanes * _bytes_read(nest)), blocks // _BUSY_BLOCKS, 8)
    steps = max(wanted, ceil_div(blocks, MOST_BLOCKS), 1)
    return replace(stage, nest=replace(nest, steps=steps, unroll=8)), followed


def is_worth_tiles(stage: Transpose) -> bool:
    rows, columns = nominal(stage.across.extent), nominal(stage.nest.innermost.extent)
    return rows * columns >= _LEAST_TILE and min(rows, columns) >= _LEAST_SIDE


def transpose(stage: Transpose, followed: Followed, target: Target) -> Transpose:
    """A block reads a tile along one loop into shared memory, and writes it along the other."""
    nest, size = stage.nest, element_size(stage)
    area = _TILE // len(stage.crossed) // max(size // 4, 1)
    while area > _LEAST_TILE and nominal(nest.size) // area < _BUSY_BLOCKS // 2:
        area //= 2
    read_lanes, lanes = _read_lanes(stage, target), lanes_in(nest, followed.decisions)
    along, across = nominal(nest.innermost.extent), nominal(stage.across.extent)
    side = 1 << (area.bit_length() // 2)
    columns = _side(along, max(side, area // across), lanes)
    rows = _side(across, max(area // columns, read_lanes), read_lanes)
    return replace(stage, rows=rows, columns=columns, read_lanes=read_lanes)


def _read_lanes(stage: Transpose, target: Target) -> int:
    """The most that some crossed read can move at once, whatever the sizes are."""
    across, crossed = stage.across, {read for reads in stage.crossed for _, read in reads}
    renamed, most = {across.name: Var(AXIS, across.extent).index}, 16 // element_size(stage)
    addresses = (address for _, read, address in stage.nest.addresses() if read in crossed)
    walks = (Walk(across.extent, address.substitute(renamed), (), ()) for address in addresses)
    return max(1 if walk.is_symbolic else width(walk, most, target.aligned) for walk in walks)


def _side(extent: int, wanted: int, lanes: int) -> int:
    """Of tiles that are about equal, and hold whole groups of lanes."""
    count = max(round(extent / wanted), 1)
    return ceil_div(extent, count * lanes) * lanes


def reduction(
    stage: Reduction,
    followed: Followed,
    pinned: frozenset[str],
    program: Program,
    convention: Convention,
) -> tuple[Reduction, Followed]:
    """A block takes a tile of rows, and a team of its threads deals out the terms of each.

    Where the rows are too few to fill the GPU, several blocks share them. These add atomically if
    the caller has cleared the result, and otherwise the last of them adds up what all have left.
    """
    free = [s for nest in stage.nests for s in nest.statements if s.name not in pinned]
    if stage.is_across:
        wins = "the sums of a block fit its shared memory"
        followed = followed.with_at_most(_MOST_ROWS_OF_A_THREAD, free, wins)
    lanes = lanes_in(stage.lead, followed.decisions)
    row_lanes, step_bytes = lanes if stage.is_across else 1, lanes * _bytes_read(stage.lead)
    units = ceil_div(nominal(stage.lead.extent("parallel")), row_lanes)
    steps = max(nominal(stage.lead.extent("reduction")) * row_lanes // lanes, 1)
    team = _team(stage, lanes, units, steps, step_bytes)
    rows = BLOCK_THREADS // team * row_lanes
    once_a_row = {s for n in stage.nests if not n.with_role("reduction") for s in n.statements}
    wins = "it runs in the block that has summed its row, which saves a launch"
    followed = followed.with_at_most(rows, [s for s in free if s in once_a_row], wins)

    def unrolled(nest: FusedNest) -> FusedNest:
        loaded = lanes_in(nest, followed.decisions) * _bytes_read(nest)
        unroll = min(max(_UNROLLED_BYTES // loaded, 1), 8)
        return replace(nest, unroll=unroll) if nest.with_role("reduction") else nest

    stage = replace(stage, nests=tuple(map(unrolled, stage.nests)), team=team)
    stage = fitted_reduction(stage, followed.decisions, convention)
    atomic = _can_add_atomically(stage, program, convention)
    tiles = ceil_div(units * row_lanes, stage.rows)
    parts = _parts(tiles, steps // stage.team, step_bytes, atomic)
    if is_symbolic([stage.lead.size]):  # enough to fill the GPU, should the rows be long
        parts = max(min(_BUSY_BLOCKS // (2 * tiles), _SYMBOLIC_PARTS), 1)
    stage = replace(stage, parts=parts, atomic=atomic and parts > 1)
    return fitted_reduction(stage, followed.decisions, convention), followed


def _team(stage: Reduction, lanes: int, units: int, steps: int, step_bytes: int) -> int:
    """`units` are the rows, or their groups, and each has so many `steps`."""
    size = min(a.tensor.dtype.size for p in stage.lead.placements for a in p.statement.accesses)
    neighbours = max(_LINE // (lanes * max(size, 2)), 1)
    busy = _power_of_two(_BUSY_BLOCKS * BLOCK_THREADS // (2 * units))
    each_thread = max(_THREAD_BYTES // step_bytes, 1)
    if stage.is_across:
        most = BLOCK_THREADS // min(neighbours, _power_of_two(units))
        long = _power_of_two(steps // 16)
        return max(min(max(busy, long), _power_of_two(steps // each_thread), most), 1)
    wanted = max(_power_of_two(steps // each_thread), busy, neighbours // _SECTORS)
    return min(wanted, _power_of_two(steps), BLOCK_THREADS)


def _parts(tiles: int, steps: int, step_bytes: int, atomic: bool) -> int:
    """The blocks of one tile. Without atomics, to share it costs some trips to memory."""
    each_thread = max(_THREAD_BYTES // step_bytes, 1)
    if tiles >= _BUSY_BLOCKS or steps <= (each_thread if atomic else _FEW_STEPS):
        return 1
    wanted = max(ceil_div(_BUSY_BLOCKS, 2 * tiles), steps // _MOST_STEPS)
    return max(min(wanted, steps // each_thread, _MOST_PARTS, MOST_BLOCKS // tiles), 1)


def _can_add_atomically(stage: Reduction, program: Program, convention: Convention) -> bool:
    """Nothing but the caller looks at the results, which it has cleared."""
    inits = [placement.statement for placement in stage.lead.inits]
    values = [init.store.value for init in inits if init.store]
    tensors = [init.write.tensor for init in inits]
    return (
        len(stage.nests) == 1
        and bool(inits)
        and all(reduction.combine == "add" for reduction in stage.lead.reductions)
        and all(t.name in convention.zeroed and t.dtype == FLOAT32 for t in tensors)
        and all(len(program.users[t.name]) == 2 for t in tensors)
        and all(isinstance(value, Const) and not value.value for value in values)
    )


def row_lanes(stage: Reduction, decisions: Mapping[str, Decision]) -> int:
    """The most rows that one thread takes at once, in any of the nests."""
    across = (nest for nest in stage.nests if nest.axis == stage.row_loop)
    return max((lanes_in(nest, decisions) for nest in across), default=1)


def fitted_reduction(
    stage: Reduction, decisions: Mapping[str, Decision], convention: Convention
) -> Reduction:
    """A tile has as many rows as the teams of a block can take, and holds whole groups of them.

    The count of finished blocks needs a known number of tiles, and their sums merge in even steps.
    """
    summing = (nest for nest in stage.nests if nest.with_role("reduction"))
    lanes = max(lanes_in(nest, decisions) for nest in summing) if stage.is_across else 1
    most = BLOCK_THREADS * lanes // max(row_lanes(stage, decisions), lanes)
    team, parts = max(min(_power_of_two(stage.team), most), 1), stage.parts
    if is_symbolic([stage.lead.extent("parallel")]) or not stage.can_split:
        parts = 1
    elif not stage.atomic:
        parts = 1 if convention.is_stateless else parts
        parts = parts if parts <= MOST_MERGED else 1 << parts.bit_length() - 1
    rows = BLOCK_THREADS // team * lanes
    return replace(stage, team=team, rows=rows, parts=parts, atomic=stage.atomic and parts > 1)
