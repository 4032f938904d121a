"""From the per-filter decisions to a Plan for a machine.

A regular filter is fused, with itself and with its siblings, and any other is cut from its tree.
Either way the result is stages, whose tiles and threads are then chosen for the machine.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from akgfix.plan import cpu, gpu
from akgfix.plan.fitting import fitted, with_pinned_choices
from akgfix.plan.fusion import Fusion, alone, fusions_of, joined
from akgfix.plan.inlining import inlined_values
from akgfix.plan.overrides import (
    Followed,
    after_inlining,
    in_fusion,
    inits_following,
    overrides_of,
    under_filter_conditions,
)
from akgfix.plan.pins import MisfitError, Outline, Pins
from akgfix.plan.regular import regular_statements
from akgfix.plan.rows import Group, by_rows, groups_of, row_values
from akgfix.plan.stages import (
    Around,
    Convention,
    Elementwise,
    FusedNest,
    Machine,
    Plan,
    Reduction,
    Stage,
    Transpose,
    nests_of,
    statements_of,
)
from akgfix.plan.transposes import along_the_writes, transposition
from akgfix.plan.tree_stages import tree_stages
from akgfix.poly import tree
from akgfix.poly.program import Program
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.decision import Decision, Vectorization

_NO_PINS, _NO_PROMISES = Pins(), Convention()
_Planned = tuple[Stage, Followed]


def plan_of(
    vectorization: Vectorization,
    machine: Machine,
    pins: Pins = _NO_PINS,
    convention: Convention = _NO_PROMISES,
) -> Plan:
    """It raises a MisfitError if the pinned inlining or outlines cannot be had."""
    _require_printable(vectorization, machine)
    regular, old = regular_statements(vectorization, pins), vectorization.program.by_name
    program, inlined = inlined_values(vectorization, regular, machine, pins)
    decided, target = under_filter_conditions(vectorization), vectorization.target
    decisions = {
        name: after_inlining(decided[name], old[name], statement, target)
        for name, statement in program.by_name.items()
    }
    planner = _Planner(vectorization, program, decisions, machine, pins, convention)
    planned = [*planner.from_trees(regular), *planner.from_fusions(regular)]
    followed = Followed(
        decisions | {name: d for _, one in planned for name, d in one.decisions.items()},
        {name: wins for _, one in planned for name, wins in one.wins.items()},
    )
    stages = [stage for stage, _ in planned]
    if machine == "cpu":
        stages = cpu.with_threads(stages, followed.decisions, vectorization.filters)
    plan = Plan(
        vectorization=vectorization,
        machine=machine,
        program=program,
        inlined=inlined,
        fused=regular,
        stages=tuple(stages),
        overrides=overrides_of(vectorization, program, inlined, followed),
        decisions=followed.decisions,
        streamed=cpu.streamed(program, stages) if machine == "cpu" else frozenset(),
        last_block_work=gpu.LAST_BLOCK_WORK if machine == "gpu" else 0,
        convention=convention,
        pins=pins,
    )
    return fitted(with_pinned_choices(plan, pins))


def _require_printable(vectorization: Vectorization, machine: Machine) -> None:
    if machine == "gpu" and (target := vectorization.target.name) != "cuda":
        raise UnsupportedError(f"CUDA needs a plan for cuda, not one for {target}")
    for name, decision in vectorization.decisions.items():
        sizes = (decision.lanes, *decision.widths)
        if any(size & (size - 1) or size > decision.lanes for size in sizes):
            raise UnsupportedError(f"{name} has lanes or widths that no vector type has")


@dataclass(frozen=True, slots=True)
class _Planner:
    vectorization: Vectorization
    program: Program
    decisions: Mapping[str, Decision]
    machine: Machine
    pins: Pins
    convention: Convention

    def from_trees(self, regular: frozenset[str]) -> Iterator[_Planned]:
        for root in tree.filters(self.vectorization.root):
            if root.statements[0] not in regular:
                for stage in tree_stages(self.vectorization, root, self.machine):
                    names = frozenset(statement.name for statement in statements_of(stage))
                    followed = Followed({name: self.decisions[name] for name in names})
                    # Its decisions were made for these very loops, so none is overridden.
                    pinned = replace(self, pins=replace(self.pins, decisions=names))
                    yield pinned.tuned(pinned.perhaps_in_tiles(stage, followed), followed)

    def perhaps_in_tiles(self, stage: Stage, followed: Followed) -> Stage:
        tiled = isinstance(stage, Elementwise) and not stage.atomic and transposition(stage.nest)
        return tiled if tiled and self._is_worth_tiles(tiled, followed) else stage

    def from_fusions(self, regular: frozenset[str]) -> Iterator[_Planned]:
        singles = self._singles(regular)
        if self.pins.outlines is None:
            may_revisit = cpu.may_revisit if self.machine == "cpu" else gpu.may_revisit
            for group in groups_of(fusions_of(list(singles.values())), may_revisit):
                planned = self._as_transpose(group, is_pinned=False) or self._of_group(group)
                yield self._capped(planned)
            return
        listed = [name for outline in self.pins.outlines for nest in outline.nests for name in nest]
        if sorted(listed) != sorted(singles):
            if cut := [name for name in listed if name not in regular]:
                raise MisfitError(f"{', '.join(cut)} cannot be fused, and must stay in the tree")
            raise MisfitError(f"its fused nests must hold each of {', '.join(singles)} once")
        for outline in self.pins.outlines:
            yield self._capped(self._as_outlined(outline, singles))

    def _singles(self, regular: frozenset[str]) -> dict[str, Fusion]:
        """A fusion for each statement, with its init if it is a reduction."""
        statements, found = [s for s in self.program.statements if s.name in regular], {}
        for n, statement in enumerate(statements):
            if n + 1 == len(statements) or not statements[n + 1].is_reduction:
                init = statements[n - 1] if statement.is_reduction else None
                is_pinned = statement.name in self.pins.decisions
                if init and init.name in self.pins.decisions and self.decisions[init.name].axis:
                    is_pinned = True
                decision = self.decisions[statement.name]
                found[statement.name] = alone(statement, init, decision, is_pinned)
        return found

    def _as_outlined(self, outline: Outline, singles: Mapping[str, Fusion]) -> _Planned:
        fusions: list[Fusion] = []
        for names in outline.nests:
            if not (fusion := joined([singles[name] for name in names])):
                raise MisfitError(f"{', '.join(names)} cannot share their loops and their axis")
            fusions.append(fusion)
        listed = ", ".join(name for names in outline.nests for name in names)
        if not (group := by_rows(fusions) if fusions[1:] else Group(tuple(fusions))):
            raise MisfitError(f"{listed} cannot be run row by row")
        if not outline.is_transpose:
            return self._of_group(group)
        if not (planned := self._as_transpose(group, is_pinned=True)):
            raise MisfitError(f"no read of {listed} can go through a tile")
        return planned

    def _followed(self, group: Group, wins: str) -> Followed:
        target, found = self.vectorization.target, Followed({})
        for fusion, nest in zip(group.fusions, group.nests, strict=True):
            found |= in_fusion(fusion, nest, self.decisions, target, wins)
        return found

    def _capped(self, planned: _Planned) -> _Planned:
        stage, followed = planned
        for statement in (s for s in statements_of(stage) if s.name in self.pins.lanes):
            lanes = self.pins.lanes[statement.name]
            followed = followed.with_at_most(lanes, [statement], "the plan file says so")
        for nest in nests_of(stage):
            followed = inits_following(nest, followed)
        return stage, followed

    def _of_group(self, group: Group) -> _Planned:
        why = _why_fused(group)
        followed = self._followed(group, why)
        if not group.lead.inits:
            return self.tuned(Elementwise(group.nests[0], why=why), followed)
        stage = Reduction(group.nests, row_values(group, self.program), why=why)
        return self.tuned(stage, followed)

    def _as_transpose(self, group: Group, is_pinned: bool) -> _Planned | None:
        if not (turned := along_the_writes(group.lead)):
            return None
        if not (stage := transposition((group := Group((turned,))).nests[0])):
            return None
        names = ", ".join(dict.fromkeys(reads[0][1].tensor.name for reads in stage.crossed))
        why = f"a tile turns {names} around, so that reads and writes both follow memory"
        followed = self._followed(group, why)
        if not is_pinned and not self._is_worth_tiles(stage, followed):
            return None
        return self.tuned(replace(stage, why=why), followed)

    def _is_worth_tiles(self, stage: Transpose, followed: Followed) -> bool:
        if self.machine == "gpu":
            return gpu.is_worth_tiles(stage)
        return cpu.is_worth_tiles(stage, followed, self.vectorization.target)

    def tuned(self, stage: Stage, followed: Followed, is_nested: bool = False) -> _Planned:
        """One thread runs a nested stage, so on a GPU too that gets a CPU's loops."""
        target, pinned = self.vectorization.target, self.pins.decisions
        in_blocks = self.machine == "gpu" and not is_nested
        if isinstance(stage, Around):
            inner = (self.tuned(one, followed, is_nested=True)[0] for one in stage.stages)
            return replace(stage, stages=tuple(inner)), followed
        if isinstance(stage, Transpose):
            choose = gpu.transpose if in_blocks else cpu.transpose
            return choose(stage, followed, target), followed
        if isinstance(stage, Elementwise) and in_blocks:
            return gpu.elementwise(stage, followed, pinned)
        if isinstance(stage, Reduction) and in_blocks:
            return gpu.reduction(stage, followed, pinned, self.program, self.convention)
        if isinstance(stage, Elementwise) and self.machine == "cpu":
            return cpu.elementwise(stage, followed, target), followed
        if isinstance(stage, Reduction) and self.machine == "cpu":
            return cpu.reduction(stage, followed, target, pinned, is_nested)
        return stage, followed


def _why_fused(group: Group) -> str:
    if len(group.fusions) > 1:
        return f"{_names(group.nests)} take each row in turn, so it is fetched once"
    if len(group.lead.statements) > 1:
        return f"{_names(group.nests)} share one pass, so what they have in common is fetched once"
    return "no other statement shares its loops"


def _names(nests: Sequence[FusedNest]) -> str:
    *others, last = (placement.statement.name for nest in nests for placement in nest.placements)
    return f"{', '.join(others)} and {last}" if len(others) < 4 else f"{len(others) + 1} statements"
