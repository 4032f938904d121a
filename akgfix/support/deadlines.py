"""Deadlines on calls that cannot be interrupted, by making them in a copy of this process."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Result = TypeVar("Result")


class DeadlineError(Exception):
    """The work ran past its deadline. The caller falls back, or answers "unknown"."""


def each_within(seconds: float, results: Callable[[], Iterable[Result]]) -> Iterator[Result]:
    """What `results` yields, with a deadline on each. They are pickled; side effects are lost.

    The deadline is in processor time, so that a busy machine gives the same answers. The child
    keeps it by itself, and ends when this process does.
    """
    from akgfix.support.forked import each_from_child  # most runs never need it

    in_time = yield from each_from_child(seconds, results)
    if not in_time:
        raise DeadlineError(f"ran past its deadline of {seconds:g} s")


def within(seconds: float, result: Callable[[], Result]) -> Result:
    (only,) = each_within(seconds, lambda: [result()])
    return only
