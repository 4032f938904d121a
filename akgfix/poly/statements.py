"""From a kernel to a Program: give values their buffers, and put the stores in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from akgfix.ir.expr import Load, Rewriter
from akgfix.ir.graph import Kernel, Names, Tensor
from akgfix.ir.index import Data, Var, constant, inside, point_of, tighten
from akgfix.ir.sizes import may_differ
from akgfix.ir.store import Store
from akgfix.ops.base import pointwise
from akgfix.poly.affine import made_affine
from akgfix.poly.dataflow import Flow, flow_of, split, stored_values
from akgfix.poly.inline import buffer_of, lower
from akgfix.poly.program import Program, Statement, Thinning, accesses_of
from akgfix.poly.relations import Notation, conjunction, satisfiable
from akgfix.support.deadlines import DeadlineError
from akgfix.support.errors import require


@dataclass(eq=False)
class _Step:
    """The stores of one operator, and the steps that must run before it."""

    stores: list[Store]
    reads: list[str] = field(init=False)
    after: list[_Step] = field(default_factory=list)

    def __post_init__(self) -> None:
        loads = (load.tensor.name for store in self.stores for load in store.loads())
        self.reads = list(dict.fromkeys(loads))


def program_of(kernel: Kernel, thinning: Thinning = Thinning.ALL) -> Program:
    names = Names.of(kernel)
    buffers = {tensor.name: buffer_of(tensor) for tensor in kernel.inputs}
    statements: list[Statement] = []
    results: set[str] = set()
    number = 0
    arguments = {tensor.name for tensor in kernel.outputs}

    def is_reserved(segment_outputs: set[str], name: str) -> bool:
        return name in buffers or (name in arguments and name not in segment_outputs)

    for segment, subkernel in enumerate(split(kernel) or [kernel]):
        # A segment recomputes whatever it shares with another, under a name of its own.
        segment_outputs = {tensor.name for tensor in subkernel.outputs}
        flow = flow_of(subkernel, names, partial(is_reserved, segment_outputs))
        results.update(argument.name for argument, _ in flow.deliveries)
        for stores, cut_after in _ordered_stores(flow, kernel.process, names, thinning):
            phased = stores[0].phase != stores[-1].phase
            for position, store in enumerate(stores):
                number += not position or store.phase != stores[position - 1].phase
                loops = tuple(loop for loop in store.loops if may_differ(loop.extent, 1))
                time = store.time or (constant(position), *point_of(loops))
                statement = Statement(
                    f"S{len(statements)}",
                    loops,
                    tighten(store.where),
                    (constant(number), *time),
                    accesses_of(store),
                    store.combine,
                    store.role,
                    segment,
                    cut_after or phased,
                    store,
                )
                _require_in_bounds(statement)
                statements.append(statement)
                for access in statement.accesses:
                    buffers.setdefault(access.tensor.name, access.tensor)
    program = Program(tuple(statements), buffers, frozenset(results), kernel.symbols, thinning)
    return made_affine(program) if program.symbols else program


def _require_in_bounds(statement: Statement) -> None:
    """Only a Custom op can leave its tensors. Ranges settle nearly all cases without isl."""
    for access in statement.accesses if statement.box_size else ():
        doubtful = inside(access.point, access.tensor.shape)
        if not set(doubtful) <= set(access.guard) and statement.store and statement.store.time:
            say = Notation()
            outside = " or ".join(f"{say(index)} < 0" for index in doubtful)
            free: list[Var | Data] = [*statement.loops, *say.data]
            given = conjunction([*say.bounds(free, statement.where + access.guard), f"({outside})"])
            with suppress(DeadlineError):  # the prover asks again
                leaves = satisfiable(map(say.name, free), given)
                require(not leaves, f"{access} leaves {access.tensor}")


def _ordered_stores(
    flow: Flow, process: str, names: Names, thinning: Thinning
) -> Iterator[tuple[list[Store], bool]]:
    """Each operator's stores into their final buffers, and whether a stitch cuts after them."""
    stored = stored_values(flow, process)
    steps = [_Step(stores) for stores in lower(flow, stored, names, thinning)]
    writer = {store.tensor.name: step for step in steps for store in step.stores}
    readers: dict[str, list[_Step]] = {}
    for step in steps:
        step.after = [writer[name] for name in step.reads if writer.get(name, step) is not step]
        for name in step.reads:
            readers.setdefault(name, []).append(step)

    # A value is computed straight into an argument if it can be, and is copied there otherwise.
    home: dict[str, Tensor] = {}
    last: dict[str, _Step] = {}
    for argument, value in sorted(flow.deliveries, key=lambda pair: pair[0].name != pair[1].name):
        target, source, step = buffer_of(argument), buffer_of(value), writer[value.name]
        old_readers = [] if argument.name in writer else readers.get(argument.name, [])
        others = [reader for reader in old_readers if reader is not step]
        if (
            value.name not in home
            and (step not in old_readers or _safe_in_place(step, target, source))
            and step not in _in_order(others)
        ):
            home[value.name] = target
        else:
            step = _Step([pointwise(target, lambda at, t=source: Load(t, at), "copy")], [step])  # type: ignore[misc]
            others = old_readers
        step.after += others
        last[argument.name] = step

    moved = {name: tensor for name, tensor in home.items() if tensor.name != name}

    def relocate(load: Load) -> Load | None:
        if load.tensor.name not in moved:
            return None
        return Load(moved[load.tensor.name], load.point, load.guard)

    rewriter = Rewriter(relocate)
    for step in _in_order(last[argument.name] for argument, _ in flow.deliveries):
        cut = any(store.tensor.name in flow.stitched for store in step.stores)
        stores = [_moved(s, moved, rewriter) for s in step.stores] if moved else step.stores
        yield [store for store in stores if not _copies_itself(store)] or stores, cut


def _safe_in_place(step: _Step, old: Tensor, new: Tensor) -> bool:
    """`new` can overwrite `old` if only its first store reads `old`, and only where it writes."""
    first = next(store for store in step.stores if store.tensor.name == new.name)
    if first.combine or first.where or first.when or first.point != point_of(first.loops):
        return False
    return all(
        store is first and load.point == first.point
        for store in step.stores
        for load in store.loads()
        if load.tensor.name == old.name
    )


def _moved(store: Store, moved: Mapping[str, Tensor], rewriter: Rewriter) -> Store:
    return replace(store.rewritten(rewriter), tensor=moved.get(store.tensor.name, store.tensor))


def _copies_itself(store: Store) -> bool:
    value = store.value
    same = isinstance(value, Load) and (value.tensor, value.point) == (store.tensor, store.point)
    return same and store.role == "copy"


def _in_order(goals: Iterable[_Step]) -> list[_Step]:
    """The goals and all that they wait for, producers first."""
    order, seen = [], set()
    stack = [(goal, False) for goal in reversed(list(goals))]
    while stack:
        step, ready = stack.pop()
        if ready:
            order.append(step)
        elif step not in seen:
            seen.add(step)
            stack += [(step, True), *((earlier, False) for earlier in reversed(step.after))]
    return order
