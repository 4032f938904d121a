"""Analyse a kernel: our decisions, beside those of AKG's kernel-wide rule."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from akgfix.akg.rules import kernel_wide
from akgfix.akg.rules.advice import is_old_rule_relevant, policy_findings, segment_findings
from akgfix.ir.findings import finding
from akgfix.ir.graph import Kernel
from akgfix.ir.targets import target_for
from akgfix.mapping.ascend import Device, Tiling, tilings
from akgfix.mapping.cost.model import Estimate
from akgfix.plan.kernels import machine_for, planned
from akgfix.plan.pins import MisfitError, differences
from akgfix.plan.saved import Saved, restored
from akgfix.plan.stages import Machine, Override, Plan
from akgfix.poly.program import Thinning
from akgfix.poly.schedule import schedule_of
from akgfix.poly.statements import program_of
from akgfix.support.activity import doing
from akgfix.support.errors import AkgfixError, InvalidError, UnsupportedError, brief
from akgfix.vectorize import analysis, per_filter
from akgfix.vectorize.analysis import filters_of
from akgfix.vectorize.units import units_of

POLICIES = ("per-filter", "global")


@dataclass(frozen=True, eq=False)
class Analysis(analysis.Analysis):
    tilings: tuple[Tiling, ...] = ()  # of the irregular operators, on ascend950
    estimate: Estimate | None = None  # of the time of AKG's kernel, on cuda
    machine: Machine | None = None  # that the code is for, if not the target's own
    saved: Saved | None = None  # the plan file that it follows

    @cached_property
    def plan_or_error(self) -> Plan | AkgfixError:
        """The error says why no code can be made of its decisions."""
        machine = self.machine or machine_for(self.target)
        try:
            if self.saved:
                return restored(self.kernel, self.saved, machine)
            is_own = self.policy == "per-filter"
            own = self.vectorization if is_own else self.vectorization_by("per-filter")
            return planned(
                self.kernel, self.vectorization, machine, differences(own, self.vectorization)
            )
        except (UnsupportedError, MisfitError) as error:
            return error

    @property
    def plan(self) -> Plan:
        if isinstance(found := self.plan_or_error, AkgfixError):
            raise found
        return found

    @property
    def meets_old_rule(self) -> bool:
        """AKG 1.8.0's rule is worth showing beside our decisions."""
        ours, wide = (self.policies[policy] for policy in POLICIES)
        return is_old_rule_relevant(self.kernel, ours, wide, self.policy)

    @property
    def overrides(self) -> Mapping[str, Override]:
        found = self.plan_or_error
        return found.overrides if isinstance(found, Plan) else {}


def analyze(
    kernel: Kernel,
    target: str | None = None,
    policy: str = "per-filter",
    device: Device | None = None,
    thinning: Thinning = Thinning.ALL,
) -> Analysis:
    if policy not in POLICIES:
        raise InvalidError(f"unknown policy {brief(policy)}; choose from {', '.join(POLICIES)}")
    chosen = target_for(kernel, target)
    doing("analysing")
    schedule = schedule_of(program_of(kernel, thinning))
    units = units_of(schedule.root, schedule.program.by_name)
    ours = per_filter.choose_all(schedule, units, chosen)
    wide = kernel_wide.choose_all(schedule, units, chosen)
    findings = list(segment_findings(kernel))
    compares = is_old_rule_relevant(kernel, ours, wide, policy)
    for filter in filters_of(schedule, ours):
        if late := [s.name for s in filter.statements if s.name in schedule.late]:
            message = (
                f"isl ran past its deadline on {', '.join(late)}, so a simpler schedule is used, "
                "with each operator's loops apart; a better one may exist"
            )
            findings.append(finding("simpler-schedule", filter.number, message))
        findings += policy_findings(filter.number, filter.statements, ours, wide, policy, compares)
    tiled = tuple(tilings(kernel, device or Device())) if chosen.name == "ascend950" else ()
    findings += (
        finding("unavailable-on-target", None, tiling.why)
        for tiling in tiled
        if tiling.tiling_key is None
    )
    policies = {"per-filter": ours, "global": wide}
    return Analysis(kernel, chosen, policy, schedule, policies, tuple(findings), tiled)
