"""Map a plan to a CPU: each stage is a launch, and OpenMP's threads share its outer loops."""

from __future__ import annotations

import math
from dataclasses import replace

from akgfix.mapping.arrange import arrange
from akgfix.mapping.nest import Strategy
from akgfix.mapping.schedule import Body, If, Launch, Loop, MappedSchedule, work
from akgfix.vectorize.plan import Plan

_CPU = Strategy(
    threads=8,
    share=256,
    coalesces=False,
    fuses_nests=True,
    atomic_scatters=False,
    column_tile=1024,  # they stay in L1 while rows stream past
    transpose_tile=32,
)
_LEAST_THREADED = 1 << 15  # items; less work is done sooner than threads can be woken
_ENOUGH_TRIPS = 64  # to balance the threads without collapsing further loops
_STREAMED_BYTES = 8 << 20


def on_cpu(plan: Plan) -> MappedSchedule:
    stages, workspace = arrange(plan, _CPU)
    launches = tuple(
        Launch(_threaded(stage.body), remark=f"filter {stage.filter}") for stage in stages
    )
    program = plan.program
    read = {a.tensor.name for s in program.statements for a in s.accesses if not a.is_write}
    large = (t.name for t in (*program.buffers.values(), *workspace) if t.nbytes >= _STREAMED_BYTES)
    streamed = frozenset(large) - read
    return MappedSchedule(program, plan.target, launches, plan.filters, workspace, streamed)


def _threaded(body: Body) -> Body:
    """Give the threads the outermost, perfectly nested parallel loops of constant length."""
    if work(body) < _LEAST_THREADED:
        return body
    loops: list[Loop] = []
    while len(body) == 1 and isinstance(loop := body[0], Loop) and loop.kind == "parallel":
        if loops and (_is_cut(loop) or math.prod(x.var.extent for x in loops) >= _ENOUGH_TRIPS):
            break
        loops.append(loop)
        body = loop.body
    for loop in reversed(loops):
        body = (replace(loop, kind="threads", body=body),)
    return body


def _is_cut(loop: Loop) -> bool:
    """A condition on all of its body shortens it."""
    first = loop.body[0]
    return len(loop.body) == 1 and isinstance(first, If) and not first.otherwise
