"""Findings about a kernel's groups, and about where the two policies differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.poly.dataflow import split
from akgfix.poly.program import Statement
from akgfix.vectorize import advice
from akgfix.vectorize.decision import UNSAFE, Choice, Rejection


def segment_findings(kernel: Kernel) -> Iterator[Finding]:
    if not kernel.segments:
        return
    if split(kernel) is None:
        yield finding(
            "unordered-segments",
            None,
            "one parallel_fusion group assigns a tensor that another uses, and AKG runs groups in "
            "no order; the kernel is analysed without its groups",
            "keep every user of an assigned tensor in the group of its writer",
        )
    listed = {name for segment in kernel.segments for name in segment}
    if missing := [tensor.name for tensor in kernel.outputs if tensor.name not in listed]:
        yield finding(
            "output-in-no-segment",
            None,
            f"no parallel_fusion group lists {', '.join(missing)}; AKG drops such an output from "
            "the signature, which shifts the later arguments",
            "list every output in one group",
        )


def _unsafe(ours: Choice, wide: Choice) -> Rejection | None:
    """Why a statement cannot have the axis that the kernel-wide rule gives it."""
    axis = wide.decision.axis_name
    return next((r for r in ours.rejected if r.axis == axis and r.cause in UNSAFE), None)


def is_old_rule_relevant(
    kernel: Kernel, per_filter: Mapping[str, Choice], wide: Mapping[str, Choice], policy: str
) -> bool:
    """It is that of one release, for CUDA. So it matters if it is asked for, or would do harm."""
    is_unsafe = any(_unsafe(choice, wide[name]) for name, choice in per_filter.items())
    return policy == "global" or (kernel.process == "cuda" and is_unsafe)


def policy_findings(
    number: int,
    statements: Sequence[Statement],
    per_filter: Mapping[str, Choice],
    wide: Mapping[str, Choice],
    policy: str,
    compares: bool,
) -> Iterator[Finding]:
    largest = max(statements, key=lambda statement: statement.weight)
    ours, theirs = (max(c[s.name].decision.lanes for s in statements) for c in (per_filter, wide))
    choice = per_filter[largest.name]
    if not choice.decision.axis and (policy == "per-filter" or theirs == 1):
        subject = "it" if ours == 1 else f"{largest.name}, its largest statement,"
        message = f"{subject} has no vector axis ({choice.reason})"
        yield finding("no-vector-axis", number, message, advice.remedy(largest, choice))
    if not compares:
        return
    for statement in statements:
        if rejection := _unsafe(per_filter[statement.name], forced := wide[statement.name]):
            verb, lanes = "forces" if policy == "global" else "would force", forced.decision.lanes
            message = f"the kernel-wide rule of AKG 1.8.0 {verb} {lanes} lanes on it"
            remedy = advice.remedy_for(rejection)
            yield finding("forced-vector-axis", number, message, remedy, at_most="warning")
            return
    if ours != theirs:
        reasons = (wide[s.name] for s in sorted(statements, key=lambda s: -s.weight))
        why = next(c.reason for c in reasons if c.decision.lanes == theirs)
        message = (
            f"akgfix gives it {_lanes(ours)}, and the kernel-wide rule of AKG 1.8.0 "
            f"{_lanes(theirs)} ({why})"
        )
        yield finding("policies-differ", number, message)


def _lanes(count: int) -> str:
    return f"{count} lanes" if count > 1 else "no vectors"
