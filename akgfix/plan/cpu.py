"""The choices that suit a CPU: tiles, groups side by side, short sums, threads and streaming."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from akgfix.ir.dtypes import DType
from akgfix.ir.expr import walk
from akgfix.ir.index import Guard, constant
from akgfix.ir.sizes import Extent, always_equal, ceil_div, is_symbolic, nominal, product
from akgfix.ir.targets import Target
from akgfix.plan.overrides import Followed
from akgfix.plan.rows import Group
from akgfix.plan.stages import (
    Around,
    Elementwise,
    FusedNest,
    Reduction,
    Stage,
    Transpose,
    lanes_in,
    nests_of,
    statements_of,
)
from akgfix.plan.transposes import element_size
from akgfix.plan.waves import footprint, waves
from akgfix.poly.program import Program
from akgfix.vectorize.decision import Decision

FEWEST_LANES = 4  # that are worth a vector
LEAST_THREADED = 1 << 15  # instructions; fewer are done sooner than threads can be woken
LEAST_PART = 1 << 15  # terms that are worth a partial result
_LEAST_ROW_PART = 64  # and of each row
_TASKS = 16  # worth having for the threads

_SIDE_BY_SIDE = 4  # registers that go through a chain of operations, to hide its latency
_SHORT_CHAIN, _LONG_CHAIN = 8, 48  # operations
_FUNCTIONS, _FUNCTION = ("exp", "tanh", "div", "quotient", "sqrt"), 8  # each counts as so many

_BLOCK = 8  # rows and columns that are transposed in registers
_TILE_BYTES = 256  # of a side of a transpose's tile
_COLUMNS = 2048  # totals that stay in the L1 cache while rows stream past
_MOST_ROWS, _MOST_SYMBOLIC_ROWS = 64, 16  # of a tile
_L1_TERMS, _L2_TERMS = 1 << 11, 1 << 15  # of a tile whose rows later nests read again
_SYMBOLIC_TERMS = 256  # what a row of unknown length is taken to have
_STEPS, _STEPS_AT_ANY_SIZE = 12, 8  # of a short sum, that float32 is exact enough for
_STREAMS = 8  # that a sum of columns reads at a time

_CACHED_BYTES = 24 << 20  # a kernel that touches more finds none of it in the caches next time
_LEAST_STREAMED = 1 << 20
_MOST_STREAMED = 3  # at a time. More have overrun the write-combining buffers, at 5 times the cost


def may_revisit(group: Group) -> bool:
    return not group.is_across and (group.lead.rows >= _TASKS or group.lead.size < LEAST_PART)


def register_lanes(dtypes: Iterable[DType], target: Target) -> int:
    """The lanes of one register, for values of these types. A half is computed as a float32."""
    size = max((max(d.size, 4) if d.is_float else d.size for d in dtypes), default=1)
    return max(target.vector_bytes // size, FEWEST_LANES)


def _streams(nest: FusedNest) -> int:
    """The tensors of which each iteration touches another element."""
    return len({a.tensor for _, a, at in nest.addresses() if len(at.loops) >= len(nest.loops)})


def _registers_wanted(nest: FusedNest) -> int:
    length = sum(_FUNCTION if call.function in _FUNCTIONS else 1 for call in nest.calls)
    return _SIDE_BY_SIDE if length > _SHORT_CHAIN and len(nest.calls) <= _LONG_CHAIN else 1


def _registers_of_a_group(nest: FusedNest, lanes: int, target: Target) -> int:
    dtypes = {node.dtype for call in nest.calls for node in (call, *call.args)}
    dtypes |= {reduction.write.tensor.dtype for reduction in nest.reductions}
    return ceil_div(lanes, register_lanes(dtypes, target))


def _groups(nest: FusedNest, lanes: int, target: Target) -> int:
    """Fewer, where many would be left over."""
    wanted = max(_registers_wanted(nest) // _registers_of_a_group(nest, lanes, target), 1)
    count = nominal(nest.innermost.extent) // lanes
    while wanted > 1 and count % wanted and count < 16 * wanted:
        wanted //= 2
    return wanted


def _unroll(nest: FusedNest, lanes: int, target: Target) -> int:
    if len(nest.loops) > 1 and is_symbolic([nest.innermost.extent]):
        return 1  # each row would first have to find its way into the copies
    if len(nest.calls) + _streams(nest) > _SHORT_CHAIN or _registers_wanted(nest) > 1:
        return 1
    return max(_SIDE_BY_SIDE // _registers_of_a_group(nest, lanes, target), 1)


def _is_repeatable(nest: FusedNest, decisions: Mapping[str, Decision], target: Target) -> bool:
    """A vector may start anywhere, and run iterations again: nothing it read is overwritten."""
    read, axis = set(), nest.innermost.name
    for placement in nest.placements:
        statement, decision = placement.statement, decisions[placement.statement.name]
        read |= {access.tensor for access in statement.accesses[:-1]}
        if statement.write.tensor in read or placement.inside or not decision.runs_tail:
            return False
        for access, width in zip(statement.accesses, decision.widths, strict=True):
            is_plain = always_equal(placement.placed(access.address).step(axis), 1)
            if width > 1 and (access.guard or not is_plain):
                return False
    return not target.aligned


def _in_vectors(nest: FusedNest, decisions: Mapping[str, Decision], target: Target) -> FusedNest:
    """For a nest without a reduction."""
    lanes = lanes_in(nest, decisions)
    # A single loop is shared among threads, and two of them would then store the same elements.
    may_overlap = len(nest.loops) > 1 and nominal(nest.innermost.extent % lanes) > 1
    return replace(
        nest,
        groups=_groups(nest, lanes, target),
        unroll=_unroll(nest, lanes, target),
        overlaps=may_overlap and _is_repeatable(nest, decisions, target),
    )


def elementwise(stage: Elementwise, followed: Followed, target: Target) -> Elementwise:
    return replace(stage, nest=_in_vectors(stage.nest, followed.decisions, target))


def is_worth_tiles(stage: Transpose, followed: Followed, target: Target) -> bool:
    sides = (stage.across.extent, stage.nest.innermost.extent)
    is_wide = min(map(nominal, sides)) >= FEWEST_LANES
    return is_wide and _is_repeatable(stage.nest, followed.decisions, target)


def transpose(stage: Transpose, followed: Followed, target: Target) -> Transpose:
    """The crossed reads are transposed into a tile in the L1 cache, a square block at a time."""
    nest, size = stage.nest, element_size(stage)
    shortest = min(nominal(stage.across.extent), nominal(nest.innermost.extent))
    block = min(_BLOCK if shortest >= _BLOCK else FEWEST_LANES, target.vector_bytes // size)
    side, lanes = _TILE_BYTES // size, lanes_in(nest, followed.decisions)
    return replace(
        stage,
        nest=replace(nest, unroll=_unroll(nest, lanes, target)),
        rows=max(side // len(stage.crossed) // block, 1) * block,
        columns=side,
        read_lanes=block,
    )


def reduction(
    stage: Reduction, followed: Followed, target: Target, pinned: frozenset[str], is_nested: bool
) -> tuple[Reduction, Followed]:
    """Memory is read in its own order, a tile of rows at a time, and added up in short sums."""
    nests = tuple(_of_reduction(stage, nest, followed.decisions, target) for nest in stage.nests)
    stage = replace(stage, nests=nests)
    rows = _rows(stage)
    once_a_row = [s for nest in nests if not nest.with_role("reduction") for s in nest.statements]
    lanes = max((followed.decisions[s.name].lanes for s in once_a_row), default=1)
    if rows < lanes and not _has_room_for(lanes, stage):
        free = [statement for statement in once_a_row if statement.name not in pinned]
        wins = "it runs between two passes over its row, which so stays in the cache"
        followed = followed.with_at_most(1, free, wins)
    stage = fitted_reduction(replace(stage, rows=rows), followed.decisions)
    parts = 1 if is_nested or not stage.can_split else _parts(stage, followed.decisions)
    return replace(stage, parts=parts), followed


def _of_reduction(
    stage: Reduction, nest: FusedNest, decisions: Mapping[str, Decision], target: Target
) -> FusedNest:
    lanes = lanes_in(nest, decisions)
    if not nest.with_role("reduction"):
        return nest
    if not nest.reductions:
        return _in_vectors(nest, decisions, target)
    groups, streams = _groups(nest, lanes, target), _streams(nest)
    count = nest.with_role("reduction")[-1].extent // (1 if stage.is_across else lanes * groups)
    most = max(_STREAMS // max(streams, 1), 2) if stage.is_across else _STEPS
    even = (n for n in range(most, most // 2, -1) if not count % n)
    steps = max(nominal(count), 1) if nominal(count) <= most else next(even, most)
    if is_symbolic([nest.extent("reduction")]):
        steps = min(steps, _STEPS_AT_ANY_SIZE)
    is_light = streams <= 4 and groups * _registers_of_a_group(nest, lanes, target) == 1
    return replace(nest, groups=groups, steps=steps, unroll=steps if is_light else 1)


def _terms(stage: Reduction) -> int:
    terms = stage.lead.extent("reduction")
    return _SYMBOLIC_TERMS if is_symbolic([terms]) else nominal(terms)


def _outer_rows(stage: Reduction) -> int:
    return nominal(product(var.extent for var in stage.lead.with_role("parallel")[:-1]))


def _rows(stage: Reduction) -> int:
    """Of tiles that are about equal."""
    order, loop = list(stage.lead.loops), stage.row_loop
    if stage.is_across:
        most = _COLUMNS // max(len(stage.lead.reductions), 1)
    else:
        is_strided = (
            loop in order
            and order.index(loop) < len(order) - 1
            and (order.index(stage.lead.with_role("reduction")[0]) < order.index(loop))
        )
        most = _MOST_SYMBOLIC_ROWS if is_symbolic([loop.extent]) else _MOST_ROWS
        most = most if is_strided else min(_L1_TERMS // _terms(stage), most)
        most = max(min(most, nominal(loop.extent) // ceil_div(_TASKS, _outer_rows(stage))), 1)
    if is_symbolic([loop.extent]):
        return most
    return ceil_div(nominal(loop.extent), ceil_div(nominal(loop.extent), most))


def _has_room_for(rows: int, stage: Reduction) -> bool:
    """So many rows in a tile leave work for all threads, and can be read again from a cache."""
    is_shared = nominal(stage.lead.size) >= LEAST_PART
    has_tasks = nominal(stage.lead.extent("parallel")) >= _TASKS * rows or not is_shared
    return stage.can_split or (has_tasks and rows * _terms(stage) <= _L2_TERMS)


def _parts(stage: Reduction, decisions: Mapping[str, Decision]) -> int:
    lead = stage.lead
    if is_symbolic([lead.extent("parallel")]):
        return 1
    tasks = _outer_rows(stage) * ceil_div(nominal(stage.row_loop.extent), stage.rows)
    first, *others = lead.with_role("reduction")
    if is_symbolic([lead.size]):  # the code uses them only at sizes that are worth it
        return max(_TASKS // tasks, 1)
    step = 1 if stage.is_across else lanes_in(lead, decisions) * lead.groups
    pieces = nominal(first.extent) // (1 if others else step * lead.steps)
    most = min(nominal(lead.size) // LEAST_PART // tasks, _terms(stage) // _LEAST_ROW_PART)
    return max(min(_TASKS // tasks, most, pieces), 1)


def fitted_reduction(stage: Reduction, decisions: Mapping[str, Decision]) -> Reduction:
    """A tile holds whole groups of all nests whose lanes lie across rows."""
    across = (nest for nest in stage.nests if nest.axis == stage.row_loop)
    step = max((lanes_in(nest, decisions) * nest.groups for nest in across), default=1)
    return replace(stage, rows=ceil_div(stage.rows, step) * step)


def instructions(stage: Stage, decisions: Mapping[str, Decision]) -> Extent:
    """A rough count."""
    if isinstance(stage, Around):
        return stage.loop.extent * sum(instructions(inner, decisions) for inner in stage.stages)
    total: Extent = 0
    for nest in nests_of(stage):
        stores = (placement.statement.store for placement in nest.placements)
        length = sum(1 for store in stores if store for _ in walk(store.roots))
        total += length * ceil_div(nest.size, lanes_in(nest, decisions) * nest.groups)
    return total


def with_threads(
    stages: Sequence[Stage], decisions: Mapping[str, Decision], filters: Mapping[str, int]
) -> list[Stage]:
    """Once the threads are awake for a wave, they may as well share its smaller stages too.

    A stage of symbolic size gets them, and the code then asks whether the sizes are worth it.
    """

    def touches(stage: Stage) -> Iterable[tuple]:  # type: ignore[type-arg]
        return ((s, access) for s in statements_of(stage) for access in s.accesses)

    counts = {stage: instructions(stage, decisions) for stage in stages}
    shared = {stage for stage in stages if is_symbolic([counts[stage]])}
    for wave in waves(stages, lambda stage: footprint(touches(stage), filters)):
        if sum(nominal(counts[stage]) for stage in wave) >= LEAST_THREADED:
            shared.update(s for s in wave if 16 * nominal(counts[s]) >= LEAST_THREADED)
    return [replace(stage, threads=stage in shared) for stage in stages]


def worth_threads(stage: Stage, decisions: Mapping[str, Decision]) -> Guard:
    """The sizes at which a stage that has threads wakes them."""
    count = instructions(stage, decisions)
    return (constant(count - LEAST_THREADED),) if is_symbolic([count]) else ()


def worth_parts(stage: Reduction) -> Guard:
    """The sizes at which a reduction is done in its parts."""
    size = stage.lead.size
    return (constant(size - 4 * LEAST_PART),) if stage.parts > 1 and is_symbolic([size]) else ()


def streamed(program: Program, stages: Sequence[Stage]) -> frozenset[str]:
    """Large results of a kernel that is known to be too large for the caches."""
    sizes = {name: tensor.nbytes for name, tensor in program.buffers.items()}
    if is_symbolic(sizes.values()) or sum(map(nominal, sizes.values())) < _CACHED_BYTES:
        return frozenset()
    large = {name for name in program.results if nominal(sizes[name]) >= _LEAST_STREAMED}
    written = ({s.write.tensor.name for s in statements_of(stage)} & large for stage in stages)
    return frozenset(large.difference(*(names for names in written if len(names) > _MOST_STREAMED)))
