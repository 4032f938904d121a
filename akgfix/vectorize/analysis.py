"""A kernel's tree and filters, with a decision for every statement."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from akgfix.ir.conditions import Condition, no_less, simplified
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import Target
from akgfix.poly import tree
from akgfix.poly.program import Program, Statement
from akgfix.poly.schedule import Schedule, schedule_of
from akgfix.vectorize import per_filter
from akgfix.vectorize.decision import Choice, Vectorization
from akgfix.vectorize.units import units_of


@dataclass(frozen=True, eq=False)
class Filter:
    """One independent part of a kernel."""

    number: int
    statements: tuple[Statement, ...]
    outputs: tuple[str, ...]  # the kernel arguments that it writes
    lanes: int
    conditions: tuple[Condition, ...] = ()  # on the symbols, under which its lanes hold


@dataclass(frozen=True, eq=False)
class Analysis:
    kernel: Kernel
    target: Target
    policy: str
    schedule: Schedule
    policies: Mapping[str, Mapping[str, Choice]]  # by policy, then by statement
    findings: tuple[Finding, ...] = ()

    @property
    def choices(self) -> Mapping[str, Choice]:
        return self.policies[self.policy]

    @property
    def root(self) -> str:
        """The kind of the tree's root: set, sequence, band or leaf."""
        return tree.kind(self.schedule.root)

    @cached_property
    def vectorization(self) -> Vectorization:
        return self.vectorization_by(self.policy)

    def vectorization_by(self, policy: str) -> Vectorization:
        decisions = {name: choice.decision for name, choice in self.policies[policy].items()}
        return Vectorization(self.schedule, self.target, decisions)

    @cached_property
    def filters(self) -> tuple[Filter, ...]:
        return filters_of(self.schedule, self.choices)


def filters_of(
    schedule: Schedule, choices: Mapping[str, Choice], numbers: Sequence[int] = ()
) -> tuple[Filter, ...]:
    program, found = schedule.program, []
    order = {name: position for position, name in enumerate(program.by_name)}
    for number, node in zip(numbers or count(), tree.filters(schedule.root), strict=False):
        names = sorted(node.statements, key=order.__getitem__)
        statements = tuple(program.by_name[name] for name in names)
        written = dict.fromkeys(statement.write.tensor.name for statement in statements)
        outputs = tuple(name for name in written if name in program.results)
        lanes = max(choices[name].decision.lanes for name in names)
        conditions = _conditions(statements, choices) if program.symbols else ()
        found.append(Filter(number, statements, outputs, lanes, conditions))
    return tuple(found)


def _conditions(
    statements: Sequence[Statement], choices: Mapping[str, Choice]
) -> tuple[Condition, ...]:
    """Those of its decisions, and that the widest of them has a full group."""
    lead = max(statements, key=lambda s: (choices[s.name].decision.lanes, s.weight))
    decision = choices[lead.name].decision
    filled = [no_less(decision.extent(lead), decision.lanes)] if decision.axis else []
    return simplified(
        [*(c for s in statements for c in choices[s.name].decision.conditions), *filled]
    )


def vectorized(program: Program, target: Target) -> Vectorization:
    """The per-filter decisions alone."""
    schedule = schedule_of(program)
    units = units_of(schedule.root, program.by_name)
    choices = per_filter.choose_all(schedule, units, target)
    return Vectorization(schedule, target, {name: c.decision for name, c in choices.items()})
