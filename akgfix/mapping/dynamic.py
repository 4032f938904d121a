"""Map a plan with symbols: each filter one way where its conditions hold, and else another."""

from __future__ import annotations

from collections.abc import Callable
from itertools import zip_longest

from akgfix.ir.graph import Names
from akgfix.mapping.arrange import stages_of
from akgfix.mapping.nest import Strategy, Supply
from akgfix.mapping.schedule import Body, Concurrent, Launch, MappedSchedule
from akgfix.mapping.tasks import either
from akgfix.mapping.waves import footprint, waves
from akgfix.poly import tree
from akgfix.vectorize.plan import Plan

_MOST_STAGES = 64  # in one launch. The parameters of a CUDA kernel hold 4 KB


def for_any_sizes(
    plan: Plan, strategy: Strategy, threaded: Callable[[Body], Body]
) -> MappedSchedule:
    """`threaded` marks the loops of a stage that threads share."""
    supply, filters, stages = Supply(Names(plan.program.buffers)), plan.filters, list[Body]()
    vectors, fallback = (stages_of(one, strategy, supply) for one in (plan, plan.otherwise()))
    for root in tree.filters(plan.root):
        guard = plan.guard(root.statements)
        ways = map(threaded, vectors(root)), map(threaded, fallback(root) if guard else ())
        stages += filter(None, (either(guard, *pair) for pair in zip_longest(*ways, fillvalue=())))
    launches = (
        Launch((Concurrent(tuple(wave[n : n + _MOST_STAGES])),))
        for wave in waves(stages, lambda body: footprint(body, filters))
        for n in range(0, len(wave), _MOST_STAGES)
    )
    return MappedSchedule(
        plan.program, plan.target, tuple(launches), filters, tuple(supply.workspace)
    )
