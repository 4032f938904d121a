"""Differences, as text and as JSON."""

from __future__ import annotations

import os

from akgfix.ir.where import Whereabouts
from akgfix.network.diff import Difference
from akgfix.render.digest import Row
from akgfix.render.records import SCHEMA, Record, record
from akgfix.render.text import lines_of
from akgfix.render.where import short_where
from akgfix.render.words import short_name, short_path


@record.register
def _record(difference: Difference) -> Record:
    sides = {"old": difference.old, "new": difference.new}
    return {
        "schema": SCHEMA,
        "kernel": difference.kernel,
        "status": "ok",
        "where": list(side.where) if (side := difference.new or difference.old) else [],
        "change": difference.change,
        "why": "; ".join(difference.why),
        **{f"{key}_file": one and one.file for key, one in sides.items()},
    }


def row_of(difference: Difference) -> Row:
    side = difference.new or difference.old
    file = side.file if side and os.path.isfile(side.file) else ""
    name = short_path(file) or short_name(difference.kernel or (side.file if side else ""))
    where = [f"[{short_where(Whereabouts(side.where))}]"] if side and side.where else []
    why = " ".join(["; ".join(difference.why), *where]) if difference.why else ""
    return Row({"": difference.change, "kernel": name}, why)


@lines_of.register
def _lines(difference: Difference, verbose: bool) -> list[str]:
    side = difference.new or difference.old
    file, name = side.file if side else "", difference.kernel
    title = short_name(name) if name else file
    if name and verbose and file:
        title += f" in {file}"
    if side and side.where:
        title += f" from {short_where(Whereabouts(side.where))}"
    line = f"{difference.change:<7}  {title}"
    return [f"{line}: {'; '.join(difference.why)}" if difference.why else line]
