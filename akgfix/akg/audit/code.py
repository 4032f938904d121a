"""The findings about the code that AKG generated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from akgfix.akg.audit.result import Audit
from akgfix.akg.rules.cpu import MISUSED_TRANSPOSE
from akgfix.akg.rules.unfuse import KEEP_OUT, with_flags
from akgfix.ir.findings import Finding, finding
from akgfix.prove.verdict import Cause, Proof

_CODES = {
    "types": "wrong-parameter",
    "bounds": "out-of-bounds",
    "alignment": "misaligned-vector",
    "races": "race",
    "coverage": "skipped-elements",
    "definition": "unwritten-value",
    "dependence": "wrong-dependence",
    "arithmetic": "wrong-arithmetic",
}
APPLY = "run akgfix apply on the cache"
UNLESS_FINITE = "or give --finite-only, if the network never meets such values"
_REMEDY = (
    f"change the tuning attrs, if there are any; else {KEEP_OUT}, and report "
    "what akgfix reduce leaves of it"
)


def _miscompiled(hazards: Iterable[Finding]) -> Iterator[Finding]:
    return (hazard for hazard in hazards if hazard.code == "miscompiled")


def with_code(
    earlier: Sequence[Finding],
    known: Mapping[str, Finding],
    proof: Proof,
    blocks: int = 1,
    unseen: Callable[[Iterable[Finding]], Iterable[Finding]] = _miscompiled,
) -> tuple[Finding, ...]:
    """`earlier` are the findings about the trees, and `known` the kernel's hazards.

    A fault whose cause is known gets that. `unseen` makes findings of the other hazards.
    """
    found, blamed = [], set()
    for fault in (*earlier, *_findings(earlier, proof, blocks)):
        if name := _hazard_behind(fault, known):
            hazard = known[name]
            message = f"{fault.message}: {hazard.message}"
            fault = replace(fault, message=message, remedy=hazard.remedy, cause=hazard.cause)
            if hazard.cause == MISUSED_TRANSPOSE:  # however that shows in the loops
                fault = replace(fault, code=hazard.code)
            blamed.add(name)
        found.append(fault)
    # One in the middle of the kernel shows in other tensors.
    others = (hazard for name, hazard in known.items() if name not in blamed)
    return (*found, *unseen(others if proof.status != "proved" else ()))


def _hazard_behind(fault: Finding, known: Mapping[str, Finding]) -> str | None:
    if not (witness := fault.witness):
        return None
    if witness.tensor in known:
        return witness.tensor
    transposes = (name for name, hazard in known.items() if hazard.cause == MISUSED_TRANSPOSE)
    return next(transposes, None) if "MatrixTranspose" in witness.message else None


def _findings(earlier: Sequence[Finding], proof: Proof, blocks: int) -> Iterator[Finding]:
    for witness in proof.witnesses:
        name, message = _CODES[witness.obligation], f"in AKG's source, {witness.message}"
        # The same fault in the tree knows its filter, and what a sibling has to do with it.
        twin = next((fault for fault in earlier if fault.code == name), None)
        remedy = f"{APPLY}, or {KEEP_OUT}" if name == "wrong-arithmetic" else _REMEDY
        number, remedy = (twin.filter, twin.remedy) if twin else (None, remedy)
        yield finding(name, number, message, remedy, witness=witness)
    strays = [doubt.reason for doubt in proof.doubts if doubt.cause == Cause.LAYOUT]
    for message in (*strays, *(access.message for access in proof.harmless)):
        yield finding("out-of-bounds", None, f"in AKG's source, {message}", at_most="warning")
    if proof.repeats and not any(f.code == "repeated-work" for f in earlier):
        name, line = next(iter(proof.repeats.items()))
        message = (
            f"in AKG's source, {line} stores the same elements of {name} again in several of the "
            f"{blocks:,} blocks"
        )
        yield finding("repeated-work", None, message, "set the launch with bind_block")


def with_special_values(audit: Audit) -> Audit:
    """What the proof has found at infinities and NaNs, unless a run has shown that already."""
    is_told = any(f.code in ("special-values", "mismatch") for f in audit.findings)
    if is_told or not audit.kernel or not audit.code_proof.specials:
        return audit
    special = audit.code_proof.specials[0]
    message = f"in AKG's source, {special.witness.message}"
    message += f": {special.cause}" if special.cause else ""
    remedy = f"{APPLY}; {UNLESS_FINITE}"
    found = finding("special-values", None, message, remedy, witness=special.witness)
    findings = with_flags([replace(found, cause=special.cause)], audit.kernel)
    return replace(audit, findings=(*audit.findings, *findings))
