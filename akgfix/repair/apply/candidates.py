"""What could take a cached kernel's place."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from akgfix.akg.audit.result import Audit
from akgfix.akg.dumps.files import Dump
from akgfix.akg.dumps.records import digest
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
}


@dataclass(frozen=True, eq=False)
class Cached:
    """An entry as it is now."""

    entry: Dump
    kernel: Kernel
    audit: Audit  # with a run
    meta: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Candidate:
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

    times: Mapping[str, tuple[float, float]]  # by a phrase such as "on 2 threads"
    is_won: bool = False  # clearly, by the candidate
    is_stalled: bool = False  # other work kept threads waiting, so their times are left out

    @property
    def ratio(self) -> float:
        return max(new / old for old, new in self.times.values())


def meta_file_for(meta: Mapping[str, Any], binary: bytes) -> bytes:
    return json.dumps({**meta, "sha256": digest(binary)}, indent=4).encode()


def require_match(run: Execution) -> None:
    if run.status != "match":
        start = "it could not be run:" if run.status == "skipped" else "when it runs,"
        raise UnsupportedError(f"{start} {run.reason}")
