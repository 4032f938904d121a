"""Lower a plan for a CPU. A launch holds independent stages, whose outer loops threads share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from akgfix.ir.index import Guard, Var
from akgfix.ir.sizes import at_least, is_symbolic, product
from akgfix.mapping.buffers import Buffers
from akgfix.mapping.elementwise import elementwise_nest, in_vectors, serial
from akgfix.mapping.footprints import footprint_of
from akgfix.mapping.lanes import versioned
from akgfix.mapping.nest import Level, Nest, in_parallel
from akgfix.mapping.reduction import tile_work
from akgfix.mapping.schedule import Body, Concurrent, If, Launch, Loop, either, guarded
from akgfix.mapping.thread_worker import ThreadWorker
from akgfix.mapping.transpose import transpose_in_thread
from akgfix.plan.cpu import worth_parts, worth_threads
from akgfix.plan.stages import Around, Elementwise, Plan, Reduction, Serial, Stage
from akgfix.plan.waves import waves

_ENOUGH_TRIPS = 64  # to balance the threads without collapsing further loops


@dataclass(frozen=True, eq=False)
class _Branch:
    body: Body
    threads_if: Guard | None  # None for never


def cpu_launches(plan: Plan, buffers: Buffers) -> tuple[Launch, ...]:
    branches = (branch for stage in plan.stages for branch in _branches(stage, plan, buffers))
    filters = plan.vectorization.filters
    return tuple(map(_launch, waves(branches, lambda one: footprint_of(one.body, filters))))


def _branches(stage: Stage, plan: Plan, buffers: Buffers) -> Iterator[_Branch]:
    bulk, *rest = in_one_thread(stage, plan, buffers)
    if (threaded := _threaded(bulk)) and stage.threads:
        yield _Branch(threaded, worth_threads(stage, plan.decisions))
    elif bulk:
        yield _Branch(bulk, None)
    yield from (_Branch(body, None) for body in rest if body)


def _launch(wave: Sequence[_Branch]) -> Launch:
    cases = dict.fromkeys(one.threads_if for one in wave if one.threads_if is not None)
    body = Concurrent(tuple(one.body for one in wave))
    return Launch((body,), wakes_threads=((),) if () in cases else tuple(cases))


def in_one_thread(stage: Stage, plan: Plan, buffers: Buffers) -> list[Body]:
    """The bulk of its work, and whatever follows that. Nothing is yet shared among threads."""
    if isinstance(stage, Reduction):
        return _reduction(stage, plan, buffers)
    if isinstance(stage, Around):
        inner = (body for one in stage.stages for body in in_one_thread(one, plan, buffers))
        return [Nest((Level(stage.loop, stage.role),), sum(inner, ())).closed()]
    if isinstance(stage, Serial):
        bodies = [serial(stage, plan)]
    elif isinstance(stage, Elementwise):
        bodies = in_vectors(elementwise_nest(stage), stage.nest, plan)
    else:
        bodies = transpose_in_thread(stage, plan, buffers)
    return [versioned(body, plan) for body in bodies]


def _reduction(stage: Reduction, plan: Plan, buffers: Buffers) -> list[Body]:
    worker = ThreadWorker(stage, plan, buffers)

    def in_parts(count: int) -> list[Body]:
        part = Var("_part", count)
        work = tile_work(stage, part, worker, plan, buffers)
        first = in_parallel((part, *worker.tiles), work.body)
        return [first.closed(), in_parallel(worker.tiles, work.gather).closed()]

    first, gather = in_parts(stage.parts)
    if not (guard := worth_parts(stage)):
        return [first, gather]
    return [either(guard, first, in_parts(1)[0]), guarded(guard, gather)]


def _threaded(body: Body) -> Body:
    """Give the threads the outermost, perfectly nested parallel loops. It is empty without any."""
    test = body[0] if len(body) == 1 else None
    if isinstance(test, If):  # on the sizes
        inside, otherwise = _threaded(test.body), _threaded(test.otherwise)
        changed = replace(test, body=inside or test.body, otherwise=otherwise or test.otherwise)
        return (changed,) if inside or otherwise else ()
    loops: list[Loop] = []
    while len(body) == 1 and isinstance(loop := body[0], Loop) and loop.kind == "parallel":
        trips = product(outer.var.extent for outer in loops)
        is_short = is_symbolic([trips]) and at_least(_ENOUGH_TRIPS, loop.var.extent)
        has_enough = is_short or at_least(trips, _ENOUGH_TRIPS)
        if loops and (has_enough or _is_cut(loop)):
            break
        loops.append(loop)
        body = loop.body
    for loop in reversed(loops):
        body = (replace(loop, kind="threads", body=body),)
    return body if loops else ()


def _is_cut(loop: Loop) -> bool:
    """A condition on all of its body shortens it."""
    first = loop.body[0]
    return len(loop.body) == 1 and isinstance(first, If) and not first.otherwise
