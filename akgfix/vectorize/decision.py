"""What each statement of a schedule tree does with vectors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from akgfix.ir.conditions import Condition, guard_of, needed
from akgfix.ir.index import Guard
from akgfix.ir.sizes import Extent, product
from akgfix.ir.targets import Target
from akgfix.poly.program import Program, Statement
from akgfix.poly.schedule import Schedule
from akgfix.poly.tree import Node, filters
from akgfix.vectorize.units import units_of

Pattern = Literal["contiguous", "invariant", "strided", "irregular", "indirect"]
Cause = Literal["dependence", "recurrence", "conflict", "unknown", "layout", "alignment", "cost"]
UNSAFE: tuple[Cause, ...] = ("dependence", "recurrence", "conflict")  # lanes would be wrong


@dataclass(frozen=True, slots=True)
class Decision:
    """How one statement runs.

    The loops of `axis` count as one, row-major. Group g holds its iterations from
    start + g * lanes, with everything nested in them, and its lanes run at the same time. What
    does not fill a group is the tail, which runs one iteration at a time.
    """

    axis: tuple[str, ...] = ()
    lanes: int = 1
    widths: tuple[int, ...] = ()  # elements moved at once, for each access
    reassociates: bool = False  # each lane accumulates by itself; they are combined afterwards
    start: int = 0
    runs_tail: bool = True
    # On the symbols. Where one of a filter's fails, each of its units that has any is scalar.
    conditions: tuple[Condition, ...] = ()

    @property
    def axis_name(self) -> str | None:
        return "*".join(self.axis) or None

    def extent(self, statement: Statement) -> Extent:
        return product(statement.extents[name] for name in self.axis)

    def tail(self, statement: Statement) -> Extent:
        """The iterations of the axis that are in no full group."""
        if not self.axis:
            return 0
        return self.start + (self.extent(statement) - self.start) % self.lanes


def scalar(statement: Statement) -> Decision:
    return Decision(widths=(1,) * len(statement.accesses))


@dataclass(frozen=True, eq=False)
class Vectorization:
    """A schedule tree, with a decision for each statement."""

    schedule: Schedule
    target: Target
    decisions: Mapping[str, Decision]

    @property
    def program(self) -> Program:
        return self.schedule.program

    @property
    def root(self) -> Node:
        return self.schedule.root

    @property
    def filters(self) -> dict[str, int]:
        """The number of each statement's filter."""
        return {name: n for n, node in enumerate(filters(self.root)) for name in node.statements}

    def guard(self, names: Iterable[str]) -> Guard:
        """Where the decisions hold for the statements of a filter."""
        return guard_of(needed(c for name in names for c in self.decisions[name].conditions))

    def otherwise(self) -> Vectorization:
        """What runs where the conditions fail."""
        units = ((*u.inits, *u.statements) for u in units_of(self.root, self.program.by_name))
        bound = (unit for unit in units if any(self.decisions[s.name].conditions for s in unit))
        scalars = {statement.name: scalar(statement) for unit in bound for statement in unit}
        return replace(self, decisions={**self.decisions, **scalars})


@dataclass(frozen=True, slots=True)
class Rejection:
    axis: str
    cause: Cause
    reason: str
    tensor: str = ""  # the tensor to blame


@dataclass(frozen=True, slots=True)
class Choice:
    """A decision with its reasons. The prover and the back ends never see these."""

    decision: Decision
    patterns: tuple[Pattern, ...]  # along the axis, or along the innermost loop without one
    reason: str
    rejected: tuple[Rejection, ...] = ()
    unit: tuple[str, ...] = ()  # the statements that were decided together
    loops: tuple[tuple[str, str], ...] = ()  # each own loop: parallel, reduction or sequential
