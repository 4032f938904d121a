"""Analyse a kernel: our decisions, beside those of AKG's kernel-wide rule."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.akg.rules import kernel_wide
from akgfix.akg.rules.advice import policy_findings, segment_findings
from akgfix.ir.findings import finding
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import target_for
from akgfix.mapping.ascend import Device, Tiling, tilings
from akgfix.mapping.cost.model import Estimate
from akgfix.poly.schedule import schedule_of
from akgfix.poly.statements import program_of
from akgfix.support.activity import doing
from akgfix.support.errors import InvalidError, brief
from akgfix.vectorize import analysis, per_filter
from akgfix.vectorize.analysis import filters_of
from akgfix.vectorize.units import units_of

POLICIES = ("per-filter", "global")


@dataclass(frozen=True, eq=False)
class Analysis(analysis.Analysis):
    tilings: tuple[Tiling, ...] = ()  # of the irregular operators, on ascend950
    estimate: Estimate | None = None  # of the time of AKG's kernel, on cuda


def analyze(
    kernel: Kernel,
    target: str | None = None,
    policy: str = "per-filter",
    device: Device | None = None,
) -> Analysis:
    if policy not in POLICIES:
        raise InvalidError(f"unknown policy {brief(policy)}; choose from {', '.join(POLICIES)}")
    machine = target_for(kernel, target)
    doing("analysing")
    schedule = schedule_of(program_of(kernel))
    units = units_of(schedule.root, schedule.program.by_name)
    ours = per_filter.choose_all(schedule, units, machine)
    wide = kernel_wide.choose_all(schedule, units, machine)
    findings = list(segment_findings(kernel))
    for filter in filters_of(schedule, ours):
        if late := [s.name for s in filter.statements if s.name in schedule.late]:
            message = (
                f"isl ran past its deadline on {', '.join(late)}, so a simpler schedule is used, "
                "with each operator's loops apart; a better one may exist"
            )
            findings.append(finding("simpler-schedule", filter.number, message))
        findings += policy_findings(filter.number, filter.statements, ours, wide, policy)
    tiled = tuple(tilings(kernel, device or Device())) if machine.name == "ascend950" else ()
    findings += (
        finding("unavailable-on-target", None, tiling.why)
        for tiling in tiled
        if tiling.tiling_key is None
    )
    policies = {"per-filter": ours, "global": wide}
    return Analysis(kernel, machine, policy, schedule, policies, tuple(findings), tiled)
