"""What akgfix tells the user about a kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
# Every code, with its severity. A prediction is at most a warning. docs/findings.md explains them.
CODES: Mapping[str, Severity] = {
    # Of an analysis
    "no-vector-axis": "note",
    "policies-differ": "note",
    "simpler-schedule": "note",
    "unordered-segments": "error",
    "output-in-no-segment": "error",
    "unavailable-on-target": "warning",
    # Of a plan
    "refuted": "error",
    "mismatch": "error",
    "special-values": "error",
    # Of what AKG did, or is predicted to do
    "abort": "error",
    "forced-vector-axis": "error",
    "misaligned-vector": "error",
    "race": "error",
    "skipped-elements": "error",
    "out-of-bounds": "error",
    "wrong-parameter": "error",
    "wrong-dependence": "error",
    "wrong-arithmetic": "error",
    "unwritten-value": "error",
    "miscompiled": "error",
    "impossible-launch": "error",
    "device-fault": "error",
    "changed-meaning": "warning",
    "slow": "warning",
    "vectors-lost": "warning",
    "vectors-narrowed": "warning",
    "launch-too-small": "warning",
    "repeated-work": "warning",
    "restart": "warning",
    "dtype-assumed": "note",
    # Of a run that was watched
    "not-finite": "warning",
    # Of a tuning setting
    "setting-rejected": "error",
    "setting-ignored": "warning",
    "setting-changed": "warning",
    "setting-slow": "warning",
    "setting-unjudged": "warning",
}
# The prover's obligations, by the finer `check` that a witness names.
OBLIGATIONS = {
    "order": "order",
    **dict.fromkeys(("race", "parallel", "lanes"), "races"),
    "coverage": "coverage",
    **dict.fromkeys(("width", "guard", "consecutive", "aligned"), "alignment"),
    "bounds": "bounds",
    "arithmetic": "arithmetic",
    # Of source code alone
    "type": "types",
    "unwritten": "definition",
    "dependence": "dependence",
}


@dataclass(frozen=True, slots=True)
class InputValue:
    """An element of an input that a wrong result is computed from."""

    tensor: str
    index: tuple[int, ...]
    value: str  # as text, since JSON has no infinity and no NaN
    among: int = 1  # elements of this input that it is computed from

    def __str__(self) -> str:
        return f"{self.tensor}[{', '.join(map(str, self.index))}] = {self.value}"


@dataclass(frozen=True, slots=True)
class Witness:
    """One instance, and for a conflict the other one, on which a schedule goes wrong.

    Or else one element that is wrong in a run. That has no statement.
    """

    check: str
    message: str
    statement: str = ""
    iteration: Mapping[str, int] = field(default_factory=dict, hash=False)
    tensor: str = ""
    address: int = 0  # in elements, from the start of the tensor
    other_statement: str | None = None
    other_iteration: Mapping[str, int] | None = field(default=None, hash=False)
    index_values: Sequence[int] = field(default=(), hash=False)  # the data that makes them meet
    _: KW_ONLY
    obligation: str = field(init=False)
    # Against source code. An element that nobody writes has no block and no thread.
    line: int | None = None
    block: tuple[int, ...] | None = None  # x, y and z
    thread: tuple[int, ...] | None = None
    element: tuple[int, ...] | None = None  # None outside the tensor
    sizes: Mapping[str, int] | None = field(default=None, hash=False)  # of the kernel's symbols
    # From a run, or from working out the arithmetic
    inputs: Sequence[InputValue] = field(default=(), hash=False)
    expected: str | None = None
    actual: str | None = None
    operator: str | None = None  # to blame

    def __post_init__(self) -> None:
        object.__setattr__(self, "obligation", OBLIGATIONS.get(self.check, self.check))


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    filter: int | None  # None when it is about the whole kernel
    message: str
    remedy: str = ""
    predicted: bool = False  # by a model of AKG, not seen in its output
    witness: Witness | None = None
    cause: str = ""  # a habit of AKG's, in the same words for every kernel that it makes wrong


def finding(
    code: str,
    filter: int | None,
    message: str,
    remedy: str = "",
    *,
    witness: Witness | None = None,
    at_most: Severity = "error",
) -> Finding:
    """A finding with the severity of its code, or a milder one."""
    severity = max(CODES[code], at_most, key=SEVERITIES.index)
    return Finding(code, severity, filter, message, remedy, witness=witness)


def is_fault(found: Finding) -> bool:
    """Whether it says, or predicts, that the kernel is wrong or does not compile."""
    return found.severity == "error" or (found.predicted and CODES.get(found.code) == "error")
