"""What could take a cached kernel's place."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from akgfix.akg.audit.outdated import is_outdated
from akgfix.akg.audit.result import Audit
from akgfix.akg.dumps.files import Dump
from akgfix.akg.dumps.records import Times, digest
from akgfix.binaries.checked import required_to_match
from akgfix.ir.findings import is_fault
from akgfix.ir.graph import Kernel
from akgfix.mapping.cost.model import Estimate
from akgfix.runtime.cached import Binary
from akgfix.runtime.ptx import Ptx
from akgfix.support.errors import UnsupportedError
from akgfix.testing.verdict import Execution

Maker = Literal["akgfix", "fix", "tune"]
TITLES: Mapping[str, str] = {
    "akgfix": "akgfix's code",
    "fix": "AKG's code for the fixed kernel",
    "tune": "AKG's code with tuned settings",
    "apply": "code from an earlier apply",
}


@dataclass(frozen=True, eq=False)
class Cached:
    """An entry as it is now."""

    entry: Dump
    kernel: Kernel
    audit: Audit  # with a run
    meta: Mapping[str, Any]

    @property
    def fault(self) -> str:
        """What shows that it is wrong."""
        return next((f.message for f in self.audit.findings if f.severity == "error"), "")

    @property
    def suspicion(self) -> str:
        """A predicted fault that neither a run nor a proof has ruled out."""
        if self.audit.code_proof.status == "proved":
            return ""
        faults = (f for f in self.audit.findings if is_fault(f))
        return "" if self.audit.binary and self.matches else next((f.message for f in faults), "")

    @property
    def matches(self) -> bool:
        return bool(self.audit.execution and self.audit.execution.status == "match")

    @property
    def is_wrong(self) -> bool:
        return bool(self.fault or self.suspicion)

    @property
    def brief_fault(self) -> str:
        """Its cause, where that is known."""
        faults = [f for f in self.audit.findings if is_fault(f)] if self.is_wrong else []
        faults.sort(key=lambda fault: (fault.predicted, fault.code == "special-values"))
        if not faults:
            return ""
        first = faults[0]
        kind = "wrong at special values" if first.code == "special-values" else "wrong"
        kind = (
            "predicted wrong" if first.predicted else "not built" if first.code == "abort" else kind
        )
        return f"{kind}: {first.cause or first.message.removeprefix('predicted: ')}"

    @property
    def risk(self) -> str:
        """Why it should go although nothing shows it to be wrong."""
        run, record = self.audit.execution, self.audit.replaced
        if record and is_outdated(record):
            return "akgfix 0.1.0 built it, and checked less"
        if self.audit.binary and run and run.unwritten:
            return f"it leaves {run.unwritten[0]} unwritten, which the network may read"
        return ""


@dataclass(frozen=True, eq=False)
class Replacement:
    by: Maker
    files: Mapping[str, bytes]  # by suffix
    code: Binary | Ptx
    # It proves and runs the code, and says what it found; or it raises an UnsupportedError. That
    # takes longer than a race, so only a winner is asked.
    checked: Callable[[], str]
    estimate: Estimate | None = None

    @property
    def title(self) -> str:
        return TITLES[self.by]


@dataclass(frozen=True, slots=True)
class Race:
    """The seconds of the cached kernel and of a candidate, under each condition."""

    times: Times
    lack: str = ""  # why the candidate has not won, in words that agree with those times
    is_stalled: bool = False  # other work kept threads waiting, so their times are left out

    @property
    def is_won(self) -> bool:
        return not self.lack

    @property
    def ratio(self) -> float:
        return max(new / old for old, new in self.times.values())


def meta_file_for(meta: Mapping[str, Any], binary: bytes) -> bytes:
    return json.dumps({**meta, "sha256": digest(binary)}, indent=4).encode()


def evidence_of(run: Execution, cached: Cached) -> str:
    """What a candidate's run shows. It raises an UnsupportedError if that is not enough."""
    if run.agreed and run.status != "match" and cached.is_wrong:
        return f"was run ({run.reason})"
    required_to_match(run)
    # If both match, they can differ in this only where the reference is open.
    before = cached.audit.execution.not_finite if cached.audit.execution else {}
    for key, flags in run.not_finite.items():
        if not (cached.is_wrong or cached.audit.replaced) and flags & ~before.get(key, flags):
            raise UnsupportedError(
                f"on inputs with {key[0]}, it gives an infinity or a NaN in {key[-1]}, where the "
                "cached kernel's value is finite and the reference has no one answer"
            )
    return "matches the reference"
