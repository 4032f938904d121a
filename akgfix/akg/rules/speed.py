"""What an estimate says of a kernel: whether it is slow, and which warnings cost time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from akgfix.akg.analysis import Analysis
from akgfix.akg.rules.diagnose import predicted
from akgfix.akg.rules.launch import predicted_work
from akgfix.ir.findings import Finding, finding
from akgfix.ir.gpus import Card
from akgfix.mapping.cost.model import Estimate, estimate
from akgfix.support.units import amount, duration
from akgfix.vectorize.analysis import Filter

# Findings that cost time and nothing else.
SPEED_CODES = (
    "slow",
    "vectors-lost",
    "vectors-narrowed",
    "launch-too-small",
    "repeated-work",
    "restart",
)
# The times of its limit, and the seconds lost, from which a kernel is slow; and from which any of
# those findings is a warning.
_SLOW, _COSTLY = (1.45, 3.5e-6), (1.15, 1e-6)
# The ratio, and the seconds, from which a change gains. Less is within the estimate's error.
_GAIN = (1.03, 0.15e-6)
_REMEDIES = {
    "bytes": "keep the readers of a large input in one parallel_fusion group",
    "instructions": "give each thread more of a row, or fuse less arithmetic",
    "sectors": "lay the tensors out so that neighbouring threads touch neighbouring elements",
    "waits": "give the work to more threads, and move it as vectors",
    "blocks": "give each block more work",
    "atomics": "sum more in each block",
}
_FEW_BLOCKS = "spread it over more blocks; of the reductions, only a sum with enable_atomic_add can"


def gains(before: Estimate, after: Estimate) -> bool:
    """Whether a change is worth making."""
    return not before.work.demand.caveat and _exceeds(before.seconds, after.seconds, _GAIN)


def is_faster(before: Estimate, after: Estimate) -> bool:
    """As `gains`, but wider vectors need less: any gain, if the bulk of the work gets them."""
    old, new, saved = before.work, after.work, before.seconds - after.seconds
    return (
        gains(before, after)
        or (old.vector_bytes < new.vector_bytes and saved > _GAIN[1])
        or (old.busiest.vector_bytes < new.busiest.vector_bytes and saved > 0)
    )


def is_slower(before: Estimate, after: Estimate) -> bool:
    """Whether a change is worth a warning."""
    return not before.work.demand.caveat and _exceeds(after.seconds, before.seconds, _COSTLY)


def _exceeds(seconds: float, other: float, margins: tuple[float, float]) -> bool:
    return seconds > max(margins[0] * other, other + margins[1])


def _loses(time: Estimate, limits: tuple[float, float]) -> bool:
    return bool(time.lost) and _exceeds(time.seconds, time.limit_seconds, limits)


def is_slow(time: Estimate) -> bool:
    return _loses(time, _SLOW)


def with_speed(analysis: Analysis, card: Card) -> Analysis:
    """With the predicted time of AKG's kernel, if that is for CUDA and static."""
    if (
        not analysis.kernel.process == analysis.target.name == "cuda"
        or analysis.schedule.program.symbols
    ):
        return analysis
    time = estimate(predicted_work(analysis), card)
    slow = predicted(slow_findings(time, analysis.filters))
    return replace(analysis, estimate=time, findings=weighed(analysis.findings, time) + slow)


def weighed(findings: Sequence[Finding], time: Estimate) -> tuple[Finding, ...]:
    """A warning about speed is a note where no time is lost."""
    if time.work.demand.caveat or _loses(time, _COSTLY):
        return tuple(findings)
    return tuple(replace(f, severity="note") if f.code in SPEED_CODES else f for f in findings)


def slow_findings(time: Estimate, filters: Sequence[Filter]) -> list[Finding]:
    if not is_slow(time):
        return []
    message = (
        f"AKG's kernel takes about {duration(time.seconds)} on {time.card.title}, where "
        f"its {amount(time.work.demand.bytes)} need {duration(time.limit_seconds)}: "
        f"{duration(time.lost)} lost; {cause(time)}"
    )
    remedy = _FEW_BLOCKS if _has_few_blocks(time) else _REMEDIES[time.costliest]
    return [finding("slow", _busiest(time, filters), message, remedy)]


def _has_few_blocks(time: Estimate) -> bool:
    return 2 * time.work.busiest.blocks <= time.card.multiprocessors


def cause(time: Estimate) -> str:
    work, kind = time.work, time.work.busiest
    steps = f"{kind.loads:,.0f} loads" + f" and {kind.barriers:,.0f} barriers" * (kind.barriers > 2)
    term = {
        "bytes": "reading inputs again for each parallel_fusion group",
        "instructions": "instructions",
        "sectors": "moving lines and sectors through the L1 cache",
        "waits": f"waits, as a thread has {steps}" if kind.loads >= 2 else "waits for memory",
        "blocks": f"starting {work.blocks:,} blocks of {work.threads:,} threads",
        "atomics": "atomic updates of the same elements",
    }[time.costliest]
    few = f"it keeps {kind.blocks} of {time.card.multiprocessors} SMs busy, and "
    return few * _has_few_blocks(time) + f"most time goes to {term}"


def _busiest(time: Estimate, filters: Sequence[Filter]) -> int | None:
    """The filter with most of what costs most, in the blocks that have most to do."""
    kind, moved = time.work.busiest, Counter[int]()
    costs = kind.accesses_of if time.costliest in ("instructions", "waits") else kind.sectors_of
    for filter in filters:
        names = {a.tensor.name for statement in filter.statements for a in statement.accesses}
        moved[filter.number] = sum(costs[name] for name in names)
    return max(moved, key=moved.__getitem__, default=None)
