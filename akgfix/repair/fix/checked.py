"""Rewrite a kernel so that AKG does better with it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from akgfix.akg.analysis import Analysis
from akgfix.akg.audit.execution import between_compiles, executed
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.audit.result import Audit
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.audit.timing import both_timed, faster
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.rules.cpu import is_half_product
from akgfix.akg.rules.diagnose import FIX_DOES
from akgfix.akg.rules.hazards import aborts, hazards
from akgfix.akg.rules.speed import SPEED_CODES, is_faster
from akgfix.ir.findings import Finding
from akgfix.ir.gpus import MEASURED, Card
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import target_for
from akgfix.mapping.cost.model import Estimate
from akgfix.ops import observable
from akgfix.ops.meaning import evaluate
from akgfix.passes.pipeline import mapped_for
from akgfix.plan.kernels import plan_for
from akgfix.poly.resize import retyped, tensors_of
from akgfix.prove.verdict import Proof
from akgfix.repair.fix.proposal import STRUCTURAL, analyzed, at_worst, proposal
from akgfix.testing.compare import Reference
from akgfix.testing.execute import execute
from akgfix.testing.inputs import sample
from akgfix.testing.memory import footprint
from akgfix.testing.proofs import prove_groups
from akgfix.testing.shrink import shrunk

_FINE = "it needs nothing"
_MEMORY = 32  # MB, for checking by execution
_LARGEST_CHECK = 4 << 30


@dataclass(frozen=True, eq=False)
class Fix:
    analysis: Analysis  # of the result
    changes: tuple[str, ...]  # empty if the kernel is as it was
    reasons: tuple[Finding, ...]  # what was wrong with the original
    note: str  # how the result was checked, or why nothing was changed
    before: Audit | None = None
    after: Audit | None = None  # of the rewrite, even one that was turned down
    proof: Proof | None = None  # of the rewrite: AKG's tree for it, or else its groups
    estimates: tuple[Estimate, ...] = ()  # on cuda: of the original, and of the rewrite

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


def fix(kernel: Kernel, akg: Akg | None = None, card: Card = MEASURED) -> Fix:
    original = analyzed(kernel, card)
    before = _audited(kernel, akg, card) if akg else None
    structural = tuple(f for f in original.findings if f.code in STRUCTURAL)
    found = before.findings + structural if before else original.findings
    reasons = _serious(found)

    def unchanged(note: str, after: Audit | None = None, proof: Proof | None = None) -> Fix:
        return Fix(original, (), reasons, note if reasons else _FINE, before, after, proof)

    # On cuda the estimate may find a gain where no rule has.
    if not reasons and kernel.process != "cuda":
        return unchanged(_FINE)
    known = (*hazards(kernel).values(), *aborts(kernel))
    beyond_repair = {fault.remedy for fault in known if not fault.remedy.endswith(FIX_DOES)}
    if reasons and all(reason.remedy in beyond_repair for reason in reasons):
        return unchanged(f"no rewrite repairs it; {reasons[0].remedy}")
    if isinstance(proposed := proposal(original, reasons, bool(before)), str):
        return unchanged(proposed)
    result, changes = proposed
    proof = prove_groups(result.vectorization)
    if proof.status != "proved":
        return unchanged("the rewritten kernel is not proved", proof=proof)
    checked = _check_values(kernel, result.kernel)
    if not checked:
        return unchanged("it is too large to check by execution, even when shrunk")
    after = None
    times: tuple[Estimate | None, ...] = (original.estimate and at_worst(original), result.estimate)
    if akg and before:
        before, after = both_timed(before, _audited(result.kernel, akg, card))
        proof = after.proof if kernel.process == "cuda" else proof
        if why := _no_better(before, after, bool(structural)):
            return unchanged(f"AKG does no better on the rewritten kernel: {why}", after, proof)
        times = before.estimate, after.estimate
    reasons = reasons or tuple(f for f in found if f.code in SPEED_CODES)
    estimates = tuple(filter(None, times)) if all(times) else ()
    return Fix(result, tuple(changes), reasons, checked, before, after, proof, estimates)


def _audited(kernel: Kernel, akg: Akg, card: Card) -> Audit:
    """A CPU kernel runs, since LLVM's part is not proved."""
    audit = with_estimate(audit_kernel(kernel, akg), card)
    return executed(audit, how=between_compiles(akg)) if audit.binary else audit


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
    before, after = (sum(map(is_half_product, one.ops)) for one in (original, rewritten))
    if after < before:  # a sum that goes through float32 is rounded once more
        allowed = Reference(reference, inputs, expected)
        changed = [t.name for t in observable(reference) if allowed.mismatch(t, actual[t.name])]
    else:
        changed = [name for name, x in expected.items() if x.tobytes() != actual[name].tobytes()]
    assert not changed, f"the rewrite changed {changed[0]}"
    # The meaning ignores groups. The generated code does not.
    plan = plan_for(small, target_for(small), machine="cpu")
    execution = execute(small, plan, mapped_for(plan), 0, _LARGEST_CHECK >> 20)
    assert execution.status != "mismatch", execution.reason
    how = "through NumPy and as compiled C" if execution.agreed else "through NumPy"
    shape = "" if small is rewritten else ", on a shrunk shape"
    return f"same signature, and same values {how}{shape}"


def _no_better(before: Audit, after: Audit, repaired: bool) -> str | None:
    def count(audit: Audit, severity: str) -> int:
        return sum(finding.severity == severity for finding in audit.findings)

    if not after.launch:
        return after.error
    if any(w.check == "type" and not w.tensor for w in after.code_proof.witnesses):
        return "an argument is dropped"
    if after.code_proof.witnesses and not before.code_proof.witnesses and before.launch:
        return f"its source is refuted: {after.code_proof.witnesses[0].message}"
    if fault := next((f for f in after.findings if f.code == "device-fault"), None):
        return fault.message
    if after.execution and after.execution.status == "mismatch":
        # A fault of AKG's arithmetic may be left, such as a sum in float16. It is still reported.
        was = before.execution
        is_less_wrong = was and was.status == "mismatch" and not was.sets and after.execution.sets
        return None if is_less_wrong else f"when it runs, {after.execution.reason}"
    if after.proof.witnesses and not before.proof.witnesses and before.launch:
        return f"its tree is refuted: {after.proof.witnesses[0].message}"
    if repaired or not before.launch or count(after, "error") < count(before, "error"):
        return None
    if count(after, "error") > count(before, "error"):
        return "it has more errors"
    if before.seconds and after.seconds:
        return (
            None
            if faster(after.seconds, before.seconds)
            else f"it saves too little on {after.device}"
        )
    if before.estimate and after.estimate and not before.estimate.work.demand.caveat:
        return None if is_faster(before.estimate, after.estimate) else "it saves too little"
    if after.vector_bytes < before.vector_bytes or after.launch.blocks < before.launch.blocks:
        return (
            f"it has narrower vectors or fewer {'cores' if after.process == 'aicore' else 'blocks'}"
        )
    gains = after.vector_bytes > before.vector_bytes or count(after, "warning") < count(
        before, "warning"
    )
    return None if gains else "the same warnings remain"
