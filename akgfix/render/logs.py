"""A watched kernel, as JSON and in words."""

from __future__ import annotations

from dataclasses import asdict

from akgfix.network.logs import Logged
from akgfix.render.records import SCHEMA, Record
from akgfix.render.where import where_fields
from akgfix.support.units import counted, duration


def logged_record(log: Logged) -> Record:
    return {"schema": SCHEMA, "status": "ok", **asdict(log), **where_fields(log.where)}


def watched_text(log: Logged) -> str:
    text = f"{counted(log.calls, 'call')} took {duration(log.seconds)}, {log.share:.1%} of the run"
    if log.limit_seconds is not None:
        text += f"; their bytes need {duration(log.limit_seconds)}"
    if log.exec_saves_seconds:
        text += f"; akgfix's code would win about {duration(log.exec_saves_seconds)}"
    verdict = log.execution
    if log.execution == "skipped":
        verdict += f": {log.execution_reason}"
    return f"{text}. {log.checked_calls:,} were checked: {verdict}"
