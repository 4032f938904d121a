"""Where in the model a kernel comes from, as text and as JSON."""

from __future__ import annotations

from typing import Any

from akgfix.ir.where import Whereabouts
from akgfix.render.words import listed
from akgfix.support.units import counted


def where_fields(where: Whereabouts) -> dict[str, Any]:
    return {
        "where": list(where.cells),
        "where_operators": list(where.operators),
        "where_callers": where.callers,
        "where_by_neighbours": where.by_neighbours,
    }


def where_text(where: Whereabouts) -> str:
    """Empty where no cell is known, and no second caller."""
    parts = []
    if where.cells:
        others = f" and {counted(len(where.cells) - 1, 'other cell')}" if where.cells[1:] else ""
        operators = f"{listed(where.operators, 4)} " if where.operators else ""
        place = "next to" if where.by_neighbours else "in"
        parts.append(f"{operators}{place} {where.cells[0]}{others}")
    if where.callers and where.callers > 1:
        parts.append(f"it serves {where.callers:,} places in the graph")
    return "; ".join(parts)


def where_lines(where: Whereabouts) -> list[str]:
    return [f"where    {text}"] if (text := where_text(where)) else []


def short_where(where: Whereabouts) -> str:
    """The end of its first cell, for a table."""
    if not where.cells:
        return ""
    *outer, own = where.cells[0].split("/")
    end = "/".join([*(["..."] if outer[1:] else []), *outer[-1:], own])
    places = f" ({where.callers} places)" if where.callers and where.callers > 1 else ""
    return f"{'next to ' if where.by_neighbours else ''}{end}{places}"
