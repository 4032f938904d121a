"""The text about a folder: the answer, the next command, and the kernels that need attention."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap

from akgfix.render.words import table

LINES, COLUMNS = 40, 120
_INDENT = "    "


@dataclass(frozen=True, slots=True)
class Row:
    """A kernel that needs attention."""

    cells: Mapping[str, str]  # by the title of their column
    why: str = ""


@dataclass(frozen=True, slots=True)
class Digest:
    answer: Sequence[str]  # in sentences
    next: str = ""
    rows: Sequence[Row] = ()  # the most pressing first
    titles: Sequence[str] = ("", "kernel")  # of all columns that a row may have


def command_line(*words: object) -> str:
    return shlex.join(["akgfix", *map(str, words)])


def digest_lines(digest: Digest, room: int | None = LINES, option: str = "-v") -> list[str]:
    """As many rows as fit in `room` lines, or with None all of them, and their reasons whole."""
    lines = [line for sentence in digest.answer for line in _wrapped(sentence)]
    lines += [f"next: {digest.next}"] if digest.next else []
    reasons: list[list[str]] = []
    left = (room or 0) - len(lines) - 3  # for an empty line, the titles and the count of the rest
    for row in digest.rows:
        reason = _wrapped(row.why, _INDENT, None if room is None else 2)
        if room is not None and (left := left - 1 - len(reason)) < 0:
            break
        reasons.append(reason)
    shown = digest.rows[: len(reasons)]
    titles = [title for title in digest.titles if any(row.cells.get(title) for row in shown)]
    head, *rows = table([titles, *([row.cells.get(t, "") for t in titles] for row in shown)])
    if shown:
        lines += ["", *([head] if titles[2:] else [])]
    for row_line, reason in zip(rows, reasons, strict=True):
        lines += [row_line, *reason]
    more = len(digest.rows) - len(shown)
    return lines + ([f"and {more:,} more, which {option} lists"] if more else [])


def _wrapped(text: str, indent: str = "", most: int | None = None) -> list[str]:
    """A name is never broken, so that it can be copied."""
    return wrap(
        text,
        COLUMNS,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
        max_lines=most,
        placeholder=" [more with -v]",
    )
