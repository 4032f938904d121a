"""Why AKG's Ascend back end starves a filter of cores, or crashes, as of MindSpore 2.7.2."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from akgfix.akg.rules.diagnose import (
    LEAST_WORTH_VECTORS,
    NO_REPAIR,
    RECOMPUTE,
    SPLIT,
    shared_scalar,
)
from akgfix.akg.rules.vectorization import Band
from akgfix.ir.findings import Finding, finding
from akgfix.vectorize.decision import Choice

if TYPE_CHECKING:  # a prediction should not wait for the readers of dumps to load
    from akgfix.akg.ascend.nests import AscendNest

CORES = 32  # that AKG compiles for, unless the kernel names another chip
_WORTH_CORES = 1 << 16  # elements
_ONE_TILE = 1 << 13  # elements that fit the UB beside their operands


def _small_sibling(band: Band, bands: Sequence[Band]) -> Band | None:
    """AKG gives cores to a loop over tiles, and to no filter unless the last nest has one."""

    def position(one: Band) -> tuple[int, str]:
        return max((len(s.name), s.name) for s in one.statements)

    siblings = (b for b in bands if b.filter != band.filter and position(b) > position(band))
    small = (b for b in siblings if b.size <= _ONE_TILE)
    return next((b for b in small if not any(s.combine for s in b.statements)), None)


def _known_cause(band: Band, bands: Sequence[Band]) -> tuple[str, str] | None:
    """A reason that a rewrite takes away, and that rewrite."""
    for other in (band, *bands):
        if name := shared_scalar(other):
            loop = f"the loop that writes {_written(other)} is not parallel"
            return (
                f"{loop}, since its first iteration computes {name} for all",
                RECOMPUTE if other is band else SPLIT,
            )
    if sibling := _small_sibling(band, bands):
        return (
            f"the sibling filter that writes {_written(sibling)} fits one tile, so it has no loop "
            "to share among cores"
        ), SPLIT
    return None


def _written(band: Band) -> str:
    return band.statements[-1].write.tensor.name


def cause(band: Band, bands: Sequence[Band]) -> tuple[str, str]:
    """Why a band would get few cores, and the remedy."""
    return _known_cause(band, bands) or (_own_cause(band, bands), NO_REPAIR)


def expected(bands: Sequence[Band]) -> Iterator[Finding]:
    for band in bands:
        if band.size >= _WORTH_CORES and (known := _known_cause(band, bands)):
            message = f"AKG gives its {band.size:,} elements few cores, or crashes: {known[0]}"
            yield finding("launch-too-small", band.filter, message, known[1])


def abort_causes(bands: Sequence[Band]) -> Iterator[Finding]:
    for band in bands:
        if (band.size > _ONE_TILE or shared_scalar(band)) and (known := _known_cause(band, bands)):
            yield finding("abort", None, *known)


def nest_findings(
    band: Band, nest: AscendNest, few_cores: tuple[str, str], ours: Choice
) -> Iterator[Finding]:
    """`few_cores` is a `cause`, and `ours` the choice for the band's largest statement."""
    reason, remedy = few_cores
    # Where a rewrite would give it all the cores, a smaller loss is worth telling.
    most, share = (CORES // 2, _WORTH_CORES) if remedy == NO_REPAIR else (CORES - 1, _ONE_TILE)
    if nest.cores <= most and band.size >= max(nest.cores * share, _WORTH_CORES):
        cores = f"{nest.cores} core{'s' * (nest.cores > 1)}"
        message = f"AKG gives its {band.size:,} elements {cores}: {reason}"
        yield finding("launch-too-small", band.filter, message, remedy)
    if nest.scalar_elements >= LEAST_WORTH_VECTORS:
        view = "allow vectors" if ours.decision.axis else "allow none"
        message = (
            f"AKG handles {nest.scalar_elements:,} elements in scalar loops on each core; its own "
            f"accesses {view} ({ours.reason})"
        )
        yield finding("vectors-lost", band.filter, message, NO_REPAIR)


def _own_cause(band: Band, bands: Sequence[Band]) -> str:
    if not band.coincident:
        sums = any(statement.combine for statement in band.statements)
        return f"its outer loop {'is a reduction' if sums else 'carries a dependence'}"
    if any(b is not band and b.filter == band.filter for b in bands):
        return "its outer loop is parallel, but it waits for another nest of its filter"
    if any(b.filter != band.filter for b in bands):
        return "its outer loop is parallel, but it shares the kernel with other filters"
    return "its outer loop is parallel, and no known rule explains it"
