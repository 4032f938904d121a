"""The rewrite that `fix` would try, and whether a finding may promise it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.rules import cpu
from akgfix.akg.rules.diagnose import FIX_DOES, NO_REPAIR
from akgfix.akg.rules.hazards import NAME_THE_DTYPE
from akgfix.akg.rules.model import predict, with_predictions
from akgfix.formats.reader import validate
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.repair.fix.rewrite import (
    independent_groups,
    lost_argument,
    recomputed,
    with_attrs,
    with_dtype_names,
)
from akgfix.support.errors import AkgfixError

STRUCTURAL = ("unordered-segments", "output-in-no-segment")
_SWITCHES = {
    cpu.PLAIN_TRANSPOSE: (cpu.TILED_TRANSPOSE, ["Transpose"], "AKG transposes in plain loops"),
    cpu.PLAIN_PRODUCT: (
        cpu.PACKED_PRODUCT,
        ["MatMul", "BatchMatMul"],
        "AKG multiplies in plain loops, which are far slower than a product in float32",
    ),
}
_RESPELLINGS = (NAME_THE_DTYPE, *_SWITCHES)
_NO_REWRITE = "akgfix fix knows no rewrite for it; try akgfix tune, or keep it out of fusion"


def analyzed(kernel: Kernel) -> Analysis:
    return with_predictions(analyze(kernel))


def proposal(
    original: Analysis, reasons: Sequence[Finding], has_akg: bool
) -> tuple[Analysis, list[str]] | str:
    """The rewritten kernel and its changes, or why there is none. AKG has the last word."""
    kernel, changes = _respelled(original.kernel, reasons, has_akg)
    result = analyzed(kernel) if changes else original
    is_about_filters = any(r.remedy not in _RESPELLINGS and r.code != "mismatch" for r in reasons)
    obstacle = _obstacle(kernel)
    if is_about_filters and not obstacle:
        result, more = _rewritten(result)
        changes += more
    if not changes:
        return obstacle or _why_none(original)
    if lost := lost_argument(result.kernel):
        return f"splitting it would change the kernel: {lost}"
    is_needed = has_akg or any(finding.code in STRUCTURAL for finding in original.findings)
    if not is_needed and kernel.process == "cuda" and _loses_vectors(original, result):
        return "AKG is predicted to lose vectors on the rewritten kernel"
    if trouble := next((f for f in result.findings if f.code in STRUCTURAL), None):
        return f"no rewrite is sound: {trouble.message}"
    return result, changes


def with_true_remedies(
    kernel: Kernel, findings: tuple[Finding, ...], analysis: Analysis | None = None
) -> tuple[Finding, ...]:
    """A remedy names `fix` only if that has a rewrite, after which the fault is predicted less."""
    if not any(finding.remedy.endswith(FIX_DOES) for finding in findings):
        return findings
    try:
        original = analysis or analyzed(kernel)
        found = proposal(original, [f for f in findings if f.severity != "note"], has_akg=True)
    except AkgfixError:
        found = ""

    def helps(code: str) -> bool:
        if isinstance(found, str):
            return False
        before, after = (sum(f.code == code for f in a.findings) for a in (original, found[0]))
        return after < max(before, 1)

    other = _NO_REWRITE if kernel.process == "cuda" else NO_REPAIR
    return tuple(
        replace(f, remedy=other) if f.remedy.endswith(FIX_DOES) and not helps(f.code) else f
        for f in findings
    )


def _respelled(
    kernel: Kernel, reasons: Sequence[Finding], has_akg: bool
) -> tuple[Kernel, list[str]]:
    """The same operators, with the attrs that take AKG around a fault of its own."""
    remedies, changes = {reason.remedy for reason in reasons}, []
    if NAME_THE_DTYPE in remedies:
        kernel = with_dtype_names(kernel)
        changes.append("gave each Cast its dtype by name")
    # Where AKG will judge the result, a fault of unknown cause is worth a try.
    tries = has_akg and any(r.severity == "error" and r.remedy not in _RESPELLINGS for r in reasons)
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


def _rewritten(analysis: Analysis) -> tuple[Analysis, list[str]]:
    changes, segments = [], analysis.kernel.segments
    tried: set[str] = set()
    while blocking := _blocking_tensors(analysis) - tried:
        name = min(blocking)
        tried.add(name)
        if result := recomputed(analysis.kernel, name):
            analysis = analyze(result[0])
            changes.append(
                f"recomputed {name} as {result[1]}, so its readers no longer wait for it"
            )
    if analysis.kernel.process == "cpu":  # where AKG refuses parallel_fusion
        return with_predictions(analysis) if changes else analysis, changes
    groups = independent_groups(analysis)
    groups = groups if len(groups) > 1 else ()  # AKG refuses a single group
    if set(map(frozenset, groups)) != set(map(frozenset, segments)):
        listed = " | ".join(", ".join(group) for group in groups)
        changes.append(
            f"made parallel_fusion groups {listed}" if groups else "removed parallel_fusion"
        )
        analysis = replace(analysis, kernel=replace(analysis.kernel, segments=groups))
    validate(analysis.kernel)
    return analyzed(analysis.kernel), changes


def _blocking_tensors(analysis: Analysis) -> set[str]:
    """Values that one iteration produces and others read."""
    carried = (d for by_loop in analysis.schedule.carried.values() for d in by_loop)
    return {d.tensor for d in carried if d.kind == "flow" and d.source != d.sink}


def _loses_vectors(original: Analysis, result: Analysis) -> bool:
    def outputs(analysis: Analysis) -> set[str]:
        return {
            n for number in predict(analysis).vectorized for n in analysis.filters[number].outputs
        }

    return not outputs(original) <= outputs(result)
