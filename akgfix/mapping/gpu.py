"""Map a plan to a GPU: give each stage a range of blocks, and put the ranges in few launches.

Independent stages share a launch. A little work that depends on them goes to the block that
finishes last, and more than a little needs another launch.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from akgfix.ir.graph import Names
from akgfix.ir.index import Var, tighten
from akgfix.mapping import schedule
from akgfix.mapping.arrange import arrange
from akgfix.mapping.dynamic import for_any_sizes
from akgfix.mapping.fused import gpu_rows, gpu_sweeps
from akgfix.mapping.fused.gpu_sweeps import THREAD, Range
from akgfix.mapping.fused.groups import groups_of
from akgfix.mapping.fused.items import Layout
from akgfix.mapping.fused.regular import regular_statements, with_values_inlined
from akgfix.mapping.fused.sweeps import sweeps_of
from akgfix.mapping.nest import Strategy, Supply
from akgfix.mapping.schedule import (
    Barrier,
    Body,
    If,
    Last,
    Launch,
    Loop,
    MappedSchedule,
    Unravel,
)
from akgfix.mapping.tasks import all_in_parallel, nested, outer_parallel
from akgfix.mapping.waves import Footprint, filters_in, footprint, waves
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Plan

_GPU = Strategy(threads=1 << 16, share=8, coalesces=True, fuses_nests=False, atomic_scatters=True)
# A grid holds 2^31 - 1 blocks, and the parameters of a kernel 4 KB.
_MOST_STAGES, _MOST_BUFFERS = 256, 512
_MOST_IN_LAST = 32  # blocks' worth of work; another launch would be done sooner than more


@dataclass(frozen=True, eq=False)
class _Stage:
    """Independent ranges."""

    ranges: Sequence[Range]
    footprint: Footprint

    @cached_property
    def tensors(self) -> frozenset[str]:
        return frozenset(name for _, name in self.footprint.uses)


def on_gpu(plan: Plan, zeroed: Collection[str] = (), is_stateless: bool = False) -> MappedSchedule:
    """The caller promises to clear the tensors in `zeroed` before each run.

    Stateless code is one launch that keeps no count of finished blocks, so its runs may overlap.
    Its blocks share a reduction only by atomics, and stages that wait for others get one block.
    """
    if plan.target.name != "cuda":
        raise UnsupportedError(f"CUDA needs a plan for cuda, not one for {plan.target.name}")
    if plan.program.symbols:
        return for_any_sizes(plan, _GPU, _shared_by_all)
    names, filters = regular_statements(plan), plan.filters
    program = with_values_inlined(plan.program, names, lambda _: True)
    layout = Layout(program, plan.target, Supply(Names(plan.program.buffers)))
    found = [[_range(layout, body)] for body in arrange(plan, _GPU, layout.supply, names)]
    cleared: Body = ()
    sweeps = sweeps_of([s for s in program.statements if s.name in names], plan.decisions)
    for group in groups_of(sweeps, gpu_rows.may_revisit):
        if not group.lead.starts:
            found.append(gpu_sweeps.elementwise(layout, group.lead))
            continue
        atomic = gpu_rows.can_add_atomically(group, program, zeroed)
        rows = gpu_rows.Rows(layout, group, atomic, may_split=atomic or not is_stateless)
        found.append([rows.range()])
        for start in group.lead.starts if rows.atomic else ():
            cleared += all_in_parallel(start.loops, [start])
    stages = [_Stage(ranges, footprint(_all_of(ranges), filters)) for ranges in found]
    launches = [Launch(cleared, by_caller=True)] * bool(cleared)
    in_order = waves(stages, lambda stage: stage.footprint)
    if is_stateless and len(in_order) > 1:
        launches.append(Launch(_in_one_block(in_order), (Var("_b0", 1),), (THREAD,)))
    else:
        launches += _launches(in_order, filters, plan.is_free)
    workspace = tuple(layout.supply.workspace)
    return MappedSchedule(program, plan.target, tuple(launches), filters, workspace)


def _shared_by_all(body: Body) -> Body:
    """With symbols there are no ranges of blocks. All threads share each stage's outer loops."""
    loops, body = outer_parallel(body)
    for var in reversed(loops):
        body = (Loop(var, "threads", body),)
    return body


