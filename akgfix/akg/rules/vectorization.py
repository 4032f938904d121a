"""AKG's CUDA vectorization rule, as of MindSpore 1.9 to 2.9, on facts about each band.

The facts come from a dump, to explain what AKG did, or from a kernel, to predict it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from akgfix.akg.rules.templates import VECTORIZABLE, Template, plain_name
from akgfix.poly.program import Statement

VECTOR_BYTES = 16
_WARP = 32
_READS_TO_HIDE_MATH = 8


@dataclass(frozen=True, eq=False)
class Band:
    """An outermost band, or a filter of scalars, which has no band."""

    filter: int
    statements: tuple[Statement, ...]
    template: Template
    scalar: bool
    coincident: bool  # its first member is
    permutable: bool
    candidate: int  # the extent of the loop that could be vectorized; 0 for none
    last_extents: frozenset[tuple[int, bool]]  # of its tensors: (extent, the tensor has rank 1)
    heavy: bool  # it calls exp, log, tanh or sqrt
    reads: int  # of arguments

    @cached_property
    def size(self) -> int:
        return max(statement.static_box_size for statement in self.statements)

    @cached_property
    def element_sizes(self) -> set[int]:
        return {a.tensor.dtype.size for statement in self.statements for a in statement.accesses}


@dataclass(frozen=True, slots=True)
class Outcome:
    lanes: int  # 1 for no vector access
    rule: str = ""  # that decided against it, or that narrowed it
    why: str = ""
    culprit: Band | None = None  # the band that brought the rule into play


def lead_of(bands: Sequence[Band]) -> Band | None:
    """The first by template, then by number. Size plays no part."""
    return min((band for band in bands if not band.scalar), key=lambda b: b.template, default=None)


@dataclass(frozen=True, slots=True)
class Shared:
    """What AKG takes from all the bands of a kernel, and applies to each."""

    lead: Band | None
    widest: Band  # it has the widest element
    indirect: Band | None  # it indexes a tensor by a tensor
    heavy: Band | None
    reads: int


def shared_by(bands: Sequence[Band], lead: Band | None) -> Shared:
    indirect = (b for b in bands for s in b.statements for access in s.accesses if access.data)
    return Shared(
        lead,
        max(bands, key=lambda band: max(band.element_sizes)),
        next(indirect, None),
        next((band for band in bands if band.heavy), None),
        sum(band.reads for band in bands if not band.scalar),
    )


def eligibility(band: Band, shared: Shared) -> Outcome:
    """Whether AKG sets out to vectorize a band. Coincidence is not examined."""
    lanes, widest = VECTOR_BYTES // max(shared.widest.element_sizes), shared.widest
    if band.scalar:
        return Outcome(1, "template", "it has no loop")
    if band.template not in VECTORIZABLE or not band.permutable:
        return Outcome(
            1, "template", f"AKG does not vectorize a {plain_name(band.template.name)} band"
        )
    if shared.indirect:
        return Outcome(1, "indirect", "a tensor is indexed by a tensor", shared.indirect)
    plain = band.template == Template.PURE_ELEM
    if not any(extent % lanes == 0 or (plain and flat) for extent, flat in band.last_extents):
        return Outcome(1, "divisibility", f"no last extent is a multiple of {lanes}", widest)
    if band.template == Template.PAD_OP and len({extent for extent, _ in band.last_extents}) > 1:
        return Outcome(1, "pad", "it pads, and its tensors' last extents differ")
    if band is not shared.lead:
        return Outcome(1, "lead", "only the lead band is vectorized", shared.lead)
    heavy = band if band.heavy else shared.heavy
    if heavy and band.candidate and shared.reads < _READS_TO_HIDE_MATH:
        why = f"the kernel calls exp, log, tanh or sqrt and has under {_READS_TO_HIDE_MATH} reads"
        return Outcome(1, "heavy math", why, heavy)
    return Outcome(lanes, "lanes", "the lanes come from the kernel's widest element", widest)


def outcome(band: Band, shared: Shared) -> Outcome:
    eligible = eligibility(band, shared)
    lanes = eligible.lanes
    if lanes == 1:
        return eligible
    if not band.coincident:
        return Outcome(1, "restart", "its loop cannot be spread over threads, so AKG starts again")
    if not band.candidate:
        return Outcome(1, "axis", "no loop is the last index of both a result and a source")
    if band.candidate % lanes or (
        band.candidate < _WARP * lanes and band.template != Template.PAD_OP
    ):
        why = (
            f"its last extent, {band.candidate}, is no multiple of {lanes} from {_WARP * lanes} up"
        )
        return Outcome(1, "size", why, eligible.culprit)
    if band.element_sizes == {1}:
        return Outcome(1, "size", "AKG moves one-byte elements singly")
    return eligible


def alone(band: Band) -> Outcome:
    """What the band would get in a kernel of its own."""
    return outcome(band, shared_by([band], band))
