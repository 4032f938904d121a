"""What `apply` did, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable

from akgfix.akg.dumps.records import Times, times_that_count
from akgfix.render.records import SCHEMA, Record, record, refusal
from akgfix.render.text import lines_of
from akgfix.render.where import short_where, where_fields
from akgfix.render.words import short_name
from akgfix.repair.apply.entries import Applied
from akgfix.support.units import duration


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
        "fault": applied.fault or None,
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


def time_won(replaced: Iterable[Times], is_dry: bool = False) -> list[str]:
    """In sentences. A measured time is never added to an estimated one."""
    sums: dict[str, list[tuple[float, float]]] = {}
    untimed = 0
    for times in replaced:
        if pair := times_that_count(times):
            how = list(times)[-1]
            sums.setdefault(how if "estimate" in how else "as measured", []).append(pair)
        untimed += not pair
    lines = []
    for how, pairs in sums.items():
        old, new = map(sum, zip(*pairs, strict=True))
        change = f"{'to be ' * is_dry}{'won' if old >= new else 'lost'}: {duration(abs(old - new))}"
        which = f"each of the {len(pairs):,}" if pairs[1:] else "the one"
        takes = f"{'would take' if is_dry else 'takes'} {duration(new)} in place of {duration(old)}"
        lines.append(f"Time {change}, {how}. One call of {which} {takes}.")
    return lines + [f"No times are known of {untimed:,} of them."] * bool(untimed)
