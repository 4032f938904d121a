"""Seeded plans and mapped schedules on small shapes, each broken in one way, or by luck not."""

import random
from dataclasses import dataclass, replace

import akgfix
from akgfix import Builder
from akgfix.akg.tuning import bands, provable, settings, tiles
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ir.index import Var
from akgfix.mapping import schedule
from akgfix.mapping.claims import as_claimed
from akgfix.mapping.lower import lowered
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Concurrent,
    If,
    Item,
    Launch,
    Loop,
    MappedSchedule,
    guarded,
    instance,
    transfer,
)
from akgfix.ops import observable
from akgfix.passes.pipeline import after_passes
from akgfix.plan.kernels import machine_for
from akgfix.plan.pins import differences
from akgfix.plan.planner import plan_of
from akgfix.poly.program import Access, Program
from akgfix.poly.schedule import schedule_with
from akgfix.poly.tree import Band, Branch, Leaf
from akgfix.prove.prover import prove
from akgfix.prove.verdict import Subject
from akgfix.runtime.backends import runner_of
from akgfix.runtime.host import FaultError
from akgfix.testing.inputs import sample
from akgfix.testing.memory import rounding_of
from tests.enumeration import Run
from tests.graphs import random_kernel
from tests.support import compare

# Sources of sound plans and mapped schedules


def stencil(rng):
    """A Custom op whose loops carry dependences, with extents that leave partial groups."""
    rows, columns = rng.randint(2, 7), rng.randint(2, 6)

    def cell():
        return f"{rng.choice('aab')}[i + {rng.choice([0, 0, 1, 2, 4])}, j + {rng.randint(0, 2)}]"

    lines = ["def f(a, b):", f" for i in range({rows}):", f"  for j in range({columns}):"]
    for _ in range(rng.choice([1, 1, 2])):
        test = rng.choice(["", "", "", "if i % 3 == 0: ", "if j < i: ", "if i > 0: "])
        lines.append(f"   {test}{cell()} = {cell()} + {rng.randint(1, 9)}")
    b = Builder("stencil")
    operands = (b.input(name, [12, 8], "int32") for name in "ab")
    return b.build(*b.ops("Custom", *operands, func_source_str="\n".join([*lines, " return a"])))


def long_sum(rng):
    b = Builder("sum")
    x = b.input("x", rng.choice([[3, 70], [35, 5], [2, 130], [66, 4], [2, 9, 8]]))
    total = b.op(
        rng.choice(["ReduceSum", "ReduceMax"]), x, axis=[rng.randint(0, 1)], keep_dims=True
    )
    return b.build(b.op("Sub", x, total) if rng.random() < 0.4 else total)


def scatter(rng):
    b = Builder("scatter")
    rows, columns = rng.randint(1, 4), rng.randint(1, 5)
    data, updates = b.input("data", [3, columns]), b.input("updates", [rows, columns])
    indices = b.input("indices", [rows, columns], "int32")
    return b.build(b.op("ScatterElements", data, indices, updates, reduction="add"))


def graph(rng):
    return random_kernel(rng.getrandbits(32), "cuda")


def sum_under_a_setting(rng):
    """As AKG maps it: through shared memory and its reduction library, between barriers."""
    rows, columns, tile = rng.randint(2, 6), rng.randint(3, 9), rng.randint(1, 2)
    b = Builder("k")
    kernel = b.build(b.op("ReduceSum", b.input("x", [rows, columns]), axis=[1]))
    attrs = {
        "dim": f"0 0 {tile} 1 b0 t1 0 1 {columns} 1 - t0",
        "bind_block": str(rng.randint(1, 3)),
        "bind_thread": f"{rng.randint(1, 4)} {tile}",
    }
    (band,), setting = bands.from_kernel(akgfix.analyze(kernel)), settings.read_setting(attrs, 4)
    members = tiles.tiled(band, setting, 0, vectors=False)
    return provable.under_setting(band, members, setting, 1)


