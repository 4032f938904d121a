"""NMS on a CPU, where other loops than the plan's compute the same with far less work."""

from __future__ import annotations

from dataclasses import replace

from akgfix.ops.nms.operator import lazily
from akgfix.vectorize.analysis import plan_for
from akgfix.vectorize.plan import Plan, scalar


def with_lazy_nms(plan: Plan) -> Plan:
    """Each image and class needs its own number of rounds, so no lanes lie across those."""
    if not plan.kernel or not (kernel := lazily(plan.kernel)):
        return plan
    lazy = plan_for(kernel, plan.target)
    decisions = {
        s.name: scalar(s)
        for s in lazy.program.statements
        if "round" in s.extents and {"batch", "class"} & {*lazy.decisions[s.name].axis}
    }
    return replace(lazy, decisions={**lazy.decisions, **decisions}).chosen_for(kernel)
