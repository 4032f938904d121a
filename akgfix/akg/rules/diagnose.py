"""Warnings about what siblings cost each other. They serve both audits and predictions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from akgfix.akg.rules.unfuse import KEEP_OUT
from akgfix.akg.rules.vectorization import Band, Shared, alone, outcome
from akgfix.ir.findings import Finding, Witness, finding
from akgfix.ir.sizes import always_equal

FIX_DOES = "akgfix fix does"
SPLIT = f"give it a parallel_fusion group of its own; {FIX_DOES}"
RECOMPUTE = f"recompute the shared value for its readers and split the filters; {FIX_DOES}"
NO_REPAIR = f"no repair is known; {KEEP_OUT}"
LEAST_WORTH_VECTORS = 4096  # elements
_LEAST_WORTH_BLOCKS = 1 << 16
_MOST_PER_THREAD = 64


def describe(band: Band) -> str:
    largest = max(reversed(band.statements), key=lambda statement: statement.static_box_size)
    return f"filter {band.filter} ({largest.write.tensor.name})"


def predicted(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """What a model of AKG expects is at most a warning."""
    marked = (
        replace(
            f,
            severity="warning" if f.severity == "error" else f.severity,
            message=f"predicted: {f.message}",
            predicted=True,
        )
        for f in findings
    )
    return tuple(dict.fromkeys(marked))


def abort_finding(error: str, cause: Finding | None) -> Finding:
    message = f"AKG aborted: {error}"
    if not cause:
        return finding("abort", None, message, f"{NO_REPAIR}, and report what akgfix reduce leaves")
    return replace(cause, message=f"{message.rstrip('.:')}; the likely cause: {cause.message}")


def shared_scalar(band: Band) -> str | None:
    """A single value that one iteration of the band computes, and all the others read."""
    if band.scalar or band.coincident:
        return None
    read = {a.tensor.name for s in band.statements if s.box_size > 1 for a in s.accesses[:-1]}
    summed = {s.write.tensor.name for s in band.statements if s.combine}
    single = (s.write.tensor.name for s in band.statements if always_equal(s.box_size, 1))
    return next((name for name in single if name in read - summed), None)


def sibling_findings(
    bands: Sequence[Band], kernel_wide: Shared, lanes: Mapping[Band, int]
) -> Iterator[Finding]:
    """`lanes` is what each band got, or is predicted to get."""
    for band in bands:
        by_itself, shared = alone(band).lanes, outcome(band, kernel_wide)
        culprit = shared.culprit
        if lanes[band] >= by_itself or band.size < LEAST_WORTH_VECTORS or not culprit:
            continue
        if culprit.filter == band.filter:
            continue  # it is no sibling, and no rewrite parts the two
        if shared.lanes != lanes[band]:
            continue  # the rule does not explain it, so no sibling is blamed
        got = f"{lanes[band]} lanes" if lanes[band] > 1 else "no vectors"
        message = (
            f"AKG gives it {got}, but {by_itself} lanes in a kernel of its own: {shared.why} "
            f"({shared.rule} rule), here because of {describe(culprit)}"
        )
        code = "vectors-narrowed" if lanes[band] > 1 else "vectors-lost"
        yield finding(code, band.filter, message, SPLIT)


def starved(band: Band, blocks: int, threads: int, multiprocessors: int) -> bool:
    """The launch leaves most of the GPU idle, while each thread has much to do."""
    busy = band.size >= max(_LEAST_WORTH_BLOCKS, _MOST_PER_THREAD * blocks * threads)
    return busy and 2 * blocks <= multiprocessors


def launch_finding(band: Band, lead: Band | None, launch: str) -> Finding:
    message = f"AKG launches {launch} for its {band.size:,} elements"
    remedy = "set the launch with bind_block and bind_thread"
    if lead and lead is not band:
        message += f": the lead band sets the launch for all (lead rule), here {describe(lead)}"
        remedy = SPLIT
    if lead and not lead.coincident:
        message += f"{', whose' if lead is not band else ': its'} outer loop is not parallel"
        remedy = RECOMPUTE
    return finding("launch-too-small", band.filter, message, remedy)


def repeat_finding(band: Band, workers: str, size: int) -> Finding:
    why = "a scalar filter" if band.scalar else "loops of which the outermost is not parallel"
    what = f"its {size:,} iterations" if size > 1 else "it"
    message = f"{workers} run {what}"
    if band.scalar or not band.coincident:
        message += f": AKG does not guard {why}"
    remedy = SPLIT if band.scalar else RECOMPUTE
    if band.coincident and not band.scalar:
        remedy = "set dim and bind_block, so that the blocks share the loop"
    return finding("repeated-work", band.filter, message, remedy)


_FAULTS = {
    "races": ("race", SPLIT),
    "order": ("race", "split the kernel, so that the two run in different launches"),
    "coverage": (
        "skipped-elements",
        "launch every block and thread that the tiles need; name a block on a parallel loop, and "
        "on no reduced one without atomic add",
    ),
    "alignment": (
        "misaligned-vector",
        "make each block's tile in dim a multiple of the vector tile",
    ),
    "bounds": ("out-of-bounds", "shrink the kernel until the cause shows"),
}


def witness_finding(witness: Witness, filter: int | None, has_siblings: bool) -> Finding:
    """The prover's witness against a mapping of AKG's."""
    code, remedy = _FAULTS[witness.obligation]
    if remedy == SPLIT and not has_siblings:
        remedy = "change the tuning attrs, if there are any; else shrink the kernel and report it"
    return finding(code, filter, witness.message, remedy, witness=witness)
