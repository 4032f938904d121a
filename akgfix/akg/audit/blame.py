"""Find the operator behind a CPU binary's wrong result."""

from __future__ import annotations

from collections.abc import Sequence

from akgfix.akg.rules.hazards import hazards
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel, Op, ancestors, producers
from akgfix.ops import OPERATORS, observable, overwritten
from akgfix.testing.verdict import Execution

_REMEDY = "keep the kernel out of fusion, and report what akgfix reduce --mismatch leaves of it"
_NAMED = 4  # suspects in a message


def suspects(kernel: Kernel, wrong: Sequence[str]) -> list[Op]:
    """The operators behind the first wrong result that are behind no right one.

    With no wrong result, as after a crash, that is all of them. One with a known fault goes first,
    and alone.
    """
    right = [tensor.name for tensor in observable(kernel) if tensor.name not in wrong]
    behind = _cone(kernel, wrong[:1] or right)
    known = hazards(kernel, transposes=True)
    if faulty := [n for n in sorted(behind) if _fault_of(kernel.ops[n], known)]:
        return [kernel.ops[faulty[0]]]
    ops = [kernel.ops[n] for n in sorted(behind - _cone(kernel, right) or behind)]
    return [op for op in ops if OPERATORS[op.name].family != "reshape"] or ops


def _fault_of(op: Op, known: dict[str, Finding]) -> Finding | None:
    return next((known[t.name] for t in (*op.outputs, *overwritten(op)) if t.name in known), None)


def _cone(kernel: Kernel, results: Sequence[str]) -> set[int]:
    names = set(results)
    assigning = (op for op in kernel.ops if any(t.name in names for t in overwritten(op)))
    ends = [*results, *(op.output.name for op in assigning)]
    return ancestors(kernel.ops, producers(kernel.ops), ends)


def with_run(
    earlier: Sequence[Finding], kernel: Kernel, execution: Execution
) -> tuple[Finding, ...]:
    """A run settles what was predicted about the values."""
    if execution.status == "skipped":
        return tuple(earlier)
    kept = tuple(f for f in earlier if not (f.predicted and f.code in ("miscompiled", "abort")))
    if execution.status == "match":
        return kept
    ops = suspects(kernel, execution.wrong)
    message = f"when AKG's binary runs, {execution.reason}"
    if fault := ops and _fault_of(ops[0], hazards(kernel, transposes=True)):
        return (*kept, finding("mismatch", None, f"{message}: {fault.message}", fault.remedy))
    names = [f"the {op.name} to {op.output.name}" for op in ops]
    names[_NAMED:] = [f"{len(ops) - _NAMED} more"] * (len(ops) > _NAMED)
    blame = f"; the fault is in {'one of ' * (len(ops) > 1)}{', '.join(names)}" if ops else ""
    return (*kept, finding("mismatch", None, message + blame, _REMEDY))
