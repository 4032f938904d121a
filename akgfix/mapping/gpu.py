"""Map a plan to a GPU: share its stages among launches, blocks and threads.

Stages that depend on each other go to different launches, so none needs a barrier.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from akgfix.ir.index import Index, Var, tighten
from akgfix.mapping import schedule
from akgfix.mapping.arrange import Stage, arrange
from akgfix.mapping.nest import Strategy
from akgfix.mapping.schedule import Body, If, Launch, Loop, MappedSchedule, Unravel, guarded
from akgfix.mapping.tasks import nested
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Plan

_GPU = Strategy(threads=1 << 16, share=8, coalesces=True, fuses_nests=False, atomic_scatters=True)
THREAD = Var("_t0", 256)
MOST_BLOCKS = 1 << 22  # of one stage; past that, each thread takes several iterations
# A grid holds 2^31 - 1 blocks, and the parameters of a kernel 4 KB.
_MOST_STAGES, _MOST_BUFFERS = 256, 512


@dataclass(frozen=True, eq=False)
class _Range:
    """One stage, on blocks of its own. A thread runs `body` for one iteration of `loops`."""

    filter: int
    loops: tuple[Var, ...]  # outermost first, so that the last moves with the thread
    body: Body
    uses: frozenset[str]
    writes: frozenset[str]

    @property
    def threads(self) -> int:
        return math.prod(var.extent for var in self.loops)

    @property
    def blocks(self) -> int:
        return min(-(-self.threads // THREAD.extent), MOST_BLOCKS)


def on_gpu(plan: Plan) -> MappedSchedule:
    if plan.target.name != "cuda":
        raise UnsupportedError(f"CUDA needs a plan for cuda, not one for {plan.target.name}")
    stages, workspace = arrange(plan, _GPU)
    waves = _waves([_range(stage) for stage in stages])
    launches = tuple(_launch(ranges) for wave in waves for ranges in _within_limits(wave))
    return MappedSchedule(plan.program, plan.target, launches, plan.filters, workspace)


def _range(stage: Stage) -> _Range:
    """Threads take the outermost parallel loops, with the conditions that lie between them."""
    loops: list[Var] = []
    conditions: list[Index] = []
    body = stage.body
    while len(body) == 1:
        node = body[0]
        if isinstance(node, Loop) and node.kind == "parallel":
            loops.append(node.var)
        elif isinstance(node, If) and len(node.cases) == 1 and not node.otherwise:
            conditions += node.cases[0]
        else:
            break
        body = node.body
    uses, writes = frozenset(schedule.global_tensors(body)), schedule.written(body)
    return _Range(stage.filter, tuple(loops), guarded(tuple(conditions), body), uses, writes)


def _waves(ranges: Sequence[_Range]) -> list[list[_Range]]:
    """Each stage joins the first wave after those of its filter that it depends on."""
    waves: list[list[_Range]] = []
    last_use: dict[tuple[int, str], int] = {}
    last_write: dict[tuple[int, str], int] = {}
    for stage in ranges:
        earlier = [last_write.get((stage.filter, name), -1) for name in stage.uses]
        earlier += [last_use.get((stage.filter, name), -1) for name in stage.writes]
        wave = max(earlier, default=-1) + 1
        if wave == len(waves):
            waves.append([])
        waves[wave].append(stage)
        last_write |= {(stage.filter, name): wave for name in stage.writes}
        for name in stage.uses:
            last_use[stage.filter, name] = max(wave, last_use.get((stage.filter, name), 0))
    return waves


def _within_limits(wave: list[_Range]) -> Iterator[list[_Range]]:
    launch: list[_Range] = []
    buffers: frozenset[str] = frozenset()
    for stage in wave:
        if launch and (len(launch) == _MOST_STAGES or len(buffers | stage.uses) > _MOST_BUFFERS):
            yield launch
            launch, buffers = [], frozenset()
        launch.append(stage)
        buffers |= stage.uses
    yield launch


def _launch(ranges: Sequence[_Range]) -> Launch:
    block, first, body = Var("_b0", sum(stage.blocks for stage in ranges)), 0, []
    for stage in ranges:
        number = block.index - first
        remark = f"filter {stage.filter}: {stage.threads:,} thread{'s' * (stage.threads > 1)}"
        guard = tighten([number, stage.blocks - 1 - number])
        body.append(If((guard,), _on_threads(stage, number), remark=remark))
        first += stage.blocks
    return Launch(tuple(body), (block,), (THREAD,))


def _on_threads(stage: _Range, block: Index) -> Body:
    """`block` counts from the stage's first."""
    launched = stage.blocks * THREAD.extent
    lap = Var("_lap", -(-stage.threads // launched))
    number = lap.index * launched + block * THREAD.extent + THREAD.index
    return nested([(lap, "serial")], [Unravel(number, stage.loops, stage.body)])