def through_shared_memory(rng):
    """Each block stages rows in turn, and each thread uses an element that another has loaded."""
    blocks, laps, threads = rng.randint(1, 3), rng.randint(1, 3), rng.randint(2, 5)
    b = Builder("k")
    x = b.input("x", [blocks * laps, threads])
    sums = rng.random() < 0.5
    plan = akgfix.analyze(
        b.build(b.op("ReduceSum", x, axis=[0]) if sums else b.op("Neg", x))
    ).vectorization
    *inits, statement = plan.program.statements
    block, lap, thread = Var("_b0", blocks), Var("_lap", laps), Var("_t0", threads)
    row, column = block.index * laps + lap.index, (thread.index + rng.randint(0, 2)) % threads
    tile = Tensor("tile", (threads,), x.dtype)

    def cell(tensor, *point):
        return Access(tensor, "read", point)

    pairs = zip(statement.accesses[0].point, (row, column), strict=True)
    item = instance(statement, {index.variable.name: to for index, to in pairs if index.variable})
    item = replace(item, accesses=(cell(tile, column), *item.accesses[1:]))
    if statement.combine:
        item = replace(item, update="atomic", any_order=True)
    load = transfer(statement, {}, [cell(x, row, thread.index)], cell(tile, thread.index))
    body = (Allocate((tile,), "shared", (load, Barrier(), item, Barrier())),)
    first = tuple(instance(s, {s.loops[0].name: thread.index}) for s in inits)
    launches = (
        Launch(first, (), (thread,)),
        Launch((Loop(lap, "serial", body),), (block,), (thread,)),
    )
    return MappedSchedule(plan.program, plan.target, launches, plan.filters)


# Mutations of plans


def _decision(change):
    def mutate(plan, rng):
        statement = rng.choice([s for s in plan.program.statements if s.loops] or [None])
        if not statement:
            return plan
        decision = change(plan.decisions[statement.name], statement, rng)
        return replace(plan, decisions={**plan.decisions, statement.name: decision})

    return mutate


@_decision
def wrong_axis(d, statement, rng):
    widths = rng.choice([d.widths, (1,) * len(d.widths)])
    return replace(
        d, axis=(rng.choice(statement.loops).name,), lanes=max(d.lanes, 2), widths=widths
    )


@_decision
def doubled_width(d, _, rng):
    n = rng.randrange(len(d.widths))
    widths = (*d.widths[:n], 2 * d.widths[n], *d.widths[n + 1 :])
    return replace(d, widths=widths, lanes=max(d.lanes, *widths)) if d.axis else d


@_decision
def shifted_start(d, _, rng):
    return replace(d, start=rng.choice([1, 2, d.lanes]))


@_decision
def dropped_tail(d, *_):
    return replace(d, runs_tail=False)


def partial_groups(plan, rng):
    """Lanes on one loop of every statement that has it, whatever its extent."""
    loop, lanes, start = rng.choice("iij"), rng.choice([2, 4, 8]), rng.choice([0, 0, 1, 2])
    decisions = {
        name: replace(d, axis=(loop,), lanes=lanes, start=start, widths=(1,) * len(d.widths))
        if loop in plan.program.by_name[name].extents
        else d
        for name, d in plan.decisions.items()
    }
    return replace(plan, decisions=decisions)


def swapped_statements(plan, rng):
    def swapped(node):
        if isinstance(node, Leaf):
            return node
        if isinstance(node, Band):
            return replace(node, child=swapped(node.child))
        children = [swapped(child) for child in node.children]
        if node.ordered and rng.random() < 0.6:
            n = rng.randrange(len(children) - 1)
            children[n : n + 2] = children[n + 1], children[n]
        return Branch(node.ordered, tuple(children))

    root = swapped(plan.root)
    return replace(plan, schedule=schedule_with(plan.program, plan.schedule.dependences, root))


# Mutations of mapped schedules


def _node(wanted):
    """Replace one node that is `wanted` by the nodes that the decorated function gives."""

    def decorate(change):
        def mutate(original, rng):
            found = [n for x in original.launches for n in schedule.nodes(x.body) if wanted(n)]
            victim = rng.choice(found or [None])

            def visit(body):
                return tuple(
                    new for n in body for new in (change(n, rng) if n is victim else [copy(n)])
                )

            def copy(node):
                if isinstance(node, Item | Barrier):
                    return node
                if isinstance(node, Concurrent):
                    return Concurrent(tuple(map(visit, node.branches)))
                node = replace(node, body=visit(node.body))
                return (
                    replace(node, otherwise=visit(node.otherwise)) if isinstance(node, If) else node
                )

            launches = tuple(replace(x, body=visit(x.body)) for x in original.launches)
            return replace(original, launches=launches)

        return mutate

    return decorate


@_node(lambda node: isinstance(node, Barrier))
def dropped_barrier(*_):
    return ()


@_node(lambda node: isinstance(node, Barrier))
def guarded_barrier(node, rng):
    return guarded((rng.randint(0, 3) - Var(rng.choice(["_t0", "_b0"]), 99).index,), [node])


@_node(lambda node: isinstance(node, Item) and node.update != "plain")
def lost_atomic(node, _):
    return (replace(node, update="plain"),)


@_node(lambda node: isinstance(node, Item) and node.transfer)
def lost_or_repeated_transfer(node, rng):
    return rng.choice([(), (node, replace(node))])


