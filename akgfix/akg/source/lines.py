"""The items of a mapped schedule that stand for lines of source."""

from __future__ import annotations

from dataclasses import replace

from akgfix.akg.source.arithmetic import Reading
from akgfix.akg.source.memory import Pointer
from akgfix.mapping.schedule import Item, Update, updating
from akgfix.mapping.source import Line


def store(
    number: int, to: Pointer, value: Reading, combine: str | None = None, update: Update = "plain"
) -> Item:
    accesses = (*value.reads, *updating(to.access("write"), combine is not None))
    line = Line(f"line {number}", (), (), (), accesses, combine, number=number, form=value.form)
    line = replace(line, constant=value.constant, positions=value.positions)
    return Item(line, {}, accesses, (1,) * len(accesses), transfer=not value.form, update=update)
