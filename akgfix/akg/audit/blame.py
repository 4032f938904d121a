"""Turn a run that went wrong into a finding, with the operator behind it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from akgfix.akg.audit.code import APPLY, UNLESS_FINITE
from akgfix.akg.audit.result import Audit
from akgfix.akg.rules.hazards import hazards
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel, Op, ancestors, producers
from akgfix.ops import OPERATORS, observable, overwritten
from akgfix.testing.verdict import Execution

_REMEDY = f"{APPLY}, and report what akgfix reduce --mismatch leaves of the kernel"
_SETTLED = ("miscompiled", "abort")
_NAMED = 4  # suspects in a message


def suspects(kernel: Kernel, wrong: Sequence[str], known: Mapping[str, Finding]) -> list[Op]:
    """The operators behind the first wrong result that are behind no right one.

    With no wrong result, as after a crash, that is all of them. One with a known fault goes first,
    and alone.
    """
    right = [tensor.name for tensor in observable(kernel) if tensor.name not in wrong]
    behind = _cone(kernel, wrong[:1] or right)
    if faulty := [n for n in sorted(behind) if _fault_of(kernel.ops[n], known)]:
        its_own = (n for n in faulty if kernel.ops[n].output.name in wrong[:1])
        return [kernel.ops[next(its_own, faulty[0])]]
    ops = [kernel.ops[n] for n in sorted(behind - _cone(kernel, right) or behind)]
    return [op for op in ops if OPERATORS[op.name].family != "reshape"] or ops


def _fault_of(op: Op, known: Mapping[str, Finding]) -> Finding | None:
    return next((known[t.name] for t in (*op.outputs, *overwritten(op)) if t.name in known), None)


def _cone(kernel: Kernel, results: Sequence[str]) -> set[int]:
    names = set(results)
    assigning = (op for op in kernel.ops if any(t.name in names for t in overwritten(op)))
    ends = [*results, *(op.output.name for op in assigning)]
    return ancestors(kernel.ops, producers(kernel.ops), ends)


def blamed(audit: Audit) -> list[Op]:
    """For a run that went wrong: the one operator that is known to be at fault, or the suspects."""
    kernel, run = audit.kernel, audit.execution
    if not kernel or not run or run.status != "mismatch":
        return []
    if run.blame:
        return [op for op in kernel.ops if op.output.name == run.blame.output]
    return suspects(kernel, run.wrong, _known_faults(audit))


def _known_faults(audit: Audit) -> Mapping[str, Finding]:
    """These move or drop elements, so they are no cause of what the first set did not show."""
    assert audit.kernel and audit.execution
    is_in_doubt = audit.replaced or audit.execution.sets
    return {} if is_in_doubt else hazards(audit.kernel, transposes=True)


def with_run(audit: Audit, is_full: bool) -> Audit:
    """A run of a CPU's binary settles what was predicted of it, unless it had the user's inputs."""
    run, findings = audit.execution, audit.findings
    assert run
    if audit.binary and is_full and run.status != "skipped":
        findings = tuple(f for f in findings if not (f.predicted and f.code in _SETTLED))
    if run.status == "mismatch":
        findings += (_finding(audit, run),)
    return replace(audit, findings=findings)


def _finding(audit: Audit, run: Execution) -> Finding:
    kernel, ops = audit.kernel, blamed(audit)
    assert kernel
    whose = (
        "its replacement" if audit.replaced else "AKG's binary" if audit.binary else "AKG's code"
    )
    names = [f"the {op.name} to {op.output.name}" for op in ops]
    if len(ops) > _NAMED:
        names[_NAMED:] = [f"{len(ops) - _NAMED} more"]
    known = _known_faults(audit) if ops else {}
    remedy, cause = APPLY if audit.replaced else _REMEDY, ""
    if run.blame and run.blame.cause:
        why, remedy, cause = (
            f"; the fault is in {names[0]}: {run.blame.cause}",
            APPLY,
            run.blame.cause,
        )
    elif run.blame:
        why = f"; {names[0]} is the first to meet a special value"
    elif known and (fault := _fault_of(ops[0], known)):
        is_told = any(fault.message in f.message for f in audit.findings if not f.predicted)
        why, remedy, cause = "" if is_told else f": {fault.message}", fault.remedy, fault.cause
    else:
        one_of = "one of " if len(ops) > 1 else ""
        why = f"; the fault is in {one_of}{', '.join(names)}" if ops else ""
    if run.only_special:
        remedy += f"; {UNLESS_FINITE}"
    witness = run.witness(kernel, ops[0].name if len(ops) == 1 else None)
    message = f"when {whose} runs, {run.evidence}{why}"
    return replace(finding(run.code, None, message, remedy, witness=witness), cause=cause)
