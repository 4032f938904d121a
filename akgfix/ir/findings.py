"""What akgfix tells the user about a kernel."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    filter: int | None  # None when it is about the whole kernel
    message: str
    remedy: str = ""
