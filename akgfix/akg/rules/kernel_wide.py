"""The global policy: AKG 1.8.0's rule, which looks at the whole kernel and ignores coincidence.

It is here to be seen and refuted. Each `parallel_fusion` segment counts as a kernel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from akgfix.akg.rules.templates import VECTORIZABLE, Template, outer_bands, template
from akgfix.ir.sizes import nominal
from akgfix.ir.targets import Target
from akgfix.poly.program import Statement
from akgfix.poly.schedule import Schedule
from akgfix.poly.tree import Band
from akgfix.vectorize.decision import Choice
from akgfix.vectorize.per_filter import along, measure, without_axis
from akgfix.vectorize.units import Unit


@dataclass(frozen=True, slots=True)
class Scope:
    """What the rule reads from the statements in its scope."""

    lanes: int
    widest: str  # the tensor that sets the lanes
    indirect: str | None  # a tensor that is indexed by another
    divisible: bool  # some tensor's last extent is a multiple of the lanes
    has_vector: bool  # some tensor has rank 1
    one_last_extent: bool


def scope_of(statements: Sequence[Statement], vector_bytes: int, lanes: int = 0) -> Scope:
    accesses = [access for statement in statements for access in statement.accesses]
    tensors = [access.tensor for access in accesses]
    widest = max(tensors, key=lambda tensor: tensor.dtype.size)
    lanes = lanes or vector_bytes // widest.dtype.size
    return Scope(
        lanes,
        widest.name,
        next((access.tensor.name for access in accesses if access.data), None),
        any(nominal(tensor.shape[-1]) % lanes == 0 for tensor in tensors),
        any(len(tensor.shape) == 1 for tensor in tensors),
        len({tensor.shape[-1] for tensor in tensors}) == 1,
    )


def ineligible(kind: Template, permutable: bool, scope: Scope) -> str | None:
    """Why AKG leaves a band scalar, or None if it is eligible."""
    if kind not in VECTORIZABLE:
        return f"AKG does not vectorize a {kind.name} band"
    if not permutable:
        return "the band is not permutable"
    if scope.indirect:
        return f"{scope.indirect} is indexed by a tensor"
    if not scope.divisible and not (kind == Template.PURE_ELEM and scope.has_vector):
        return f"no tensor's last extent is a multiple of {scope.lanes}"
    if kind == Template.PAD_OP and not scope.one_last_extent:
        return "it pads, and the tensors' last extents differ"
    return None


def choose_all(schedule: Schedule, units: Sequence[Unit], target: Target) -> dict[str, Choice]:
    statements = schedule.program.by_name
    segments: dict[int, list[Statement]] = {}
    for statement in statements.values():
        segments.setdefault(statement.segment, []).append(statement)
    scopes = {number: scope_of(part, target.vector_bytes) for number, part in segments.items()}
    bands = {name: band for band in outer_bands(schedule.root) for name in band.statements}
    kinds = {
        band: template(map(statements.__getitem__, band.statements)) for band in {*bands.values()}
    }
    choices: dict[str, Choice] = {}
    for unit in units:
        first = unit.statements[0]
        if band := bands.get(first.name):
            choices |= _choose(unit, band, kinds[band], scopes[first.segment], target)
        else:
            choices |= without_axis(unit, "no loop: a single element")
    return choices


def _choose(
    unit: Unit, band: Band, kind: Template, scope: Scope, target: Target
) -> dict[str, Choice]:
    if reason := ineligible(kind, band.permutable, scope):
        return without_axis(unit, reason)
    run = unit.members[-1:]
    extents = [s.extents[axis[0]] for s in unit.statements if (axis := unit.axis(s, run))]
    if max(map(nominal, extents), default=0) < scope.lanes:
        return without_axis(unit, f"the innermost loop does not fill {scope.lanes} lanes")
    reason = f"innermost loop; lanes from {scope.widest}, the kernel's widest element"
    return along(unit, measure(unit, run, target, scope.lanes), target, reason)