@_node(lambda node: isinstance(node, Loop) and node.kind == "serial")
def parallel_loop(node, _):
    return (replace(node, kind="parallel"),)


@_node(lambda node: isinstance(node, If | Item))
def shifted_tile(node, rng):
    def shifted(indices):
        n = rng.randrange(len(indices)) if indices else None
        shifts = [rng.choice([-1, 1, 4]) for _ in indices]
        return tuple(i + shifts[k] if k == n else i for k, i in enumerate(indices))

    if isinstance(node, If):
        return (replace(node, cases=tuple(map(shifted, node.cases))),)
    if not node.transfer:
        values = shifted(tuple(node.binding.values()))
        return (replace(node, binding=dict(zip(node.binding, values, strict=True))),)
    *sources, to = (*node.sources, node.write)
    if sources:
        sources[0] = replace(sources[0], point=shifted(sources[0].point))
    moved = transfer(node.statement, node.binding, sources, to, to.accumulator)
    return (replace(node, accesses=moved.accesses),)


def smaller_launch(original, rng):
    field, keep = rng.choice(["blocks", "threads"]), rng.choice([0.05, 0.3, 0.9])

    def smaller(launch):
        axes = getattr(launch, field)
        axes = tuple(replace(var, extent=max(int(var.extent * keep), 1)) for var in axes)
        return replace(launch, **{field: axes})

    return replace(original, launches=tuple(map(smaller, original.launches)))


def swapped_launches(original, rng):
    launches, n = list(original.launches), rng.randrange(len(original.launches) or 1)
    launches[n : n + 2] = launches[n : n + 2][::-1]
    return replace(original, launches=tuple(launches))


STAGED = (sum_under_a_setting, through_shared_memory)
OF_PLANS = {
    "partial groups": (partial_groups, [stencil]),
    "wrong axis": (wrong_axis, [graph, stencil, long_sum]),
    "doubled width": (doubled_width, [graph]),
    "shifted start": (shifted_start, [graph, long_sum]),
    "dropped tail": (dropped_tail, [graph, long_sum]),
    "swapped statements": (swapped_statements, [graph, stencil]),
}
OF_MAPPED_SCHEDULES = {
    "dropped barrier": (dropped_barrier, STAGED),
    "guarded barrier": (guarded_barrier, STAGED),
    "smaller launch": (smaller_launch, [graph, long_sum, *STAGED]),
    "shifted tile": (shifted_tile, [graph, long_sum, stencil, *STAGED]),
    "lost atomic": (lost_atomic, [scatter, scatter, *STAGED]),
    "lost or repeated transfer": (lost_or_repeated_transfer, [long_sum, long_sum, *STAGED]),
    "parallel loop": (parallel_loop, [stencil, long_sum, *STAGED]),
    "swapped launches": (swapped_launches, [graph, long_sum]),
}
KINDS = OF_PLANS | OF_MAPPED_SCHEDULES


@dataclass(frozen=True)
class Mutant:
    schedules: list  # all must be sound; the last is what is printed, if there is a machine
    kernel: Kernel | None = None
    machine: str | None = None
    specification: Program | None = None


def mutant(kind, seed):
    rng = random.Random(f"{kind} {seed}")
    mutate, sources = KINDS[kind]
    source = rng.choice(sources)(rng)
    if isinstance(source, MappedSchedule):
        return Mutant([mutate(source, rng)])
    backend = "cuda" if kind in ("smaller launch", "lost atomic") else rng.choice(["c", "cuda"])
    own = akgfix.analyze(source).vectorization
    decided = mutate(own, rng) if kind in OF_PLANS else own
    claims = list(as_claimed(decided)) if kind in OF_PLANS else []
    try:
        plan = plan_of(decided, machine_for(own.target, backend), differences(own, decided))
        mapped = lowered(plan)
    except akgfix.UnsupportedError:
        return Mutant(claims)
    printed = after_passes(mapped if kind in OF_PLANS else mutate(mapped, rng), plan)
    return Mutant([*claims, printed], source, plan.machine, own.program)


def judged(case):
    """The prover's status, and that of enumeration, for each mapped schedule."""
    proofs = (prove(case.specification or x.program, x, Subject.PLAN) for x in case.schedules)
    return [(a.status, Run(b).status()) for a, b in zip(proofs, case.schedules, strict=True)]


def matches(case):
    """Whether the printed code computes what NumPy does."""
    runner = runner_of(case.schedules[-1], "mutant", case.machine)
    inputs, expected = sample(case.kernel, 0)
    try:
        actual, _ = runner.run(inputs, observable(case.kernel))
    except FaultError:
        return False
    return not compare(case.kernel, inputs, expected, actual, False, rounding_of(runner))
