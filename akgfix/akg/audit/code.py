"""The findings about the code that AKG generated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from akgfix.akg.rules.hazards import hazards
from akgfix.akg.rules.unfuse import KEEP_OUT
from akgfix.akg.source.code import Code
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.prove.verdict import Cause, Proof

_CODES = {
    "types": "wrong-parameter",
    "bounds": "out-of-bounds",
    "alignment": "misaligned-vector",
    "races": "race",
    "coverage": "skipped-elements",
    "definition": "unwritten-value",
    "dependence": "wrong-dependence",
}
_REMEDY = (
    f"change the tuning attrs, if there are any; else {KEEP_OUT}, and report "
    "what akgfix reduce leaves of it"
)


def with_code(
    earlier: Sequence[Finding], kernel: Kernel, code: Code, proof: Proof
) -> tuple[Finding, ...]:
    """`earlier` are the findings about the trees. A fault whose cause is known gets that."""
    known, found = hazards(kernel), (*earlier, *_findings(earlier, code, proof))

    def explained(fault: Finding) -> Finding:
        hazard = fault.witness and known.get(fault.witness.tensor)
        if not hazard:
            return fault
        return replace(
            fault,
            message=f"{fault.message}: {hazard.message}",
            remedy=hazard.remedy,
            cause=hazard.cause,
        )

    # One in the middle of the kernel shows in other tensors.
    blamed = {fault.witness.tensor for fault in found if fault.witness}
    unseen = (h for name, h in known.items() if h.code == "miscompiled" and name not in blamed)
    return (*map(explained, found), *(unseen if proof.status != "proved" else ()))


def _findings(earlier: Sequence[Finding], code: Code, proof: Proof) -> Iterator[Finding]:
    for witness in proof.witnesses:
        name, message = _CODES[witness.obligation], f"in AKG's source, {witness.message}"
        # The same fault in the tree knows its filter, and what a sibling has to do with it.
        twin = next((fault for fault in earlier if fault.code == name), None)
        number, remedy = (twin.filter, twin.remedy) if twin else (None, _REMEDY)
        yield finding(name, number, message, remedy, witness=witness)
    for doubt in proof.doubts:
        if doubt.cause == Cause.LAYOUT:
            yield finding(
                "out-of-bounds", None, f"in AKG's source, {doubt.reason}", at_most="warning"
            )
    if proof.repeats and not any(f.code == "repeated-work" for f in earlier):
        name, line = next(iter(proof.repeats.items()))
        message = (
            f"in AKG's source, {line} stores the same elements of {name} again in several of the "
            f"{code.launch.blocks:,} blocks"
        )
        yield finding("repeated-work", None, message, "set the launch with bind_block")
