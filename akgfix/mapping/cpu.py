"""Map a plan to a CPU. A launch holds independent stages, whose outer loops the threads share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from akgfix.ir.expr import walk
from akgfix.ir.graph import Names
from akgfix.ir.sizes import at_least, nominal
from akgfix.mapping.arrange import arrange
from akgfix.mapping.dynamic import for_any_sizes
from akgfix.mapping.fused import cpu_rows, cpu_sweeps
from akgfix.mapping.fused.groups import groups_of
from akgfix.mapping.fused.items import Layout
from akgfix.mapping.fused.regular import regular_statements, with_values_inlined
from akgfix.mapping.fused.sweeps import sweeps_of
from akgfix.mapping.lazy import with_lazy_nms
from akgfix.mapping.nest import Strategy, Supply
from akgfix.mapping.schedule import (
    Body,
    Concurrent,
    If,
    Item,
    Launch,
    Loop,
    MappedSchedule,
    children,
)
from akgfix.mapping.waves import footprint, waves
from akgfix.poly.program import Program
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
_LEAST_THREADED = 1 << 15  # instructions; fewer are done sooner than threads can be woken
_ENOUGH_TRIPS = 64  # to balance the threads without collapsing further loops
_CACHED_BYTES = 24 << 20  # a kernel that touches more finds none of it in the caches next time
_LEAST_STREAMED = 1 << 20


def on_cpu(plan: Plan) -> MappedSchedule:
    plan = with_lazy_nms(plan)
    if plan.program.symbols:
        return for_any_sizes(
            plan, _CPU, lambda s: _threaded(s) if _instructions(s) >= _LEAST_THREADED else s
        )
    names, filters = regular_statements(plan), plan.filters
    program = with_values_inlined(plan.program, names, lambda producer: producer.box_size == 1)
    layout = Layout(program, plan.target, Supply(Names(plan.program.buffers)))
    stages = arrange(plan, _CPU, layout.supply, names)
    sweeps = sweeps_of([s for s in program.statements if s.name in names], plan.decisions)
    for group in groups_of(sweeps, cpu_rows.may_revisit):
        if group.lead.starts:
            stages += cpu_rows.by_rows(layout, group)
        else:
            stages += cpu_sweeps.elementwise(layout, group.lead)
    launches = map(_launch, waves(stages, lambda body: footprint(body, filters)))
    workspace, streamed = tuple(layout.supply.workspace), _streamed(program, stages)
    return MappedSchedule(program, plan.target, tuple(launches), filters, workspace, streamed)


def _streamed(program: Program, stages: Iterable[Body]) -> frozenset[str]:
    """Large results that are never loaded: whatever reads one has just computed it."""
    if sum(tensor.nbytes for tensor in program.buffers.values()) < _CACHED_BYTES:
        return frozenset()
    large = {name for name in program.results if program.buffers[name].nbytes >= _LEAST_STREAMED}
    return frozenset(large.difference(*map(_loaded, stages)))


def _loaded(body: Body) -> set[str]:
    loaded, stored = set(), set()
    for node in body:
        if isinstance(node, Item):
            places = [(a.tensor.name, node.placed(a.address)) for a in node.accesses]
            loaded |= {name for name, address in places[:-1] if (name, address) not in stored}
            stored.add(places[-1])
        else:
            loaded |= _loaded(children(node))
    return loaded


def _launch(stages: Sequence[Body]) -> Launch:
    """Once the threads are awake, they may as well share the smaller stages too."""
    if sum(map(_instructions, stages)) >= _LEAST_THREADED:
        stages = [_threaded(s) if 16 * _instructions(s) >= _LEAST_THREADED else s for s in stages]
    return Launch((Concurrent(tuple(stages)),))


def _instructions(body: Body) -> int:
    """A rough count."""
    total = 0
    for node in body:
        if isinstance(node, Item):
            store = node.statement.store
            total += (
                len(node.accesses) if node.transfer or not store else len(list(walk(store.roots)))
            )
        elif isinstance(node, If):
            total += max(_instructions(node.body), _instructions(node.otherwise))
        elif isinstance(node, Loop) and node.kind != "lanes":
            total += nominal(node.var.extent) * _instructions(node.body)
        else:
            total += _instructions(children(node))
    return total


def _threaded(body: Body) -> Body:
    """Give the threads the outermost, perfectly nested parallel loops of constant length."""
    loops: list[Loop] = []
    while len(body) == 1 and isinstance(loop := body[0], Loop) and loop.kind == "parallel":
        if loops and (
            _is_cut(loop) or at_least(math.prod(x.var.extent for x in loops), _ENOUGH_TRIPS)
        ):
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
