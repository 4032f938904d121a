"""A plan's proof and its execution, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from akgfix.ir.findings import Finding, finding
from akgfix.prove.verdict import Proof
from akgfix.runtime.place import Place
from akgfix.vectorize.access import pattern, walk_of
from akgfix.vectorize.analysis import Analysis
from akgfix.vectorize.plan import Choice, Plan

AnyAnalysis = TypeVar("AnyAnalysis", bound=Analysis)


@dataclass(frozen=True, slots=True)
class Mismatch:
    tensor: str
    index: tuple[int, ...]
    expected: str
    actual: str
    count: int  # elements of this tensor that differ

    def __str__(self) -> str:
        place = f"{self.tensor}[{', '.join(map(str, self.index))}]"
        return (
            f"{place} is {self.actual}, expected {self.expected} ({self.count:,} elements differ)"
        )


@dataclass(frozen=True, slots=True)
class Execution:
    status: Literal["match", "mismatch", "skipped"]
    reason: str = ""  # why it was skipped, or what differed
    mismatch: Mismatch | None = None
    shrunk: Mapping[str, tuple[int, ...]] | None = None  # the arguments that ran smaller
    finite: float = 1.0  # the least share of finite elements in any result
    place: Place | None = None  # for the cuda back end
    blocks: tuple[int, int] | None = None  # of AKG's code: how many ran, and how many there are
    wrong: tuple[str, ...] = ()  # of AKG's code: every result that differs
    also_wrote: tuple[str, ...] = ()  # of AKG's code: the outputs that it was free not to write
    sizes: tuple[
        Mapping[str, int], ...
    ] = ()  # of the symbols in each run; or in the one that failed


@dataclass(frozen=True, slots=True)
class PartitionCheck:
    """A device's way of sharing one operator among cores, run on the host."""

    output: str
    strategy: str
    proof: Proof | None  # that no two cores touch one element; None where they do, atomically
    execution: Execution


@dataclass(frozen=True, eq=False)
class Verdict(Generic[AnyAnalysis]):
    analysis: AnyAnalysis
    proof: Proof
    execution: Execution
    partitions: tuple[PartitionCheck, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        filter_of = {s.name: part.number for part in self.analysis.filters for s in part.statements}
        found = [
            finding("refuted", filter_of.get(witness.statement), witness.message, witness=witness)
            for witness in self.proof.witnesses
        ]
        if self.execution.status == "mismatch":
            found.append(finding("mismatch", None, self.execution.reason))
        for check in self.partitions:
            label = f"the {check.strategy} partition of {check.output}"
            for witness in check.proof.witnesses if check.proof else ():
                found.append(finding("refuted", None, f"{label}: {witness.message}"))
            if check.execution.status == "mismatch":
                found.append(finding("mismatch", None, f"{label}: {check.execution.reason}"))
        return (*found, *self.analysis.findings)


def with_plan(analysis: AnyAnalysis, plan: Plan) -> AnyAnalysis:
    """An analysis that shows a plan from a file, in place of our own decisions."""
    choices = {}
    for statement in plan.program.statements:
        decision, choice = plan.decisions[statement.name], analysis.choices[statement.name]
        if decision != choice.decision:
            axis = decision.axis or tuple(loop.name for loop in statement.loops[-1:])
            patterns = tuple(pattern(walk_of(statement, a, axis)) for a in statement.accesses)
            choice = Choice(decision, patterns, "as the plan file says", (), (statement.name,))
        choices[statement.name] = choice
    policies = {**analysis.policies, "plan": choices}
    return replace(analysis, schedule=plan.schedule, policy="plan", policies=policies, findings=())
