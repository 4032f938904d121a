"""What the user has asked of `apply`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from akgfix.akg.audit.execution import RunOptions
from akgfix.akg.compiler.runner import Akg
from akgfix.akg.dumps.files import Dump
from akgfix.ir.gpus import Card


@dataclass(frozen=True, slots=True)
class Options:
    akg: Akg | None
    all: bool
    dry_run: bool
    run: RunOptions  # of the cached kernel
    card: Card
    dumps: Mapping[Path, Dump] = field(default_factory=dict)  # by their real .info files

    @property
    def full_run(self) -> RunOptions:
        """Of a candidate, which must be right on special values too."""
        return replace(self.run, finite_only=False)
