"""What a proof ends in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from akgfix.ir.findings import Witness


class Subject(StrEnum):
    """What a verdict is about."""

    PLAN = "plan"  # its claims alone, where no code can be made of it
    C = "c"  # the plan, and the mapped schedule that is printed as C
    CUDA = "cuda"  # the same for CUDA
    GROUPS = "groups"  # a kernel's parallel_fusion groups, run in no order
    AKG_TREE = "akg-tree"
    AKG_SOURCE = "akg-source"  # the CUDA that it generated, with its launch; or its CPU loops
    AKG_SETTING = "akg-setting"  # the mapping that tuning attrs ask of AKG
    AKG_BAND = "akg-band"  # a band whose tiles AKG picks, with each instance on another thread

    @property
    def has_arithmetic(self) -> bool:
        """It is code, whose types and formulas are known."""
        return self in (Subject.C, Subject.CUDA, Subject.AKG_SOURCE)


class Cause(StrEnum):
    """Why a verdict is unknown."""

    DEADLINE = "deadline"  # isl took too long
    DATA = "data"  # it depends on the values in a tensor
    SIZES = "sizes"  # isl cannot tell for all sizes, and those that were tried show no fault
    UNMODELLED = "unmodelled"  # the schedule holds something that the prover cannot follow
    NO_SCHEDULE = "no-schedule"  # there is none to judge
    LAYOUT = "layout"  # it depends on where nvcc puts the shared arrays
    UNREADABLE = "unreadable"  # the source is truncated, or is not as AKG writes it
    AKG_TIMEOUT = "akg-timeout"


@dataclass(frozen=True, slots=True)
class Doubt:
    cause: Cause
    reason: str
    sizes: tuple[tuple[str, int], ...] = ()  # at which isl suspects a fault


@dataclass(frozen=True, slots=True)
class Rewritten:
    """The proof has used this rewrite of `arithmetic.table`."""

    name: str


@dataclass(frozen=True, slots=True)
class Special:
    """The code is wrong where the reference meets an infinity or a NaN. That refutes nothing."""

    witness: Witness
    cause: str  # the habit of AKG's that is behind it, if one is known


@dataclass(frozen=True, slots=True)
class Harmless:
    """An access lies outside its array, but changes nothing there."""

    message: str


class UnknownError(Exception):
    """An obligation can be neither proved nor refuted."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(cause, reason)
        self.doubt = Doubt(cause, reason)


class SuspectedError(Exception):
    """isl has an example against an obligation, at sizes that may not be real."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        super().__init__(sizes)
        self.sizes = sizes


@dataclass(frozen=True, slots=True)
class Proof:
    """Its status follows from its evidence, so no doubt can be dropped on the way to the user."""

    about: Subject
    witnesses: tuple[Witness, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    # The statements that several "blocks" or "threads" run. That alone is waste, and no fault.
    repeats: Mapping[str, str] = field(default_factory=dict, hash=False)
    rewrites: tuple[str, ...] = ()  # without any, the arithmetic is the same bit for bit
    specials: tuple[Special, ...] = ()
    harmless: tuple[Harmless, ...] = ()

    @property
    def status(self) -> Literal["proved", "refuted", "unknown"]:
        return "refuted" if self.witnesses else "unknown" if self.doubts else "proved"

    @property
    def cause(self) -> Cause | None:
        return self.doubts[0].cause if self.status == "unknown" else None

    @property
    def reason(self) -> str:
        return self.doubts[0].reason if self.status == "unknown" else ""


def unknown(about: Subject, cause: Cause, reason: str) -> Proof:
    return Proof(about, doubts=(Doubt(cause, reason),))


def together(about: Subject, proofs: Iterable[Proof]) -> Proof:
    """The verdict on all of them."""
    proofs = list(proofs)
    return Proof(
        about,
        tuple(witness for proof in proofs for witness in proof.witnesses),
        tuple(doubt for proof in proofs for doubt in proof.doubts),
        {name: who for proof in proofs for name, who in proof.repeats.items()},
        tuple(sorted({name for proof in proofs for name in proof.rewrites})),
    )