def _all_of(ranges: Sequence[Range]) -> Body:
    return tuple(node for one in ranges for node in one.body + one.finish)


def _range(layout: Layout, body: Body) -> Range:
    """Threads take the outermost parallel loops, with the conditions that lie between them."""
    loops, body = outer_parallel(body)
    blocks = -(-math.prod(var.extent for var in loops) // THREAD.extent)
    block = layout.supply.loop(min(blocks, gpu_sweeps.MOST_BLOCKS))
    lap = layout.supply.loop(-(-blocks // block.extent))
    number = (lap.index * block.extent + block.index) * THREAD.extent + THREAD.index
    work = Unravel(number, tuple(loops), body)
    return Range((block,), nested([(lap, "serial")], [work]))


def _launches(
    found: list[list[_Stage]], filters: Mapping[str, int], is_free: bool
) -> Iterator[Launch]:
    left = sum(map(len, found))
    for number, wave in enumerate(found, 1):
        left -= len(wave)
        later = (
            [stage for rest in found[number:] for stage in rest] if left <= _MOST_IN_LAST else []
        )
        if (
            later
            and is_free
            and _suit_one_block(later)
            and len(list(_within_limits(wave + later))) == 1
        ):
            yield _launch(wave, found[number:], filters)
            return
        yield from (_launch(stages, [], filters) for stages in _within_limits(wave))


def _suit_one_block(stages: Sequence[_Stage]) -> bool:
    ranges = [one for stage in stages for one in stage.ranges]
    is_small = sum(one.count for one in ranges) <= _MOST_IN_LAST
    fits = schedule.shared_bytes(_all_of(ranges)) <= schedule.SHARED_BYTES
    return is_small and fits and not any(one.finish for one in ranges)


def _within_limits(wave: Sequence[_Stage]) -> Iterator[list[_Stage]]:
    launch: list[_Stage] = []
    buffers: frozenset[str] = frozenset()
    for stage in wave:
        if launch and (len(launch) == _MOST_STAGES or len(buffers | stage.tensors) > _MOST_BUFFERS):
            yield launch
            launch, buffers = [], frozenset()
        launch.append(stage)
        buffers |= stage.tensors
    yield launch


def _launch(
    stages: Sequence[_Stage], later: Sequence[Sequence[_Stage]], filters: Mapping[str, int]
) -> Launch:
    """The blocks that `later` waits for come first, and then those that take longest."""
    followers = [stage for wave in later for stage in wave]
    awaited = [s for s in stages if any(s.footprint.conflicts_with(f.footprint) for f in followers)]
    others = [one for stage in stages if stage not in awaited for one in stage.ranges]
    leading = [one for stage in awaited for one in stage.ranges]
    ranges = leading + sorted(others, key=lambda one: -schedule.work(one.body))
    block, first = Var("_b0", sum(one.count for one in ranges)), 0
    body: list[schedule.Node] = []
    lasts = []
    for one in ranges:
        number = block.index - first
        remark = f"{filters_in(one.body, filters)}: {one.count:,} block{'s' * (one.count > 1)}"
        guard = tighten([number, one.count - 1 - number])
        body.append(If((guard,), (Unravel(number, one.blocks, one.body),), remark=remark))
        if one.finish:
            cohort, part = one.blocks
            lasts.append(Last(first, cohort, part.extent, one.finish))
        first += one.count
    if later:
        size = sum(one.count for one in leading)
        lasts.append(Last(0, Var("_all", 1), size, _in_one_block(later)))
    return Launch((*body, *lasts), (block,), (THREAD,))


def _in_one_block(later: Sequence[Sequence[_Stage]]) -> Body:
    body: Body = ()
    for wave in later:
        body += (Barrier(),) * bool(body)
        for one in (one for stage in wave for one in stage.ranges):
            turn = Var("_turn", one.count)
            reuses_memory = one.count > 1 and schedule.shared_bytes(one.body)
            work: Body = (Unravel(turn.index, one.blocks, one.body),)
            body += nested([(turn, "serial")], work + (Barrier(),) * bool(reuses_memory))
    return body
