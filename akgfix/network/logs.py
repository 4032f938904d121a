"""The log of `watch`: a line of JSON for each kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from akgfix.formats.text import json_values
from akgfix.ir.findings import SEVERITIES, Finding
from akgfix.ir.where import Whereabouts
from akgfix.network.ranking import Standing, measured, standing_of
from akgfix.network.results import field_of, objects_of, read_result
from akgfix.support.errors import AkgfixError, located, require
from akgfix.support.files import read_bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Logged:
    """Times are in seconds, and of all calls."""

    kernel: str
    file: str
    where: Whereabouts
    calls: int = 0
    checked_calls: int = 0
    seconds: float = 0.0
    least_seconds: float = 0.0  # of one call
    limit_seconds: float | None = None
    exec_saves_seconds: float | None = None
    share: float = 0.0  # of the run
    why: str = ""  # it may be slow
    execution: str = "skipped"
    execution_reason: str = ""
    findings: tuple[Finding, ...] = ()
    inputs: str | None = None

    @property
    def path(self) -> str:
        return self.file

    @property
    def standing(self) -> Standing:
        standing = standing_of(self.kernel, self.findings, None, self.where)
        if self.limit_seconds is None or not self.calls:
            return standing
        limit, saves = self.limit_seconds / self.calls, self.exec_saves_seconds
        standing = measured(standing, self.least_seconds, limit, self.why, self.calls, self.seconds)
        return replace(standing, calls=self.calls, share=self.share, exec_saves=saves)


def folder_beside(log: str) -> Path:
    """It has each kernel's files, and the inputs of wrong calls."""
    return Path(f"{Path(log).absolute()}.kernels")


def read_log(path: str) -> list[Logged]:
    """Empty for any other file."""
    try:
        data = read_bytes(path) if Path(path).is_file() else b""
        is_log = b"checked_calls" in data.replace(b"\0", b"")
        values = list(json_values(data)) if is_log else []
    except AkgfixError:
        return []
    if not (values and isinstance(values[0][1], Mapping) and "checked_calls" in values[0][1]):
        return []
    found = []
    for line, value in values:
        with located(f"{path}: line {line}"):
            require(read_result(value).command == "watch", "it is no result of watch")
            found.append(_logged(value, folder_beside(path)))
    return found


def _logged(record: Mapping[str, Any], folder: Path) -> Logged:
    def text(key: str) -> str:
        return str(field_of(record, key, str, ""))

    def number(key: str, default: float | None = 0) -> Any:
        return field_of(record, key, int | float, default)

    cells, operators = (
        tuple(map(str, field_of(record, key, list, []))) for key in ("where", "where_operators")
    )
    moved = folder / Path(text("file")).name  # the log may have moved, with its folder
    return Logged(
        kernel=text("kernel"),
        file=str(moved) if moved.is_file() else text("file"),
        where=Whereabouts(
            cells, operators, number("where_callers", None), bool(record.get("where_by_neighbours"))
        ),
        calls=number("calls"),
        checked_calls=number("checked_calls"),
        seconds=number("seconds"),
        least_seconds=number("least_seconds"),
        limit_seconds=number("limit_seconds", None),
        exec_saves_seconds=number("exec_saves_seconds", None),
        share=number("share"),
        why=text("why"),
        execution=text("execution"),
        execution_reason=text("execution_reason"),
        findings=tuple(map(_finding, objects_of(record, "findings"))),
        inputs=text("inputs") or None,
    )


def _finding(item: Mapping[str, Any]) -> Finding:
    code, severity, message, remedy = (
        field_of(item, key, str, "") for key in ("code", "severity", "message", "remedy")
    )
    require(severity in SEVERITIES, "a finding has no severity")
    return Finding(code, severity, field_of(item, "filter", int), message, remedy)
