"""Ready tests for `reduce`."""

from __future__ import annotations

import re
import shlex
import tempfile
from pathlib import Path

from akgfix.akg.audit.execution import RunOptions, executed
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.audit.speed import with_estimate
from akgfix.akg.compiler.runner import Akg
from akgfix.formats.writer import dumps
from akgfix.ir.findings import CODES
from akgfix.ir.gpus import MEASURED
from akgfix.ir.graph import Kernel
from akgfix.repair.fix.proposal import analyzed
from akgfix.repair.reduce.search import Test
from akgfix.support.errors import require
from akgfix.support.processes import run_child

_OF_A_RUN = ("mismatch", "special-values")


def command_passes(command: str, seconds: int) -> Test:
    """The user's shell command exits 0 in time, with {} standing for the candidate's file."""
    require("{}" in command, "the test command needs {} where the kernel's file goes")

    def test(kernel: Kernel) -> bool:
        with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
            path = Path(folder, "candidate.json")
            path.write_text(dumps(kernel))
            line = command.replace("{}", shlex.quote(str(path)))
            return run_child(["/bin/sh", "-c", line], seconds, keep_tmpdir=True).status == 0

    return test


def fails_alike(original: Kernel, akg: Akg) -> Test:
    def failure(kernel: Kernel) -> str:
        with akg.compile(kernel) as compiled:
            # Extents and addresses in a message change as the kernel does; a signal's number not.
            return re.sub(r"(?<!signal )\b(0x[0-9a-f]+|\d+)\b", "N", compiled.error)

    message = failure(original)
    require(message, "AKG compiles the kernel as it is")
    return lambda kernel: kernel is original or failure(kernel) == message


def has_finding(code: str, akg: Akg | None) -> Test:
    """In the audit if there is an AKG, and otherwise in the analysis. For mismatch, it runs."""
    require(akg or code not in _OF_A_RUN, "a mismatch needs --akg PYTHON")
    require(code in CODES, f"no finding has the code {code!r}; the codes are {', '.join(CODES)}")

    def test(kernel: Kernel) -> bool:
        if not akg:
            return any(f.code == code for f in analyzed(kernel, MEASURED).findings)
        audit = audit_kernel(kernel, akg)
        audit = with_estimate(audit, MEASURED) if code == "slow" else audit
        audit = executed(audit, how=RunOptions(timeout=akg.seconds)) if code in _OF_A_RUN else audit
        return any(finding.code == code for finding in audit.findings)

    return test


def runs_wrong(original: Kernel, akg: Akg | None) -> Test:
    """In the way that the original does: on ordinary values, or else at special ones."""
    ordinary = has_finding("mismatch", akg)
    if ordinary(original):
        return lambda kernel: kernel is original or ordinary(kernel)
    return has_finding("special-values", akg)
