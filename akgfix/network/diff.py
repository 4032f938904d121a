"""Pair two sets of results by kernel, and judge each pair."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Literal

from akgfix.network.results import Result
from akgfix.support.errors import InvalidError
from akgfix.support.units import duration

Change = Literal["same", "better", "worse", "changed", "added", "removed"]
Step = tuple[Change, str]  # one difference, and which way it goes
# The ratio and the seconds from which a time counts as another.
_ESTIMATED, _MEASURED = (1.15, 1e-6), (1.05, 0.2e-6)
_WATCHED = (1.25, 5e-6)  # a call in a network shares the caches and the cores
_DEEPEST = 8  # parts of two paths that are compared, from their ends
_BAD = ("refuted", "mismatch")


@dataclass(frozen=True, slots=True)
class Build:
    label: str
    results: Sequence[Result]


@dataclass(frozen=True, slots=True)
class Difference:
    kernel: str | None
    change: Change
    why: tuple[str, ...]
    old: Result | None
    new: Result | None


def differences(old: Build, new: Build) -> list[Difference]:
    """In the order of `new`, and then what was removed."""
    pairs = list(_pairs(old.results, new.results))
    # A folder may hold both kernels and dumps. That is fine while each meets one of its kind.
    met = [{a.command, b.command} - {""} for a, b in pairs if a and b]
    if not met or any(len(commands) > 1 for commands in met):
        _require_alike(old, new, "results of", lambda result: result.command)
    _require_alike(old, new, "estimates for the", lambda result: result.gpu)
    return [_judged(*pair) for pair in pairs]


def _require_alike(old: Build, new: Build, what: str, kind: Callable[[Result], str]) -> None:
    first, second = (sorted({kind(r) for r in side.results} - {""}) for side in (old, new))
    for side, kinds in ((old, first), (new, second)):
        if len(kinds) > 1:
            raise InvalidError(f"{side.label}: it mixes {what} {' and '.join(kinds)}")
    if first and second and first != second:
        raise InvalidError(
            f"{old.label} holds {what} {first[0]}, and {new.label} {what} {second[0]}; "
            "only those of one kind can be compared"
        )


def _pairs(
    old: Sequence[Result], new: Sequence[Result]
) -> Iterator[tuple[Result | None, Result | None]]:
    """Kernels of one name are told apart by their files. An unreadable one has only its file."""
    partners: dict[int, int] = {}
    left = dict(enumerate(old))
    keys: tuple[Callable[[Result], object], ...] = (
        *(partial(_place, depth) for depth in range(_DEEPEST, 0, -1)),
        lambda result: result.name,
        lambda result: PurePath(result.file).name,
    )
    for key in keys:
        waiting: dict[object, deque[int]] = defaultdict(deque)
        for number, result in left.items():
            waiting[key(result)].append(number)
        for number, result in enumerate(new):
            if number in partners or not key(result) or not (same := waiting[key(result)]):
                continue
            if result.name == old[same[0]].name or None in (result.name, old[same[0]].name):
                partners[number] = same.popleft()
                del left[partners[number]]
    yield from ((old[partners[n]] if n in partners else None, r) for n, r in enumerate(new))
    yield from ((result, None) for result in left.values())


def _place(depth: int, result: Result) -> object:
    return result.name, PurePath(result.file).parts[-depth:]


def _judged(old: Result | None, new: Result | None) -> Difference:
    if not old or not new:
        only = old or new
        assert only
        why = () if only.status == "ok" else (f"it is {only.status}: {only.error}",)
        return Difference(only.name, "removed" if old else "added", why, old, new)
    if old.status == new.status != "ok":
        return Difference(new.name, "same", (f"it is still {new.status}: {new.error}",), old, new)
    # The first of these that points either way decides.
    tiers = [list(_status(old, new))]
    if old.status == new.status == "ok":
        tiers += [list(_faults(old, new)), list(_time(old, new)), list(_shape(old, new))]
    steps = [step for tier in tiers for step in tier]
    change: Change = "changed" if steps else "same"
    for tier in tiers:
        if ways := {way for way, _ in tier} - {"changed"}:
            change = ways.pop() if len(ways) == 1 else "worse" if tier is tiers[1] else "changed"
            break
    return Difference(new.name or old.name, change, tuple(why for _, why in steps), old, new)


def _status(old: Result, new: Result) -> Iterator[Step]:
    if old.status == new.status:
        return
    now = {"ok": "it is ok", "aborted": "AKG aborts"}.get(new.status, f"it is {new.status}")
    why = f"{now}: {new.error}" if new.error else f"{now}, and was {old.status}"
    yield "better" if new.status == "ok" else "worse" if old.status == "ok" else "changed", why


def _faults(old: Result, new: Result) -> Iterator[Step]:
    before, after = dict(old.verdicts), dict(new.verdicts)
    # A check that was not made, or not decided, says nothing either way.
    is_unchecked = not new.is_replaced and any(
        v in _BAD and after.get(k, "") in ("", "unknown", "skipped") for k, v in before.items()
    )
    yield from (("worse", f"{code} is new") for code in sorted(new.faults - old.faults))
    for code in sorted(old.faults - new.faults):
        yield (
            ("changed", f"{code} is no longer shown")
            if is_unchecked
            else ("better", f"{code} is gone")
        )
    for key in (key for key in before if after.get(key, before[key]) != before[key]):
        is_mended = before[key] in _BAD and after[key] in ("proved", "match")
        way: Change = "worse" if after[key] in _BAD else "better" if is_mended else "changed"
        if not (after[key] == "unknown" and new.is_replaced):
            yield way, f"{key.replace('_', ' ')} from {before[key]} to {after[key]}"
    if old.is_replaced != new.is_replaced:
        yield "changed", "apply has replaced it" if new.is_replaced else "it is AKG's own again"


def _times(old: Result, new: Result) -> tuple[float, float, tuple[float, float]] | None:
    if old.measured and new.measured and old.device == new.device:
        return old.measured, new.measured, _WATCHED if new.command == "watch" else _MEASURED
    return (old.estimated, new.estimated, _ESTIMATED) if old.estimated and new.estimated else None


def _time(old: Result, new: Result) -> Iterator[Step]:
    if not (times := _times(old, new)) or duration(times[0]) == duration(times[1]):
        return
    before, after, (ratio, seconds) = times
    counts = max(before, after) > ratio * min(before, after) and abs(after - before) > seconds
    how = "estimated" if times[2] is _ESTIMATED else "measured"
    if counts or how == "estimated":  # a measured time always moves a little
        way: Change = "changed" if not counts else "worse" if after > before else "better"
        yield way, f"{how} time from {duration(before)} to {duration(after)}"


def _shape(old: Result, new: Result) -> Iterator[Step]:
    """These stand in for time, where there is none."""
    decides = not _times(old, new) and old.target == new.target

    def way(is_gain: bool) -> Change:
        return "changed" if not decides else "better" if is_gain else "worse"

    if old.target != new.target:
        yield "changed", f"target from {old.target} to {new.target}"
    if old.gpu == new.gpu:  # an estimate adds some warnings, and turns others into notes
        yield from ((way(False), f"{code} is new") for code in sorted(new.warnings - old.warnings))
        yield from ((way(True), f"{code} is gone") for code in sorted(old.warnings - new.warnings))
    for what, a, b in (
        ("vector bytes", old.vector_bytes, new.vector_bytes),
        ("cores" if new.target.startswith("ascend") else "blocks", old.blocks, new.blocks),
        ("threads", old.threads, new.threads),
    ):
        if a is not None and b is not None and a != b:
            counts = what in ("vector bytes", "cores")
            yield way(b > a) if counts else "changed", f"{what} from {a:,} to {b:,}"
    if old.lanes != new.lanes and old.is_replaced == new.is_replaced:
        counts = len(old.lanes) == len(new.lanes) and sum(old.lanes) != sum(new.lanes)
        why = f"our lanes from {list(old.lanes)} to {list(new.lanes)}"
        yield (
            way(sum(new.lanes) > sum(old.lanes)) if counts and new.blocks is None else "changed",
            why,
        )
