"""Make a plan again from choices that were saved: in a file, or by the plan for other shapes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from akgfix.ir.graph import Kernel
from akgfix.plan.decision_file import read_decisions, write_decisions
from akgfix.plan.fitting import key_of, nest_choices, stage_choices, stages_in
from akgfix.plan.kernels import lazy_nms, planned, with_variant
from akgfix.plan.pins import Choices, MisfitError, Outline, Pins, differences
from akgfix.plan.planner import plan_of
from akgfix.plan.stages import Around, Machine, Plan, Transpose, kind_of, nests_of
from akgfix.poly.dependences import dependences_of
from akgfix.poly.program import Program
from akgfix.poly.schedule import Schedule
from akgfix.poly.statements import program_of
from akgfix.support.errors import located
from akgfix.vectorize.decision import Vectorization


@dataclass(frozen=True, slots=True)
class Listed:
    """What a file says of a stage, though that follows from its statements or from the tree."""

    key: frozenset[str]
    kind: str | None
    order: tuple[str, ...]  # of its statements, if it is cut from the tree


@dataclass(frozen=True, slots=True, kw_only=True)
class Saved:
    """What a plan file says."""

    own: Vectorization  # the per-filter decisions, by which its edits are told
    vectorization: Vectorization
    machine: Machine | None = None  # that its choices are for, if it has any
    choices: Pins = field(default_factory=Pins)
    listed: tuple[Listed, ...] = ()
    overrides: Mapping[str, tuple[str | None, int]] = field(default_factory=dict)  # axis and lanes
    variant: Saved | None = None


def choices_of(plan: Plan) -> Pins:
    """Pins for all of its choices."""
    stages: dict[frozenset[str], Choices] = {}
    nests: dict[frozenset[str], Choices] = {}
    outlines = []
    for stage, is_nested in stages_in(plan.stages):
        own_choices = stage_choices(stage, plan.machine, is_nested)
        stages[key_of(stage)] = {**stages.get(key_of(stage), {}), **own_choices}
        own = () if isinstance(stage, Around) else tuple(nests_of(stage))
        nests |= {key_of(n): nest_choices(stage, n, plan.machine, is_nested) for n in own}
        if key_of(stage) <= plan.fused:
            names = (tuple(p.statement.name for p in nest.placements) for nest in own)
            outlines.append(Outline(isinstance(stage, Transpose), tuple(names)))
    return replace(
        plan.pins,
        loops=frozenset(plan.program.by_name) - plan.fused,
        lanes={name: override.lanes for name, override in plan.overrides.items()},
        inlined=plan.inlined,
        outlines=tuple(outlines),
        stages=stages,
        nests=nests,
        streamed=plan.streamed,
        last_block_work=plan.last_block_work,
    )


def restored(kernel: Kernel, saved: Saved, machine: Machine) -> Plan:
    """An edited decision gets no override, and the other choices give way to it if they must.

    Where no decision is edited, a choice that cannot be had is an error.
    """
    edits = differences(saved.own, saved.vectorization)
    if saved.machine not in (machine, None):
        return planned(kernel, saved.vectorization, machine, edits)
    if saved.variant and not (edits.decisions or edits.loops):
        with located("lazy_nms"):
            variant = restored(kernel, saved.variant, machine)
        return with_variant(plan_of(saved.vectorization, machine), variant)
    lanes = {name: n for name, (_, n) in saved.overrides.items() if name not in edits.decisions}
    loops = saved.choices.loops | edits.loops
    pins = replace(saved.choices, decisions=edits.decisions, loops=loops, lanes=lanes)
    is_edited = bool(edits.decisions or edits.loops)
    plan = (
        _nearest(saved.vectorization, machine, pins)
        if is_edited
        else plan_of(saved.vectorization, machine, pins)
    )
    if not is_edited:
        _require_overrides_listed(plan, saved)
    while unwanted := plan.overrides.keys() - saved.overrides.keys() - pins.decisions:
        pins, is_edited = replace(pins, decisions=pins.decisions | unwanted), True
        plan = _nearest(saved.vectorization, machine, pins)
    if not is_edited and (misfit := next(_misfits(plan, saved), None)):
        raise MisfitError(misfit)
    return plan


def _require_overrides_listed(plan: Plan, saved: Saved) -> None:
    """Edited stages may need one that ours do not, and so that nobody has set to null."""
    missing = [name for name in plan.overrides if name not in saved.overrides]
    if missing and plan_of(saved.own, plan.machine).overrides.keys().isdisjoint(missing):
        needed = plan.overrides[missing[0]]
        entry = json.dumps({"axis": needed.axis_name, "lanes": needed.lanes})
        raise MisfitError(f"{missing[0]}: with these stages, its override must be {entry}")


def _nearest(vectorization: Vectorization, machine: Machine, pins: Pins) -> Plan:
    try:
        return plan_of(vectorization, machine, pins)
    except MisfitError:
        return plan_of(vectorization, machine, replace(pins, inlined=None, outlines=None, lanes={}))


def _misfits(plan: Plan, saved: Saved) -> Iterator[str]:
    yield from _not_as_listed(plan, saved.listed)
    made = choices_of(plan)
    for wanted, got in ((saved.choices.stages, made.stages), (saved.choices.nests, made.nests)):
        for key, choices in wanted.items():
            names = _names(key, plan)
            if key not in got:
                yield f"no stage or nest can have just {names}"
            for name, value in choices.items():
                if name not in got[key]:
                    yield f"{names}: there is no {name} to choose; leave it out"
                elif got[key][name] != value:
                    nearest = json.dumps(got[key][name])
                    yield f"{names}: {name} cannot be {json.dumps(value)}; the nearest is {nearest}"
    for name, (axis, lanes) in saved.overrides.items():
        own = plan.overrides.get(name) or plan.vectorization.decisions[name]
        if own.lanes != lanes or (lanes > 1 and own.axis_name != axis):
            yield (
                f"{name}: its stage gives it {own.lanes} lanes along {own.axis_name or 'no axis'}. "
                "An override's lanes can only be lowered; edit the decision, or set it to null"
            )


def _names(key: frozenset[str], plan: Plan) -> str:
    return ", ".join(name for name in plan.vectorization.program.by_name if name in key)


def _not_as_listed(plan: Plan, listed: Sequence[Listed]) -> Iterator[str]:
    kinds: dict[frozenset[str], list[str]] = {}
    for stage, _ in stages_in(plan.stages):
        kinds.setdefault(key_of(stage), []).append(kind_of(stage))
    for one in listed:
        if one.kind and one.key in kinds and one.kind not in kinds[one.key]:
            yield f"{_names(one.key, plan)}: kind cannot be {one.kind}; it is {kinds[one.key][0]}"

    def by_filter(names: Iterable[str]) -> list[str]:
        return sorted(names, key=plan.vectorization.filters.__getitem__)

    wanted = by_filter(name for one in listed for name in one.order)
    nests = (nest for stage in plan.stages for nest in nests_of(stage))
    made = by_filter(p.statement.name for nest in nests for p in nest.placements)
    made = [name for name in made if name in wanted]
    if made != wanted:
        yield f"the tree runs {', '.join(made)} in that order; edit it, and not the stages"


def transplanted(plan: Plan, kernel: Kernel) -> Plan:
    """The same tree, decisions and choices, as far as they fit the same kernel on other shapes."""
    moved = _on_program(plan, program_of(kernel, plan.vectorization.program.thinning))
    lazy = lazy_nms(kernel, plan.target) if plan.variant else None
    return with_variant(moved, _on_program(plan.followed, lazy.program)) if lazy else moved


def _on_program(plan: Plan, program: Program) -> Plan:
    blank = Schedule(program, dependences_of(program), plan.vectorization.root, {})
    vectorization = read_decisions(write_decisions(plan.vectorization), blank, plan.target)
    return _nearest(vectorization, plan.machine, choices_of(plan))
