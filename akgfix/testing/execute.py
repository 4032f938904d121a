"""Run a plan, and compare what it computes with the reference."""

from __future__ import annotations

import math
from dataclasses import replace

from akgfix.ir.graph import Kernel
from akgfix.ir.sizes import may_differ, sizes_text
from akgfix.mapping.schedule import MappedSchedule
from akgfix.ops import observable
from akgfix.ops.arguments import Arguments
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.saved import transplanted
from akgfix.plan.stages import Plan
from akgfix.poly.resize import tensors_of
from akgfix.runtime.backends import Runner, runner_of
from akgfix.support.errors import AkgfixError, UnsupportedError
from akgfix.testing.check import Trial, check
from akgfix.testing.memory import footprint, rounding_of
from akgfix.testing.shrink import shrunk
from akgfix.testing.sizes import sizes_to_try
from akgfix.testing.slabs import parts_of
from akgfix.testing.traits import traits_of
from akgfix.testing.verdict import Execution

_MB = 1 << 20


def _fitted(
    kernel: Kernel, plan: Plan, mapped: MappedSchedule, budget: int, shrink: bool
) -> tuple[Kernel, MappedSchedule, Runner]:
    """The kernel on a shape that fits the budget, or else on its smallest, and the code for it.

    What the code needs for temporaries is known only once it is generated. If that is too much,
    the kernel shrinks further in proportion.
    """
    lanes = max(decision.lanes for decision in plan.vectorization.decisions.values())
    small = shrunk(kernel, budget, lanes) if shrink else kernel
    while True:
        fitting = mapped if small is kernel else mapped_for(_on_shrunk_shape(plan, small))
        runner = runner_of(fitting, small.name, plan.machine)
        needed = footprint(small, runner)
        if needed <= budget or not shrink:
            return small, fitting, runner
        smaller = shrunk(kernel, footprint(small) * budget // needed, lanes)
        if tensors_of(smaller) == tensors_of(small):
            return small, fitting, runner
        small = smaller


def _on_shrunk_shape(plan: Plan, small: Kernel) -> Plan:
    try:
        return transplanted(plan, small)
    except AkgfixError:
        raise UnsupportedError("the plan does not fit a shrunk shape; raise --memory") from None


def execute(
    kernel: Kernel,
    plan: Plan,
    mapped: MappedSchedule,
    seed: int,
    memory: int,
    exact: bool = False,
    shrink: bool = True,
) -> Execution:
    """Run the plan's mapped schedule; or on a shrunk shape, one that keeps the plan's choices.

    All that this allocates, here and in the child process, stays within `memory` MB.
    """
    try:
        if plan.program.symbols:
            runner = runner_of(mapped, kernel.name, plan.machine)
            return at_several_sizes(kernel, runner, seed, memory)
        small, ran, runner = _fitted(kernel, plan, mapped, memory * _MB, shrink)
    except AkgfixError as error:
        return Execution("skipped", str(error))
    before, arguments = tensors_of(kernel), (*small.inputs, *small.outputs)
    shapes = {
        t.name: t.static_shape for t in arguments if may_differ(t.shape, before[t.name].shape)
    }
    execution = _compared(small, runner, seed, memory, exact)
    if small is kernel or execution.status == "skipped":
        return execution
    has_run = traits_of(ran)
    not_run = tuple(trait for trait in traits_of(mapped) if trait not in has_run)
    return replace(execution, shrunk=shapes, not_run=not_run)


def at_several_sizes(
    kernel: Kernel, runner: Runner, seed: int, memory: int, with_zeros: bool = False
) -> Execution:
    """It is one piece of code, which takes the sizes."""
    matched, execution = [], Execution("skipped", "no sizes were found that fit together")
    real = {tensor.name for tensor in kernel.real_outputs}
    for sizes, static in sizes_to_try(kernel, runner, memory * _MB, with_zeros):
        # An output that is declared [1] stands for nothing, even where the sizes make it fit.
        static = replace(static, outputs=tuple(t for t in static.outputs if t.name in real))
        execution = replace(_compared(static, runner.at(sizes), seed, memory), sizes=(sizes,))
        if not execution.agreed:
            return replace(execution, reason=f"with {sizes_text(sizes)}, {execution.reason}")
        matched.append(execution)
    # With every size 1 a result may well be a constant, so one size that tells is enough.
    execution = next((one for one in matched if one.status == "match"), execution)
    finite = min((one.finite for one in matched), default=1.0)
    place = execution.place and replace(execution.place, seconds=None)
    return replace(
        execution, finite=finite, place=place, sizes=tuple(one.sizes[0] for one in matched)
    )


def _compared(
    small: Kernel, runner: Runner, seed: int, memory: int, exact: bool = False
) -> Execution:
    needed = math.ceil(footprint(small, runner) / _MB)
    if needed > memory:
        return Execution("skipped", f"it needs {needed} MB at its smallest; raise --memory")
    inputs = {tensor.name for tensor in small.inputs}
    results = {tensor.name: tensor.name for tensor in observable(small)}
    outputs = tuple(tensor for tensor in observable(small) if tensor.name not in inputs)
    arguments = Arguments(small.inputs, outputs, results, frozenset(), frozenset(), {})
    try:
        with runner.loaded() as loaded:
            trial = Trial(rounding_of(runner), seed, exact)
            return check(small, parts_of(small), arguments, loaded, trial).placed(runner.place)
    except AkgfixError as error:
        return Execution("skipped", str(error))
