"""The numbers that a stage leaves to choose, and the nearest values that the lowering can take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from akgfix.ir.sizes import at_least, ceil_div, is_symbolic
from akgfix.plan import cpu, gpu
from akgfix.plan.pins import Choices, Pins
from akgfix.plan.stages import (
    Around,
    Elementwise,
    FusedNest,
    Machine,
    Plan,
    Reduction,
    Stage,
    Transpose,
    is_cut,
    lanes_in,
    statements_of,
    with_nests,
)
from akgfix.vectorize.decision import Decision

_OF_TILES = ("rows", "columns", "read_lanes")


def stage_choices(stage: Stage, machine: Machine, is_nested: bool) -> dict[str, int]:
    """By the names of their fields. The others have no effect on this machine."""
    names: tuple[str, ...] = ()
    if isinstance(stage, Transpose):
        names = _OF_TILES
    elif isinstance(stage, Reduction) and is_nested:
        names = ("rows",)
    elif isinstance(stage, Reduction):
        names = ("rows" if machine == "cpu" else "team", "parts")
    if machine == "cpu" and not is_nested:
        names += ("threads",)
    return {name: getattr(stage, name) for name in names}


def nest_choices(
    stage: Stage, nest: FusedNest, machine: Machine, is_nested: bool
) -> dict[str, int]:
    names: tuple[str, ...] = ()
    has_terms = isinstance(stage, Reduction) and bool(nest.with_role("reduction"))
    if machine == "gpu" and not is_nested:
        if isinstance(stage, Elementwise) and not is_symbolic([nest.size]):
            names = ("steps", "unroll")
        elif has_terms:
            names = ("unroll",)
    elif has_terms and nest.reductions:
        names = ("groups", "steps", "unroll")
    elif has_terms or isinstance(stage, Elementwise):
        names = ("groups", "unroll", "overlaps")
    elif isinstance(stage, Transpose):
        names = ("unroll",)
    return {name: getattr(nest, name) for name in names}


def stages_in(stages: Iterable[Stage], is_nested: bool = False) -> Iterator[tuple[Stage, bool]]:
    """Each, and whether it lies in another."""
    for stage in stages:
        yield stage, is_nested
        if isinstance(stage, Around):
            yield from stages_in(stage.stages, is_nested=True)


def key_of(part: Stage | FusedNest) -> frozenset[str]:
    """A stage or a nest is known by its statements."""
    statements = part.statements if isinstance(part, FusedNest) else statements_of(part)
    return frozenset(statement.name for statement in statements)


def with_pinned_choices(plan: Plan, pins: Pins) -> Plan:
    def given(known: Choices, pinned: Choices) -> dict[str, Any]:
        return {name: value for name, value in pinned.items() if name in known}

    def visit(stage: Stage, is_nested: bool) -> Stage:
        def of_nest(nest: FusedNest) -> FusedNest:
            known = nest_choices(stage, nest, plan.machine, is_nested)
            return replace(nest, **given(known, pins.nests.get(key_of(nest), {})))

        known = stage_choices(stage, plan.machine, is_nested)
        chosen = replace(stage, **given(known, pins.stages.get(key_of(stage), {})))
        if isinstance(chosen, Around):
            return replace(chosen, stages=tuple(visit(inner, True) for inner in chosen.stages))
        return with_nests(chosen, of_nest)

    if pins.stages or pins.nests:
        plan = replace(plan, stages=tuple(visit(stage, False) for stage in plan.stages))
    if pins.streamed is not None and plan.machine == "cpu":
        plan = replace(plan, streamed=pins.streamed)
    if pins.last_block_work is not None and plan.machine == "gpu":
        plan = replace(plan, last_block_work=pins.last_block_work)
    return plan


def fitted(plan: Plan) -> Plan:
    """With each number moved to the nearest that suits the lanes and the other numbers."""

    def visit(stage: Stage, is_nested: bool) -> Stage:
        if isinstance(stage, Around):
            return replace(stage, stages=tuple(visit(inner, True) for inner in stage.stages))
        stage = with_nests(stage, lambda nest: _fitted_nest(nest, plan.decisions))
        if isinstance(stage, Transpose):
            return _fitted_transpose(stage, plan)
        if not isinstance(stage, Reduction):
            return stage
        if plan.machine == "gpu" and not is_nested:
            return gpu.fitted_reduction(stage, plan.decisions, plan.convention)
        has_parts = stage.can_split and not is_symbolic([stage.lead.extent("parallel")])
        stage = stage if has_parts else replace(stage, parts=1)
        return cpu.fitted_reduction(stage, plan.decisions)

    return replace(plan, stages=tuple(visit(stage, False) for stage in plan.stages))


def _rounded_down(number: int) -> int:
    """To a power of two."""
    return 1 << number.bit_length() - 1


def _fitted_nest(nest: FusedNest, decisions: Mapping[str, Decision]) -> FusedNest:
    lanes, extent = lanes_in(nest, decisions), nest.innermost.extent
    is_plain = lanes > 1 and not is_cut(nest, decisions)
    groups = _rounded_down(nest.groups) if is_plain else 1
    overlaps = is_plain and nest.overlaps and not is_symbolic([extent]) and at_least(extent, lanes)
    if (groups, overlaps) == (nest.groups, nest.overlaps):
        return nest
    return replace(nest, groups=groups, overlaps=overlaps)


def _fitted_transpose(stage: Transpose, plan: Plan) -> Transpose:
    """A tile holds whole groups. Those of a CPU are square blocks, as long as the reads' lanes."""
    decided = plan.vectorization.decisions
    is_scalar = all(decided[statement.name].lanes == 1 for statement in stage.nest.statements)
    read_lanes = 1 if is_scalar else _rounded_down(stage.read_lanes)
    lanes = lanes_in(stage.nest, plan.decisions)
    step = max(lanes, read_lanes) if plan.machine == "cpu" else lanes
    rows, columns = ceil_div(stage.rows, read_lanes) * read_lanes, ceil_div(stage.columns, step)
    return replace(stage, rows=rows, columns=columns * step, read_lanes=read_lanes)
