"""Rewrite a kernel so that AKG does better with it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from akgfix.akg.analysis import Analysis, analyze
from akgfix.akg.audit.kernel import Audit, audit_kernel
from akgfix.akg.audit.timing import faster, timed
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.cuda.dump import entry_points
from akgfix.akg.rules.model import predict, with_predictions
from akgfix.formats.reader import validate
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel
from akgfix.ops.meaning import evaluate
from akgfix.poly.resize import retyped, tensors_of
from akgfix.prove.verdict import Proof
from akgfix.repair.fix.rewrite import independent_groups, lost_argument, recomputed
from akgfix.testing.execute import execute
from akgfix.testing.inputs import sample
from akgfix.testing.memory import footprint
from akgfix.testing.proofs import prove_groups
from akgfix.testing.shrink import shrunk

_MEMORY = 32  # MB, for checking by execution
_LARGEST_CHECK = 4 << 30
_TROUBLE = ("forced-vector-axis", "unordered-segments", "output-in-no-segment")


@dataclass(frozen=True, eq=False)
class Fix:
    analysis: Analysis  # of the result
    changes: tuple[str, ...]  # empty if the kernel is as it was
    reasons: tuple[Finding, ...]  # what was wrong with the original
    note: str  # how the result was checked, or why nothing was changed
    before: Audit | None = None
    after: Audit | None = None  # of the rewrite, even one that was turned down
    proof: Proof | None = None  # of the rewrite: AKG's tree for it, or else its groups

    @property
    def kernel(self) -> Kernel:
        return self.analysis.kernel

    @property
    def changed(self) -> bool:
        return bool(self.changes)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What is still wrong: as AKG showed it, or else as predicted."""
        audit = self.after if self.changed else self.before
        return _serious(audit.findings if audit else self.analysis.findings)


def _serious(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    return tuple(finding for finding in findings if finding.severity != "note")


def _analyzed(kernel: Kernel) -> Analysis:
    return with_predictions(analyze(kernel))


def fix(kernel: Kernel, akg: Akg | None = None) -> Fix:
    original = _analyzed(kernel)
    obstacle = _obstacle(kernel)
    before = audit_kernel(kernel, akg) if akg and kernel.process == "cuda" else None
    structural = tuple(f for f in original.findings if f.code in _TROUBLE[1:])
    reasons = _serious(before.findings + structural if before else original.findings)

    def unchanged(note: str, after: Audit | None = None, proof: Proof | None = None) -> Fix:
        return Fix(original, (), reasons, note, before, after, proof)

    if not reasons:
        return unchanged("it needs nothing")
    if obstacle:
        return unchanged(obstacle)
    result, changes = _rewritten(original)
    if not changes:
        return unchanged("its statements depend on each other, and no rewrite separates them")
    if lost := lost_argument(result.kernel):
        return unchanged(f"splitting it would change the kernel: {lost}")
    if not before and not structural and _loses_vectors(original, result):
        return unchanged("AKG is predicted to lose vectors on the rewritten kernel")
    if trouble := next((f for f in result.findings if f.code in _TROUBLE[1:]), None):
        return unchanged(f"no rewrite is sound: {trouble.message}")
    proof = prove_groups(result.plan)
    if proof.status != "proved":
        return unchanged("the rewritten kernel is not proved", proof=proof)
    checked = _check_values(kernel, result.kernel)
    if not checked:
        return unchanged("it is too large to check by execution, even when shrunk")
    after = None
    if akg and before:
        before = timed(before, kernel)
        after = timed(audit_kernel(result.kernel, akg), result.kernel)
        proof = after.proof
    if before and after and (why := _no_better(before, after, result.kernel, bool(structural))):
        return unchanged(f"AKG does no better on the rewritten kernel: {why}", after, proof)
    return Fix(result, tuple(changes), reasons, checked, before, after, proof)


def _obstacle(kernel: Kernel) -> str | None:
    if kernel.process != "cuda":
        return f"the rewrites are for cuda kernels, and this one is {kernel.process}"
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
    groups = independent_groups(analysis)
    groups = groups if len(groups) > 1 else ()  # AKG refuses a single group
    if set(map(frozenset, groups)) != set(map(frozenset, segments)):
        listed = " | ".join(", ".join(group) for group in groups)
        changes.append(
            f"made parallel_fusion groups {listed}" if groups else "removed parallel_fusion"
        )
        analysis = replace(analysis, kernel=replace(analysis.kernel, segments=groups))
    validate(analysis.kernel)
    return _analyzed(analysis.kernel), changes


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


def _check_values(original: Kernel, rewritten: Kernel) -> str | None:
    """Run both. A difference would be our own bug, so it is raised and nothing is written."""
    assert (original.inputs, original.outputs) == (rewritten.inputs, rewritten.outputs)
    small = shrunk(rewritten, _MEMORY << 20, 16)
    if footprint(small) > _LARGEST_CHECK:
        return None
    shapes = {name: tensor.shape for name, tensor in tensors_of(small).items()}
    reference = retyped(
        original, lambda t: t if t.is_constant else replace(t, shape=shapes[t.name])
    )
    assert reference
    inputs, expected = sample(reference, 0)
    actual = evaluate(small, inputs)
    for name, array in expected.items():
        assert array.tobytes() == actual[name].tobytes(), f"the rewrite changed {name}"
    # The meaning ignores groups. The generated code does not.
    execution = execute(small, analyze(small).plan, "c", 0, _LARGEST_CHECK >> 20)
    assert execution.status != "mismatch", execution.reason
    how = "through NumPy" + " and as compiled C" * (execution.status == "match")
    return f"same signature, and same values {how}" + ", on a shrunk shape" * (
        small is not rewritten
    )


def _no_better(before: Audit, after: Audit, kernel: Kernel, repaired: bool) -> str | None:
    def count(audit: Audit, severity: str) -> int:
        return sum(finding.severity == severity for finding in audit.findings)

    if not after.launch:
        return after.error
    if set(entry_points(after.source).values()) - {len(kernel.inputs) + len(kernel.outputs)}:
        return "an argument is dropped"
    if fault := next((f for f in after.findings if f.code == "device-fault"), None):
        return fault.message
    if after.proof.witnesses and not before.proof.witnesses and before.launch:
        return f"its tree is refuted: {after.proof.witnesses[0].message}"
    if repaired or not before.launch or count(after, "error") < count(before, "error"):
        return None
    if count(after, "error") > count(before, "error"):
        return "it has more errors"
    if before.seconds and after.seconds:
        return (
            None if faster(after.seconds, before.seconds) else f"it is no faster on {after.device}"
        )
    if after.vector_bytes < before.vector_bytes or after.launch.blocks < before.launch.blocks:
        return "it has narrower vectors or fewer blocks"
    gains = after.vector_bytes > before.vector_bytes or count(after, "warning") < count(
        before, "warning"
    )
    return None if gains else "the same warnings remain"
