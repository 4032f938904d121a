"""Lower a plan for a GPU: give each stage a range of blocks, and put the ranges in few launches.

Independent stages share a launch. A little work that depends on them goes to the block that
finishes last, and more than a little needs another launch.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from akgfix.ir.index import Var, tighten
from akgfix.ir.sizes import Extent, always_equal, at_least, is_symbolic, known
from akgfix.mapping import schedule
from akgfix.mapping.block_worker import BlockWorker
from akgfix.mapping.blocks import THREAD, Range, affine_split, in_steps, spread
from akgfix.mapping.buffers import Buffers
from akgfix.mapping.cpu import in_one_thread
from akgfix.mapping.elementwise import GROUPS, elementwise_nest, in_groups
from akgfix.mapping.footprints import footprint_of
from akgfix.mapping.lanes import vectorize, versioned
from akgfix.mapping.nest import all_in_parallel, outer_parallel
from akgfix.mapping.reduction import tile_work
from akgfix.mapping.rewrites import tile
from akgfix.mapping.schedule import Barrier, Body, If, Last, Launch, Node, Unravel
from akgfix.mapping.transpose import transpose_in_blocks
from akgfix.plan.stages import Elementwise, Plan, Reduction, Stage, Transpose, lanes_in
from akgfix.plan.waves import Footprint, waves

# A grid holds 2^31 - 1 blocks, and the parameters of a kernel 4 KB.
_MOST_STAGES, _MOST_BUFFERS = 256, 512


@dataclass(frozen=True, eq=False)
class _Ranges:
    """Those of one stage. They are independent."""

    ranges: Sequence[Range]
    footprint: Footprint

    @cached_property
    def tensors(self) -> frozenset[str]:
        return frozenset(name for _, name in self.footprint.uses)


_Wave = Sequence[_Ranges]


def gpu_launches(plan: Plan, buffers: Buffers) -> tuple[Launch, ...]:
    filters = plan.vectorization.filters
    found = (_ranges(stage, plan, buffers) for stage in plan.stages)
    stages = (_Ranges(ranges, footprint_of(_all_of(ranges), filters)) for ranges in found if ranges)
    in_order = waves(stages, lambda stage: stage.footprint)
    atomic = (stage for stage in plan.stages if isinstance(stage, Reduction) and stage.atomic)
    inits = (placement.statement for stage in atomic for placement in stage.lead.inits)
    cleared = tuple(node for init in inits for node in all_in_parallel(init.loops, [init]))
    launches = [Launch(cleared, by_caller=True)] if cleared else []
    if plan.convention.is_stateless and len(in_order) > 1:
        return (*launches, Launch(_in_one_block(in_order), (Var("_b0", 1),), (THREAD,)))
    return (*launches, *_launches(in_order, filters, plan.last_block_work))


def _ranges(stage: Stage, plan: Plan, buffers: Buffers) -> list[Range]:
    if isinstance(stage, Elementwise):
        return _elementwise(stage, plan)
    if isinstance(stage, Transpose):
        return [transpose_in_blocks(stage, plan, buffers)]
    if isinstance(stage, Reduction):
        worker, part = BlockWorker(stage, plan, buffers), Var("_part", stage.parts)
        work = tile_work(stage, part, worker, plan, buffers)
        return [Range((*worker.tiles, part), work.body, work.gather)]
    (body,) = in_one_thread(stage, plan, buffers)
    return spread(outer_parallel(body)) if body else []


def _elementwise(stage: Elementwise, plan: Plan) -> list[Range]:
    """A thread for each group. A tail of known length gets threads of its own."""
    fused, nest = stage.nest, elementwise_nest(stage)
    lanes = lanes_in(fused, plan.decisions)
    if is_symbolic([fused.innermost.extent]):
        pieces = [tile(nest, fused.innermost, lanes, GROUPS)]
    else:
        pieces = in_groups(nest, fused, plan, list(dict.fromkeys([lanes, 1])))
    ranges = []
    for piece in pieces:
        groups = vectorize(piece.nest, plan)
        groups = groups.around(versioned(groups.body, plan))
        ranges += spread(groups, 1 if piece.first else fused.steps, fused.unroll)
    return ranges


def _all_of(ranges: Sequence[Range]) -> Body:
    return tuple(node for one in ranges for node in one.body + one.finish)


def _ranges_in(stages: Sequence[_Ranges]) -> list[Range]:
    return [one for stage in stages for one in stage.ranges]


def _launches(found: Sequence[_Wave], filters: Mapping[str, int], most: int) -> Iterator[Launch]:
    """`most` is the work, in blocks, that the last block takes on."""
    left = sum(map(len, found))
    for number, wave in enumerate(found, 1):
        left -= len(wave)
        later = [stage for rest in found[number:] for stage in rest] if left <= most else []
        fit_together = later and len(list(_within_limits([*wave, *later]))) == 1
        if fit_together and _suit_one_block(later, _awaited(wave, later), most):
            yield _launch(wave, found[number:], filters)
            return
        yield from (_launch(stages, [], filters) for stages in _within_limits(wave))


def _awaited(wave: _Wave, followers: Sequence[_Ranges]) -> list[_Ranges]:
    return [s for s in wave if any(s.footprint.conflicts_with(f.footprint) for f in followers)]


def _suit_one_block(followers: Sequence[_Ranges], awaited: Sequence[_Ranges], most: int) -> bool:
    ranges, leading = _ranges_in(followers), _ranges_in(awaited)
    is_small = at_least(most, sum(one.count for one in ranges))
    fits = schedule.shared_bytes(_all_of(ranges)) <= schedule.SHARED_BYTES
    has_last = at_least(sum(one.count for one in leading), 1)
    return is_small and fits and has_last and not any(one.finish for one in ranges)


def _within_limits(wave: _Wave) -> Iterator[list[_Ranges]]:
    launch: list[_Ranges] = []
    buffers: frozenset[str] = frozenset()
    for stage in wave:
        if launch and (len(launch) == _MOST_STAGES or len(buffers | stage.tensors) > _MOST_BUFFERS):
            yield launch
            launch, buffers = [], frozenset()
        launch.append(stage)
        buffers |= stage.tensors
    yield launch


def _launch(stages: _Wave, later: Sequence[_Wave], filters: Mapping[str, int]) -> Launch:
    """The blocks that `later` waits for come first, and then those that take longest."""
    awaited = _awaited(stages, [stage for wave in later for stage in wave])
    leading, others = _ranges_in(awaited), _ranges_in([s for s in stages if s not in awaited])
    ranges = leading + sorted(others, key=lambda one: -schedule.work(one.body))
    block = Var("_b0", sum(one.count for one in ranges))
    first: Extent = 0
    body: list[Node] = []
    lasts = []
    for one in ranges:
        number = block.index - first
        work = Unravel(number, one.blocks, one.body)
        if affine_split(one.blocks)[0]:  # the prover follows such a one only as an outermost node
            body.append(work)
        else:
            blocks = "block" if always_equal(one.count, 1) else "blocks"
            remark = f"{schedule.filters_in(one.body, filters)}: {one.count:,} {blocks}"
            body.append(If((tighten([number, one.count - 1 - number]),), (work,), remark=remark))
        if one.finish:
            group, part = one.blocks
            lasts.append(Last(first, group, part.extent, one.finish))
        first += one.count
    if later:
        size = sum(one.count for one in leading)
        lasts.append(Last(0, Var("_all", 1), size, _in_one_block(later)))
    return Launch((*body, *lasts), (block,), (THREAD,))


def _in_one_block(later: Sequence[_Wave]) -> Body:
    body: Body = ()
    for wave in later:
        if body:
            body += (Barrier(),)
        for one in _ranges_in(wave):
            turn = Var("_turn", known(one.count))
            work: Body = (Unravel(turn.index, one.blocks, one.body),)
            if turn.static_extent > 1 and schedule.shared_bytes(one.body):
                work += (Barrier(),)  # the next turn takes the same memory
            body += in_steps(turn, work, 1)
    return body
