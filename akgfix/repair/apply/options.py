"""What the user has asked of `apply`."""

from __future__ import annotations

from dataclasses import dataclass

from akgfix.akg.compiler.runner import Akg
from akgfix.ir.gpus import Card


@dataclass(frozen=True, slots=True)
class Options:
    akg: Akg | None
    all: bool
    dry_run: bool
    memory: int  # MB, for one check
    timeout: int
    card: Card
    version: str  # of akgfix
