"""What `apply` did, as text and as JSON."""

from __future__ import annotations

from akgfix.render.records import SCHEMA, Record, record, refusal
from akgfix.render.text import lines_of
from akgfix.render.where import short_where, where_fields
from akgfix.render.words import short_name
from akgfix.repair.apply.entries import Applied


@record.register
def _record(applied: Applied) -> Record:
    times = applied.times.items()
    return {
        "schema": SCHEMA,
        "kernel": applied.kernel,
        "status": "ok",
        **(refusal(applied.kernel, applied.error) if applied.error else {}),
        **where_fields(applied.where),
        "action": applied.action,
        "why": applied.why,
        "wrong": applied.is_wrong,
        "by": applied.by or None,
        "times": [{"how": how, "cached": old, "candidate": new} for how, (old, new) in times],
        "dry_run": applied.dry_run,
        "warning": applied.warning or None,
    }


@lines_of.register
def _lines(applied: Applied, verbose: bool) -> list[str]:
    action = f"{'would be ' if applied.dry_run else ''}{applied.action:<8}"
    name = applied.kernel if verbose else short_name(applied.kernel)
    warnings = [f"warning   {name}: {applied.warning}"] if applied.warning else []
    where = f"; from {text}" if (text := short_where(applied.where)) else ""
    return [f"{action}  {name}: {applied.why}{where}", *warnings]
