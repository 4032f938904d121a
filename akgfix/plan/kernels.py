"""The plan for a whole kernel, with the loops for NMS that suit the machine."""

from __future__ import annotations

from dataclasses import replace

from akgfix.ir.graph import Kernel
from akgfix.ir.targets import Target
from akgfix.ops.nms.operator import lazily
from akgfix.plan.pins import Pins
from akgfix.plan.planner import plan_of
from akgfix.plan.stages import Convention, Machine, Override, Plan
from akgfix.poly.statements import program_of
from akgfix.vectorize.analysis import vectorized
from akgfix.vectorize.decision import Vectorization, scalar

_LAZY = "on a CPU, NMS tests a box only when it comes up, which other statements do"


def machine_for(target: Target, backend: str = "none") -> Machine:
    """The one that runs the code of a back end; without one, the target's own."""
    return "gpu" if backend == "cuda" or (backend == "none" and target.name == "cuda") else "cpu"


def plan_for(
    kernel: Kernel,
    target: Target,
    convention: Convention | None = None,
    machine: Machine | None = None,
) -> Plan:
    """Our own plan, by default for the target's own machine."""
    vectorization = vectorized(program_of(kernel), target)
    return planned(kernel, vectorization, machine or machine_for(target), Pins(), convention)


def planned(
    kernel: Kernel,
    vectorization: Vectorization,
    machine: Machine,
    pins: Pins,
    convention: Convention | None = None,
) -> Plan:
    """The variant of NMS has other statements, so it is used only where none of these is pinned."""
    plan = plan_of(vectorization, machine, pins, convention or Convention())
    if machine == "gpu" or pins.decisions or pins.loops:
        return plan
    lazy = lazy_nms(kernel, vectorization.target)
    return with_variant(plan, plan_of(lazy, machine)) if lazy else plan


def lazy_nms(kernel: Kernel, target: Target) -> Vectorization | None:
    """The decisions for a kernel whose NMS has the loops that do far less work on a CPU.

    Each image and class needs its own number of rounds, so no lanes lie across those.
    """
    if not (variant := lazily(kernel)):
        return None
    lazy = vectorized(program_of(variant), target)
    scalars = {
        s.name: scalar(s)
        for s in lazy.program.statements
        if "round" in s.extents and {"batch", "class"} & {*lazy.decisions[s.name].axis}
    }
    return replace(lazy, decisions={**lazy.decisions, **scalars})


def with_variant(plan: Plan, variant: Plan) -> Plan:
    """A statement of the plan is known in the variant by what it writes, and in which loops."""
    theirs = variant.vectorization
    twins = {(s.write.tensor.name, s.loops, s.role): s.name for s in theirs.program.statements}
    overrides = {}
    for statement in plan.vectorization.program.statements:
        own = plan.vectorization.decisions[statement.name]
        twin = twins.get((statement.write.tensor.name, statement.loops, statement.role), "")
        made = variant.overrides.get(twin) or theirs.decisions.get(twin) or scalar(statement)
        if (made.axis, made.lanes) != (own.axis, own.lanes):
            overrides[statement.name] = Override(made.axis, made.lanes, _LAZY, "these vectors")
    return replace(plan, variant=variant, overrides=overrides)
