"""A kernel to build, and what its file says about where it came from."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OWN_SECONDS, AKG_SECONDS = 180, 60  # to build and check a kernel; for AKG to compile one


@dataclass(frozen=True, slots=True)
class Job:
    info: str
    store: str
    akg: str = ""  # the interpreter whose AKG is to compile it, once akgfix has failed
    failure: str = ""  # akgfix's

    @property
    def name(self) -> str:
        return Path(self.info).stem


def _operators(document: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    listed = document.get("op_desc")
    return [op for op in listed if isinstance(op, dict)] if isinstance(listed, list) else []


def cells_of(document: Mapping[str, Any]) -> tuple[str, ...]:
    """An operator's `ptr_address` is often its cell's path, and then its own name."""
    paths = (str(op.get("ptr_address", "")).rpartition("/")[0] for op in _operators(document))
    cells = (path.removeprefix("Gradients/").removeprefix("Default").strip("/") for path in paths)
    return tuple(dict.fromkeys(filter(None, cells)))


def flags_against(name: str, document: Mapping[str, Any], failure: str) -> str:
    """What keeps a kernel out of fusion: the operators that `failure` names, or else all.

    The kernel's name lists those of the network. One that is not in its body has been expanded.
    """
    inside = list(dict.fromkeys(str(op.get("name")) for op in _operators(document)))
    named = re.findall(r"[A-Z][A-Za-z0-9]*", name.removeprefix("Fused_"))
    clustered = [op for op in inside if re.search(rf"\b{re.escape(op)}\b", failure)] or inside
    expanded = [op for op in dict.fromkeys(named) if op not in inside]
    flags = [f"--disable_cluster_ops={','.join(clustered)}"]
    if expanded:
        flags.append(f"--disable_expand_ops={','.join(expanded)}")
    return " ".join(flags)
