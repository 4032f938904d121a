"""Which kernels of a network cost most: the wrong ones, and then by the time lost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

from akgfix.akg.rules.speed import cause, is_slow
from akgfix.ir.findings import Finding, is_fault
from akgfix.ir.gpus import Card
from akgfix.ir.where import Whereabouts
from akgfix.mapping.cost.model import Estimate

NOTABLE = 1e-6  # seconds lost, from which a kernel is listed with its cause
_SLOW, _LEAST_LOST = 2, 5e-6  # the times of its limit, and the seconds, of a slow call on a CPU


class State(IntEnum):
    WRONG = 0
    WRONG_AT_SPECIAL_VALUES = 1
    PREDICTED_WRONG = 2
    SLOW = 3
    WARNED = 4
    FINE = 5

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, slots=True)
class Standing:
    """What the ranking needs of one kernel. Times are in seconds, for all its `calls`."""

    name: str
    state: State = State.FINE
    why: str = ""
    card: Card | None = None  # None without an estimate, or with only a rough one
    seconds: float = 0.0
    lost: float = 0.0
    fix_saves: float = 0.0
    tune_saves: float = 0.0
    tried: tuple[str, ...] = ()
    place: str = ""
    cause: str = ""  # of its fault, if other kernels may share that
    where: Whereabouts = field(default_factory=Whereabouts)
    cost: str = ""  # where its lost time goes, however little that is
    # On a CPU
    is_measured: bool = False
    calls: int | None = None  # in a run that was watched; else the times are of one
    share: float = 0.0  # of that run
    exec_saves: float | None = None
    is_applied: bool = False  # `apply` has replaced it, or has found nothing faster

    @property
    def is_timed(self) -> bool:
        return bool(self.card) or self.is_measured

    @property
    def rank(self) -> tuple[int, float, int]:
        """Lower comes first. A busy machine must not reorder the wrong kernels."""
        if self.is_measured and self.state < State.SLOW:
            return self.state, 0.0, 0
        return min(self.state, State.SLOW), -self.lost, self.state


@dataclass(frozen=True, slots=True)
class Total:
    kernels: int  # that have an estimate
    card: Card
    seconds: float
    lost: float
    fix_saves: float
    tune_saves: float
    saves: float  # with the better of the two for each kernel


def standing_of(
    name: str, findings: Sequence[Finding], time: Estimate | None, where: Whereabouts
) -> Standing:
    state, why, shared = State.FINE, "", ""
    if fault := min(filter(is_fault, findings), key=_state_of, default=None):
        state, shared = _state_of(fault), fault.cause
        why = fault.message.removeprefix("predicted: ")
    elif time and is_slow(time):
        state, why = State.SLOW, cause(time)
    elif warning := next((f for f in findings if f.severity == "warning"), None):
        state, why = State.WARNED, warning.message
    if not time or time.work.demand.caveat:
        return Standing(name, state, why, cause=shared, where=where)
    if not why and time.lost >= NOTABLE:
        why = cause(time)
    return Standing(
        name,
        state,
        why,
        card=time.card,
        seconds=time.seconds,
        lost=time.lost,
        fix_saves=time.fix_saves,
        tune_saves=time.tune_saves,
        tried=time.tried,
        cause=shared,
        where=where,
        cost=cause(time) if time.lost else "",
    )


def measured(
    standing: Standing, best: float, limit: float, why: str, calls: int = 1, seconds: float = 0
) -> Standing:
    """`best` and `limit` are of one call, and `seconds` of all. `why` is what may make it slow."""
    seconds, state = seconds or best, standing.state
    if best > max(_SLOW * limit, limit + _LEAST_LOST):
        state = min(state, State.SLOW)
    lost = max(seconds - calls * limit, 0)
    said = standing.why or (why if lost >= NOTABLE else "")
    timed = replace(standing, seconds=seconds, lost=lost, is_measured=True)
    return replace(timed, state=state, why=said, cost=why if lost else "")


def _state_of(fault: Finding) -> State:
    if fault.predicted:
        return State.PREDICTED_WRONG
    return State.WRONG_AT_SPECIAL_VALUES if fault.code == "special-values" else State.WRONG


def total_of(standings: Sequence[Standing]) -> Total | None:
    cards = [standing.card for standing in standings if standing.card]
    columns = (
        (s.seconds, s.lost, s.fix_saves, s.tune_saves, max(s.fix_saves, s.tune_saves))
        for s in standings
    )
    return Total(len(cards), cards[0], *map(sum, zip(*columns, strict=True))) if cards else None
