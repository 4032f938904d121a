"""A plan's proof and its execution, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, TypeVar

from akgfix.ir.findings import Finding, InputValue, Witness, finding
from akgfix.ir.graph import Kernel
from akgfix.ir.sizes import known, substituted
from akgfix.prove.verdict import Proof
from akgfix.runtime.place import Place
from akgfix.vectorize.analysis import Analysis

AnyAnalysis = TypeVar("AnyAnalysis", bound=Analysis)
_MOST_VALUES = 6  # in a message; a witness has them all


@dataclass(frozen=True, slots=True)
class Mismatch:
    tensor: str
    index: tuple[int, ...]
    expected: str
    actual: str
    count: int  # elements of this tensor that differ
    special: bool = False  # the reference meets an infinity or a NaN on its way to the element
    counts_all: bool = True  # or else only a slab of the tensor was looked at

    def __str__(self) -> str:
        place = f"{self.tensor}[{', '.join(map(str, self.index))}]"
        many = f"{self.count:,} elements" if self.counts_all else f"{self.count:,} or more elements"
        differ = "1 element differs" if many == "1 elements" else f"{many} differ"
        return f"{place} is {self.actual}, expected {self.expected} ({differ})"


@dataclass(frozen=True, slots=True)
class Blame:
    """The operator behind a wrong element; with no `cause`, the first to meet a special value."""

    op: str
    output: str
    cause: str = ""  # a habit of the code's compiler that gives this very value


@dataclass(frozen=True, slots=True)
class Execution:
    status: Literal["match", "mismatch", "skipped"]
    reason: str = ""  # why it was skipped, or what differed
    mismatch: Mismatch | None = None
    shrunk: Mapping[str, tuple[int, ...]] | None = None  # the arguments that ran smaller
    not_run: tuple[str, ...] = ()  # what the code has at the true shapes, and had not at those
    finite: float = 1.0  # the least share of finite elements in any result
    place: Place | None = None  # for the cuda back end
    blocks: tuple[int, int] | None = None  # of AKG's code: how many ran, and how many there are
    wrong: tuple[str, ...] = ()  # the results that differ
    also_wrote: tuple[str, ...] = ()  # the outputs that it was free not to write, and wrote
    unwritten: tuple[str, ...] = ()  # and those that it did not
    # The sizes of the symbols in each run; or in the one that failed.
    sizes: tuple[Mapping[str, int], ...] = ()
    sets: int = 0  # of inputs, that were run to their end
    seconds: float | None = None  # of one run on a GPU
    values: tuple[InputValue, ...] = ()  # that the wrong element is computed from
    blame: Blame | None = None
    only_special: bool = False  # on ordinary values nothing differed
    finite_only: bool = False  # special values were not compared
    agreed: bool = False  # nothing differed, even if that proves nothing
    # For each set, slab and result, a bit for each element that came out infinite or NaN.
    not_finite: Mapping[tuple[object, ...], int] = field(default_factory=dict, repr=False)

    @property
    def code(self) -> str:
        """Of the finding about a mismatch."""
        return "special-values" if self.only_special else "mismatch"

    @property
    def evidence(self) -> str:
        """What differed, and on which values of the inputs."""
        shown: dict[str, InputValue] = {}
        for value in self.values:
            shown.setdefault(value.tensor, value)
        words = [f"{v} (one of {v.among:,})" if v.among > 1 else str(v) for v in shown.values()]
        if len(words) > _MOST_VALUES:
            words[_MOST_VALUES:] = [f"{len(words) - _MOST_VALUES} more inputs"]
        return f"{self.reason}, where {', '.join(words)}" if words else self.reason

    def witness(self, kernel: Kernel, operator: str | None = None) -> Witness | None:
        if not (wrong := self.mismatch):
            return None
        shapes = {t.name: t.shape for t in (*kernel.inputs, *kernel.outputs)} | {
            **(self.shrunk or {})
        }
        shape, address = shapes[wrong.tensor], 0
        for index, extent in zip(wrong.index, shape, strict=True):
            address = address * known(substituted(extent, (self.sizes or [{}])[0].get)) + index
        return Witness(
            "value",
            self.evidence,
            "",
            {},
            wrong.tensor,
            address,
            element=wrong.index,
            inputs=self.values,
            expected=wrong.expected,
            actual=wrong.actual,
            operator=self.blame.op if self.blame else operator,
        )

    def placed(self, place: Place | None) -> Execution:
        if not place or (self.status == "skipped" and not self.agreed):
            return self
        return replace(self, place=replace(place, seconds=self.seconds))


NO_BACKEND = Execution("skipped", "the backend is none")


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
        if (run := self.execution).status == "mismatch":
            witness = run.witness(self.analysis.kernel)
            found.append(finding(run.code, None, run.evidence, witness=witness))
        for check in self.partitions:
            label = f"the {check.strategy} partition of {check.output}"
            for refuting in check.proof.witnesses if check.proof else ():
                found.append(finding("refuted", None, f"{label}: {refuting.message}"))
            if check.execution.status == "mismatch":
                run = check.execution
                found.append(finding(run.code, None, f"{label}: {run.evidence}"))
        return (*found, *self.analysis.findings)
