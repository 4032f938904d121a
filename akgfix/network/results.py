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


def _field(holder: Mapping[str, Any], key: str, kind: Any, default: Any = None) -> Any:
    value = holder.get(key)
    is_fit = isinstance(value, kind) and not (isinstance(value, float) and not math.isfinite(value))
    require(value is None or is_fit, f"its field {key} cannot be {brief(value)}")
    return default if value is None else value


def _objects(holder: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    items = _field(holder, key, list, [])
    require(all(isinstance(item, Mapping) for item in items), f"its {key} must be objects")
    return list(items)


def _finding(item: Mapping[str, Any]) -> Finding:
    code, severity = (_field(item, key, str, "") for key in ("code", "severity"))
    return Finding(code, severity, None, "", predicted=bool(item.get("predicted")))


def read_result(record: object) -> Result:
    if not isinstance(record, Mapping) or not {"schema", "kernel"} <= record.keys():
        raise InvalidError("it is no result of akgfix, which has the fields schema and kernel")
    if record["schema"] != _SCHEMA:
        raise UnsupportedError(f"its schema is {brief(record['schema'])}, and {_SCHEMA} is known")
    name, file = _field(record, "kernel", str), _field(record, "file", str, "")
    if (status := _field(record, "status", str, "ok")) != "ok":
        return Result(name=name, file=file, status=status, error=_field(record, "error", str, ""))
    command = next((command for key, command in _COMMANDS.items() if key in record), "")
    require(command, "it is no result of akgfix: it has no filters")
    require(command not in ("diff", "reduce"), f"results of {command} cannot be compared")
    # `fix` and `tune` describe what they wrote, which is the original if nothing was changed.
    is_new = record.get("changed") or record.get("chosen")
    akg = _field(record, "akg" if "akg" in record else "after" if is_new else "before", Mapping, {})
    time, findings = (
        _field(record, "estimate", Mapping, {}),
        list(map(_finding, _objects(record, "findings"))),
    )
    faults = {f.code for f in findings if is_fault(f)}
    return Result(
        name=name,
        file=file,
        status="aborted" if akg.get("status") == "aborted" else status,
        error=_field(akg, "error", str, ""),
        command=command,
        target=_field(record, "target", str, ""),
        faults=frozenset(faults),
        warnings=frozenset({f.code for f in findings if f.severity == "warning"} - faults),
        verdicts=tuple(
            (k, _field(record, k, str)) for k in ("proof", "code_proof", "execution") if k in record
        ),
        lanes=tuple(_field(part, "lanes", int, 1) for part in _objects(record, "filters")),
        blocks=_field(akg, "blocks", int),
        threads=_field(akg, "threads", int),
        vector_bytes=_field(akg, "vector_bytes", int),
        gpu=_field(time, "gpu", str, ""),
        estimated=None if "rough" in time else _field(time, "seconds", int | float),
        device=_field(akg or record, "device", str, ""),
        measured=_field(akg or record, "seconds", int | float),
    )
