"""The strategy for each back end."""

from akgfix.mapping.cpu import on_cpu
from akgfix.mapping.gpu import on_gpu
from akgfix.mapping.schedule import MappedSchedule
from akgfix.vectorize.plan import Plan


def mapped_for(plan: Plan, backend: str) -> MappedSchedule:
    """What is printed as "c" or "cuda"."""
    return {"c": on_cpu, "cuda": on_gpu}[backend](plan)
