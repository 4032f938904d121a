"""What an audit finds out, for any target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from akgfix.akg.analysis import Analysis
from akgfix.akg.ascend.nests import AscendNest
from akgfix.akg.cpu.nests import CpuNest
from akgfix.akg.cuda.launch import Dimensions
from akgfix.akg.cuda.vectors import VectorCopy
from akgfix.akg.dumps.lift import Lifted
from akgfix.akg.dumps.records import Record
from akgfix.akg.dumps.scop import Scop
from akgfix.akg.rules.vectorization import Band
from akgfix.akg.source.code import Code
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import TARGETS, Target
from akgfix.ir.where import Whereabouts
from akgfix.mapping.cost.model import Estimate
from akgfix.poly import tree
from akgfix.prove.verdict import Cause, Proof, Subject, unknown
from akgfix.runtime.cached import Binary
from akgfix.runtime.ptx import Ptx
from akgfix.testing.verdict import Execution
from akgfix.vectorize.analysis import Filter
from akgfix.vectorize.decision import Choice

_NO_SOURCE = unknown(Subject.AKG_SOURCE, Cause.NO_SCHEDULE, "AKG did not finish")


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditedFilter:
    """AKG's decision for a filter, beside ours on the same statements."""

    ours: Filter
    choices: Mapping[str, Choice]
    part: str
    template: str
    lead: bool
    lanes: int  # AKG's; 1 for no vector access
    why: str
    nest: CpuNest | AscendNest | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """What AKG schedules in one piece: a kernel, a parallel_fusion group or a stitched piece."""

    scop: Scop
    lifted: Lifted
    bands: Sequence[Band]
    filters: tuple[AuditedFilter, ...]
    findings: tuple[Finding, ...]
    proof: Proof
    launch: Dimensions | None
    vector_bytes: int
    copies: Sequence[VectorCopy] = ()  # on cuda, the accesses that AKG moves as vectors


@dataclass(frozen=True, slots=True)
class Pace:
    """The seconds of one call of a CPU's binary, and of a mere copy of its bytes."""

    seconds: float
    limit_seconds: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit:
    """Each target and each step of an audit fills in the fields that it knows."""

    # The kernel
    name: str
    kernel: Kernel | None = None
    process: str = "cuda"
    target: Target = TARGETS["cuda"]

    # What AKG decided
    error: str = ""  # why it aborted; empty if it did not
    launch: Dimensions | None = None  # an Ascend core counts as a block, and a CPU task as a thread
    vector_bytes: int = 0
    parts: tuple[Part, ...] = ()
    analysis: Analysis | None = None  # in place of the trees, where none was dumped

    # What it generated
    source: str = ""  # the CUDA or the CPU loops, if they were dumped
    headers: str = ""  # AKG's own, where it was run
    code: Code | None = None  # None unless the source and a possible launch are both known
    ptx: Ptx | None = None  # of a cached CUDA kernel
    binary: Binary | None = None  # of a CPU kernel

    # The verdicts
    findings: tuple[Finding, ...] = ()
    proof: Proof  # of the trees
    code_proof: Proof = _NO_SOURCE
    execution: Execution | None = None  # of the code, if a run was asked for

    # Its time
    estimate: Estimate | None = None  # on cuda
    pace: Pace | None = None  # on this CPU
    device: str | None = None  # what was asked to time it
    seconds: float | None = None
    why_untimed: str = ""

    # What `apply` did with it
    replaced: Record | None = None
    kept: str = ""  # why it was left, if that was after a race

    @property
    def status(self) -> str:
        return "aborted" if self.error else "ok"

    @property
    def where(self) -> Whereabouts:
        return self.kernel.where if self.kernel else Whereabouts()

    @property
    def filters(self) -> tuple[AuditedFilter, ...]:
        found = (filter for part in self.parts for filter in part.filters)
        return tuple(sorted(found, key=lambda filter: filter.ours.number))

    @property
    def root(self) -> str | None:
        if not self.parts:
            return self.analysis.root if self.analysis else None
        if len(self.parts) == 1:
            return tree.kind(self.parts[0].lifted.tree)
        return "sequence" if is_stitched(self.parts) else "set"


def is_stitched(parts: Sequence[Part]) -> bool:
    return any(filter.part.startswith("Stitch") for part in parts for filter in part.filters)
