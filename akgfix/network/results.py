"""What `diff` compares of a result, read from its JSON object."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from akgfix.ir.findings import Finding, is_fault
from akgfix.support.errors import InvalidError, UnsupportedError, brief, require

_SCHEMA = 1
# A result is of the first command whose field it has.
_COMMANDS = {
    "change": "diff",
    "tests": "reduce",
    "chosen": "tune",
    "verdict": "tune --check",
    "changed": "fix",
    "calls": "watch",
    "akg": "audit",
    "proof": "verify",
    "filters": "analyze",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    name: str | None
    file: str
    status: str
    error: str = ""
    command: str = ""  # empty where it failed
    where: tuple[str, ...] = ()
    target: str = ""
    faults: frozenset[str] = frozenset()  # the codes of what is wrong, or predicted to be
    warnings: frozenset[str] = frozenset()
    verdicts: tuple[tuple[str, str], ...] = ()
    lanes: tuple[int, ...] = ()  # ours, for each filter
    blocks: int | None = None  # these three are AKG's
    threads: int | None = None
    vector_bytes: int | None = None
    gpu: str = ""
    estimated: float | None = None  # None if it is only rough
    device: str = ""
    measured: float | None = None
    is_replaced: bool = False  # by `apply`, whose code is proved and tested, and has no dump


def field_of(holder: Mapping[str, Any], key: str, kind: Any, default: Any = None) -> Any:
    value = holder.get(key)
    is_fit = isinstance(value, kind) and not (isinstance(value, float) and not math.isfinite(value))
    require(value is None or is_fit, f"its field {key} cannot be {brief(value)}")
    return default if value is None else value


def objects_of(holder: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    items = field_of(holder, key, list, [])
    require(all(isinstance(item, Mapping) for item in items), f"its {key} must be objects")
    return list(items)


def _finding(item: Mapping[str, Any]) -> Finding:
    code, severity = (field_of(item, key, str, "") for key in ("code", "severity"))
    return Finding(code, severity, None, "", predicted=bool(item.get("predicted")))


def read_result(record: object) -> Result:
    if not isinstance(record, Mapping) or not {"schema", "kernel"} <= record.keys():
        raise InvalidError("it is no result of akgfix, which has the fields schema and kernel")
    if record["schema"] != _SCHEMA:
        raise UnsupportedError(f"its schema is {brief(record['schema'])}, and {_SCHEMA} is known")
    name, file = field_of(record, "kernel", str), field_of(record, "file", str, "")
    if (status := field_of(record, "status", str, "ok")) != "ok":
        return Result(name=name, file=file, status=status, error=field_of(record, "error", str, ""))
    command = next((command for key, command in _COMMANDS.items() if key in record), "")
    require(command, "it is no result of akgfix: it has no filters")
    require(command not in ("diff", "reduce"), f"results of {command} cannot be compared")
    # `fix` and `tune` describe what they wrote, which is the original if nothing was changed.
    is_new = record.get("changed") or record.get("chosen")
    akg = field_of(
        record, "akg" if "akg" in record else "after" if is_new else "before", Mapping, {}
    )
    time, findings = (
        field_of(record, "estimate", Mapping, {}),
        list(map(_finding, objects_of(record, "findings"))),
    )
    launch = {} if "replaced" in record else akg
    timed_by = "least_seconds" if command == "watch" else "seconds"
    faults = {f.code for f in findings if is_fault(f)}
    return Result(
        name=name,
        file=file,
        status="aborted" if akg.get("status") == "aborted" else status,
        error=field_of(akg, "error", str, ""),
        command=command,
        where=tuple(map(str, field_of(record, "where", list, []))),
        target=field_of(record, "target", str, ""),
        faults=frozenset(faults),
        warnings=frozenset({f.code for f in findings if f.severity == "warning"} - faults),
        verdicts=tuple(
            (k, field_of(record, k, str))
            for k in ("proof", "code_proof", "execution")
            if k in record
        ),
        lanes=tuple(field_of(part, "lanes", int, 1) for part in objects_of(record, "filters")),
        blocks=field_of(launch, "blocks", int),
        threads=field_of(launch, "threads", int),
        vector_bytes=field_of(launch, "vector_bytes", int),
        is_replaced="replaced" in record,
        gpu=field_of(time, "gpu", str, ""),
        estimated=None if "rough" in time else field_of(time, "seconds", int | float),
        device=field_of(akg or record, "device", str, ""),
        measured=field_of(akg or record, timed_by, int | float),
    )
