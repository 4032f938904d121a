"""The rewrite that `fix` would try, and whether a finding may promise it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.rules import cpu
from akgfix.akg.rules.diagnose import FIX_DOES, NO_REPAIR
from akgfix.akg.rules.hazards import NAME_THE_DTYPE
from akgfix.akg.rules.launch import has_smaller_lead, predicted_work
from akgfix.akg.rules.model import with_predictions
from akgfix.akg.rules.speed import SPEED_CODES, gains, is_faster, is_slower, with_speed
from akgfix.akg.rules.unfuse import KEEP_OUT, with_flags
from akgfix.formats.reader import validate
from akgfix.ir.findings import Finding
from akgfix.ir.gpus import Card
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.model import Estimate, estimate
from akgfix.repair.fix.rewrite import (
    Groups,
    coarser_groups,
    independent_groups,
    lost_argument,
    recomputed,
    with_attrs,
    with_dtype_names,
    with_float32_products,
)

Proposal = tuple[Analysis, list[str]] | str  # the rewrite and its changes, or why there is none
STRUCTURAL = ("unordered-segments", "output-in-no-segment")
_SWITCHES = {
    cpu.PLAIN_TRANSPOSE: (cpu.TILED_TRANSPOSE, ["Transpose"], "AKG transposes in plain loops"),
    cpu.PLAIN_PRODUCT: (
        cpu.PACKED_PRODUCT,
        ["MatMul", "BatchMatMul"],
        "AKG multiplies in plain loops",
    ),
}
_RESPELLINGS = (NAME_THE_DTYPE, cpu.WIDE_PRODUCT, *_SWITCHES)
_MOST_IN_TURN = 8
NO_GAIN = "a rewrite would gain nothing"
_NO_REWRITE = f"akgfix fix knows no rewrite for it; try akgfix tune, or {KEEP_OUT}"


def analyzed(kernel: Kernel, card: Card | None) -> Analysis:
    analysis = with_predictions(analyze(kernel))
    return with_speed(analysis, card) if card else analysis


def is_wrong(reasons: Sequence[Finding]) -> bool:
    """And not merely slow."""
    return any(reason.code not in SPEED_CODES for reason in reasons)


def at_worst(analysis: Analysis) -> Estimate:
    """Its time in the worst order that AKG may give its bands."""
    assert analysis.estimate
    if not has_smaller_lead(analysis):
        return analysis.estimate
    other = estimate(predicted_work(analysis, at_worst=True), analysis.estimate.card)
    return max(analysis.estimate, other, key=lambda time: time.seconds)


def proposal(original: Analysis, reasons: Sequence[Finding], has_akg: bool) -> Proposal:
    """With AKG, that has the last word on the gain."""
    kernel, changes = _respelled(original.kernel, reasons, has_akg)
    card = original.estimate.card if original.estimate else None
    result = analyzed(kernel, card) if changes else original
    is_for_speed = bool(original.estimate) and not is_wrong(reasons)
    is_about_filters = is_for_speed or any(
        r.remedy not in _RESPELLINGS and r.code != "mismatch" for r in reasons
    )
    obstacle = _obstacle(kernel)
    if is_about_filters and not obstacle:
        result, more = _rewritten(result, card, any(r.severity == "error" for r in reasons))
        changes += more
    if not changes:
        return obstacle or (_why_none(original) if result is original else NO_GAIN)
    if lost := lost_argument(result.kernel):
        return f"splitting it would change the kernel: {lost}"
    if is_for_speed and not has_akg and result.estimate:
        if result.estimate.work.demand.caveat:
            return f"its gain cannot be estimated, as {result.estimate.work.demand.caveat}"
        if not is_faster(at_worst(original), result.estimate):
            return NO_GAIN
    if trouble := next((f for f in result.findings if f.code in STRUCTURAL), None):
        return f"no rewrite is sound: {trouble.message}"
    return result, changes


def with_true_remedies(
    findings: tuple[Finding, ...], original: Analysis, found: Proposal
) -> tuple[Finding, ...]:
    """A remedy names `fix` only if that has a rewrite, after which the fault is predicted less."""

    def helps(code: str) -> bool:
        if isinstance(found, str):
            return False
        before, after = (sum(f.code == code for f in a.findings) for a in (original, found[0]))
        return after < max(before, 1)

    is_cuda = original.kernel.process == "cuda"
    other = "" if found == NO_GAIN else _NO_REWRITE if is_cuda else NO_REPAIR
    true = (
        replace(f, remedy=other) if f.remedy.endswith(FIX_DOES) and not helps(f.code) else f
        for f in findings
    )
    return with_flags(true, original.kernel)


def _respelled(
    kernel: Kernel, reasons: Sequence[Finding], has_akg: bool
) -> tuple[Kernel, list[str]]:
    """With the attrs and the Casts that take AKG around a fault of its own."""
    remedies, changes = {reason.remedy for reason in reasons}, []
    if NAME_THE_DTYPE in remedies:
        kernel = with_dtype_names(kernel)
        changes.append("gave each Cast its dtype by name")
    # Where AKG will judge the result, a fault of unknown cause is worth a try.
    tries = has_akg and any(r.severity == "error" and r.remedy not in _RESPELLINGS for r in reasons)
    has_half_product = kernel.process == "cpu" and any(map(cpu.is_half_product, kernel.ops))
    if has_half_product and (tries or cpu.WIDE_PRODUCT in remedies):
        # AKG's packed product takes no Cast beside it.
        kernel, remedies = with_float32_products(kernel), remedies | {cpu.PLAIN_PRODUCT}
        changes.append("cast each float16 product's operands to float32, and its result back")
    for remedy, (attr, operators, effect) in _SWITCHES.items():
        is_suspect = kernel.process == "cpu" and any(op.name in operators for op in kernel.ops)
        if remedy in remedies or (tries and is_suspect):
            kernel = with_attrs(kernel, {attr: False})
            changes.append(f"set {attr} to false in func_compile_attrs, so {effect}")
    return kernel, changes


def _why_none(analysis: Analysis) -> str:
    if analysis.kernel.process == "cuda":
        return "its statements depend on each other, and no rewrite separates them"
    return "no rewrite is known for it"


def _obstacle(kernel: Kernel) -> str | None:
    if kernel.stitched:
        return "buffer_stitch already decides how it is cut"
    if any("dim" in str(op.attrs.get("func_compile_attrs", "")) for op in kernel.ops):
        return "its func_compile_attrs name bands by number, which a rewrite would change"
    return None


def _rewritten(
    analysis: Analysis, card: Card | None, has_error: bool
) -> tuple[Analysis, list[str]]:
    changes, segments = [], analysis.kernel.segments
    tried: set[str] = set()
    while blocking := _blocking_tensors(analysis) - tried:
        kernel = analysis.kernel
        # One change may free another value too. But with many, there is no time to look each time.
        for name in sorted(blocking)[: 1 if len(blocking) <= _MOST_IN_TURN else None]:
            tried.add(name)
            if result := recomputed(kernel, name):
                kernel, copy = result
                changes.append(f"recomputed {name} as {copy}, so its readers no longer wait for it")
        analysis = analysis if kernel is analysis.kernel else analyze(kernel)
    kernel = analysis.kernel
    # AKG refuses parallel_fusion on a CPU.
    finest = segments if kernel.process == "cpu" else independent_groups(analysis)
    if not changes and _are_same(finest, segments):
        return analysis, []
    best = _grouped(kernel, finest, card)
    # Filters that stay together read shared inputs once, and have more reads to hide heavy math.
    # But an error that only AKG shows may come from any sibling.
    for groups in coarser_groups(kernel, finest) if best.estimate and not has_error else ():
        other = _grouped(kernel, groups, card)
        best = other if _is_better(other, best) else best
    if not _are_same(groups := best.kernel.segments, segments):
        listed = " | ".join(", ".join(group) for group in groups)
        changes.append(
            f"made parallel_fusion groups {listed}" if groups else "removed parallel_fusion"
        )
    return best, changes


def _are_same(groups: Groups, segments: Groups) -> bool:
    return set(map(frozenset, groups if len(groups) > 1 else ())) == set(map(frozenset, segments))


def _grouped(kernel: Kernel, groups: Groups, card: Card | None) -> Analysis:
    """AKG refuses a single group."""
    kernel = replace(kernel, segments=groups if len(groups) > 1 else ())
    validate(kernel)
    return analyzed(kernel, card)


def _is_better(coarser: Analysis, finer: Analysis) -> bool:
    def faults(analysis: Analysis) -> int:
        return sum(f.severity != "note" and f.code not in SPEED_CODES for f in analysis.findings)

    time, other = at_worst(coarser), at_worst(finer)
    is_wider = time.work.vector_bytes > other.work.vector_bytes and not is_slower(other, time)
    return faults(coarser) <= faults(finer) and (gains(other, time) or is_wider)


def _blocking_tensors(analysis: Analysis) -> set[str]:
    """Values that one iteration produces and others read."""
    carried = (d for by_loop in analysis.schedule.carried.values() for d in by_loop)
    return {d.tensor for d in carried if d.kind == "flow" and d.source != d.sink}
