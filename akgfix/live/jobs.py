"""A kernel to build, and what its file says about where it came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from akgfix.akg.rules.unfuse import flags_against
from akgfix.ir.where import Whereabouts, whereabouts

OWN_SECONDS, AKG_SECONDS = 180, 60  # to build and check a kernel; for AKG to compile one


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    info: str = ""
    store: str
    akg: str = ""  # the interpreter whose AKG is to compile it
    failure: str = ""  # akgfix's own, after which it goes to AKG
    # Under `watch`
    checked_calls: int = 0  # the first so many
    cache: str = ""  # the user's, whose binary is taken if it has one
    repository: str = ""  # the file of settings that the script gives AKG

    @property
    def name(self) -> str:
        return Path(self.info).stem

    @property
    def is_watched(self) -> bool:
        return bool(self.checked_calls)


def _operators(document: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each with its scope. They come from the JSON, as akgfix may not understand the kernel."""
    listed = document.get("op_desc")
    ops = (op for op in listed if isinstance(op, dict)) if isinstance(listed, list) else ()
    return [(str(op.get("name")), str(op.get("ptr_address", ""))) for op in ops]


def where_of(document: Mapping[str, Any]) -> Whereabouts:
    return whereabouts(scope for _, scope in _operators(document))


def flags_for(name: str, document: Mapping[str, Any], failure: str) -> str:
    return flags_against(name, _operators(document), failure)
