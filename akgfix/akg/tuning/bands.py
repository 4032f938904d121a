"""The bands that `dim` speaks of, with AKG's merged axes: from a dump, or where they are plain."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from akgfix.akg.rules import facts
from akgfix.akg.rules import vectorization as rules
from akgfix.akg.rules.templates import VECTORIZABLE, outer_bands
from akgfix.ir.graph import Kernel
from akgfix.ir.index import Index, Var, point_of, unravel
from akgfix.ir.sizes import may_differ, product
from akgfix.poly import tree
from akgfix.poly.program import Access, Statement
from akgfix.vectorize.analysis import Analysis

if TYPE_CHECKING:  # `analyze` should not wait for the audit to load
    from akgfix.akg.audit.result import Part

_MOST_GUESSED = 4  # bands


@dataclass(frozen=True, eq=False)
class TunableBand:
    """A band whose statements are all written over the same loops, one for each member."""

    filter: int
    loops: tuple[Var, ...]
    coincident: tuple[bool, ...]
    statements: tuple[Statement, ...]
    eligible: bool  # with dim, every eligible band is vectorized

    @property
    def form(self) -> Hashable:
        """All that its cost under a setting depends on. Tensors go by their order of first use."""
        numbers: dict[str, int] = {}

        def unnamed(access: Access) -> Access:
            number = numbers.setdefault(access.tensor.name, len(numbers))
            return replace(access, tensor=replace(access.tensor, name=str(number)))

        statements = tuple(
            (s.role, s.combine, s.where, *map(unnamed, s.accesses)) for s in self.statements
        )
        return self.loops, self.coincident, self.eligible, statements


def _over(statement: Statement, loops: tuple[Var, ...], values: dict[str, Index]) -> Statement:
    accesses = (
        replace(
            a,
            point=(a.address.substitute(values),),
            guard=(),
            tensor=replace(a.tensor, shape=(a.tensor.size,)),
        )
        for a in statement.accesses
    )
    return replace(statement, loops=loops, accesses=tuple(accesses))


def _eligible(band: rules.Band, bands: Sequence[rules.Band]) -> bool:
    light = replace(band, heavy=False, reads=1 << 20)  # dim skips the lead and heavy math rules
    return (
        band.template in VECTORIZABLE
        and rules.eligibility(light, rules.shared_by([*bands, light], light)).lanes > 1
    )


def from_dump(part: Part) -> list[TunableBand] | None:
    """None if some band is more than a plain nest, or if there are scalars beside the bands."""
    found, by_name = [], part.lifted.schedule.program.by_name
    nodes = outer_bands(part.lifted.tree)
    # Any instance may set a flag, under any tiling. The tree subscripts it by the loop.
    flags = {t.name for name, t in part.lifted.tensors.items() if name.startswith("elemany")}
    if tree.kind(part.lifted.tree) == "sequence" or len(nodes) != len(part.bands):
        return None
    for node, band in zip(nodes, part.bands, strict=True):
        extents = [max(value.high for value in m.values.values()) + 1 for m in node.members]
        loops, statements = tuple(Var(f"i{n}", extent) for n, extent in enumerate(extents)), []
        for statement in (by_name[name] for name in node.statements):
            variables = [member.values[statement.name].variable for member in node.members]
            if statement.role == "init" or statement.write.tensor.name in flags:
                continue
            if not all(variables) or may_differ(statement.box_size, product(extents)):
                return None
            values: dict[str, Index] = {
                v.name: i for v, i in zip(variables, point_of(loops), strict=True) if v
            }
            statements.append(_over(statement, loops, values))
        if not statements:
            return None
        parallel, eligible = tuple(m.coincident for m in node.members), _eligible(band, part.bands)
        found.append(TunableBand(band.filter, loops, parallel, tuple(statements), eligible))
    return found


def from_kernel(analysis: Analysis) -> list[TunableBand] | None:
    """The one band of an elementwise or broadcast kernel, or of one reduction. Otherwise None."""
    kernel, segments = analysis.kernel, facts.from_kernel(analysis)
    if (
        kernel.stitched
        or len(segments) != 1
        or len(segments[0]) != 1
        or not facts.folds_axes(kernel)
    ):
        return None
    band = _plain(segments[0][0], segments[0], kernel, folds=True)
    return [band] if band else None


def guessed(analysis: Analysis) -> list[TunableBand] | None:
    """Several plain bands, in the order that AKG is predicted to give them."""
    kernel, segments = analysis.kernel, facts.from_kernel(analysis)
    if kernel.stitched or len(segments) != 1 or len(segments[0]) > _MOST_GUESSED:
        return None
    folds = facts.folds_axes(kernel)
    bands = [_plain(band, segments[0], kernel, folds) for band in segments[0]]
    is_plain = len(bands) == len(analysis.filters) and all(b and all(b.coincident) for b in bands)
    return list(filter(None, bands)) if is_plain else None


def _plain(
    band: rules.Band, bands: Sequence[rules.Band], kernel: Kernel, folds: bool
) -> TunableBand | None:
    computing = [statement for statement in band.statements if statement.role != "init"]
    loops = computing[0].loops if computing else ()
    steps = {v: [a.address.step(v.name) for s in computing for a in s.accesses] for v in loops}
    plain = all(s.loops == loops for s in computing) and not any(
        step is None for column in steps.values() for step in column
    )
    if not loops or not plain or any(op.name == "Transpose" for op in kernel.ops):
        return None
    runs = [[loops[0]]]
    for outer, inner in pairwise(loops):
        if not folds or may_differ(
            steps[outer], [(step or 0) * inner.extent for step in steps[inner]]
        ):
            runs.append([])
        runs[-1].append(inner)
    reduces = [
        any(s.combine and not s.write.address.step(run[0].name) for s in computing) for run in runs
    ]
    if any(reduces) and (len(runs) != 2 or len(computing) > 1):
        return None
    if len(runs) > 1 and any(1 in s.write.tensor.static_shape for s in computing if not s.combine):
        return None  # an axis of extent 1 may keep its neighbours apart
    runs = [run for _, run in sorted(zip(reduces, runs, strict=True), key=lambda pair: pair[0])]
    merged = tuple(Var(f"i{n}", math.prod(v.extent for v in run)) for n, run in enumerate(runs))
    values: dict[str, Index] = {}
    for var, run in zip(merged, runs, strict=True):
        values |= zip(
            (v.name for v in run), unravel(var.index, [v.extent for v in run]), strict=True
        )
    statements = tuple(_over(statement, merged, values) for statement in computing)
    flags = tuple(not reduced for reduced in sorted(reduces))
    return TunableBand(band.filter, merged, flags, statements, _eligible(band, bands))
