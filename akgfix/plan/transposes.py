"""Find the reads that cross a nest: they are contiguous along another loop than its innermost."""

from __future__ import annotations

from dataclasses import replace

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Index, Var
from akgfix.ir.sizes import Extent, always_equal
from akgfix.plan.boxes import cuts_of, dims_between
from akgfix.plan.fusion import Fusion
from akgfix.plan.stages import FusedNest, Reads, Transpose

_MOST_CROSSED = 4  # each takes a tile of fast memory


def along_the_writes(fusion: Fusion) -> Fusion | None:
    """The fusion with the loop that it writes along as its axis, if it has other loops too."""
    cuts = frozenset[Extent]().union(*map(cuts_of, fusion.statements))
    reads = (access for statement in fusion.statements for access in statement.accesses)
    is_plain = all(a.tensor in fusion.streams or _stays_in_order(a.point) for a in reads)
    if len(cuts) < 3 or fusion.inits or is_plain:
        return None
    turned = replace(fusion, cuts=cuts, axis=dims_between(cuts)[-1])
    return None if any(wish.is_pinned for wish in turned.unmet) else turned


def _stays_in_order(point: tuple[Index, ...]) -> bool:
    """A broadcast or a slice, which is quicker to see than that it crosses no loop."""
    names = [sorted(index.loops) for index in point if index.terms]
    return all(len(loops) == 1 for loops in names) and names == sorted(names)


def transposition(nest: FusedNest) -> Transpose | None:
    """The nest as a transpose whose tiles are yet to be chosen, if any read crosses it."""
    if len(nest.loops) < 2 or any(placement.inside for placement in nest.placements):
        return None
    written = {statement.write.tensor for statement in nest.statements}
    found: dict[Var, dict[tuple[Tensor, Index], Reads]] = {}
    for placement, read, address in nest.addresses():
        steps = {var: address.step(var.name) for var in nest.loops}
        if read.guard or read.data or read.tensor in written or not all(steps.values()):
            continue
        across = next((var for var, step in steps.items() if always_equal(step, 1)), None)
        if across and across != nest.innermost:
            alike, key = found.setdefault(across, {}), (read.tensor, address)
            alike[key] = (*alike.get(key, ()), (placement.statement, read))
    if not found:
        return None
    across = max(found, key=lambda var: len(found[var]))
    return Transpose(nest, across, tuple(found[across].values())[:_MOST_CROSSED])


def element_size(stage: Transpose) -> int:
    """Of the widest tensor that goes through a tile."""
    return max(reads[0][1].tensor.dtype.size for reads in stage.crossed)
