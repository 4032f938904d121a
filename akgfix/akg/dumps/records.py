"""What `apply` has decided for the entries of a cache. Each has a hidden folder, with a record."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from akgfix.formats.text import parse_json
from akgfix.support.errors import UnsupportedError, brief, located, require
from akgfix.support.files import read_bytes

FOLDER, RECORD, FORMAT = ".akgfix", "record.json", 1
_SUFFIXES = (".so", ".o", ".ptx", ".json")
Digests = Mapping[str, str]  # SHA-256, by suffix
State = Literal["original", "installed", "rewritten"]


@dataclass(frozen=True, slots=True)
class Record:
    why: str
    original: Digests
    installed: Digests = field(default_factory=dict)  # empty if the kernel was kept
    by: str = ""  # whose code was installed: akgfix, fix or tune
    tried: str = ""  # under which a kept kernel won its races, so that they are not run again

    @property
    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"


def folder_of(info: Path) -> Path:
    return info.parent / FOLDER / info.name


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_digests(info: Path, digests: Digests) -> bool:
    paths = {info.with_suffix(suffix): wanted for suffix, wanted in digests.items()}
    return all(p.is_file() and digest(read_bytes(p)) == wanted for p, wanted in paths.items())


def state_of(info: Path, record: Record) -> State:
    if has_digests(info, record.original):
        return "original"
    return "installed" if record.installed and has_digests(info, record.installed) else "rewritten"


def record_of(info: Path) -> Record | None:
    """`info` is the entry's .info file."""
    path = folder_of(info) / RECORD
    if not path.exists():
        return None
    with located(str(path)):
        found = parse_json(read_bytes(path))
        require(isinstance(found, dict), "it must hold a JSON object")
        if (version := found.get("format")) != FORMAT:
            raise UnsupportedError(
                f"it has format {brief(version)}, and this akgfix reads {FORMAT}"
            )
        texts = {key: found.get(key) for key in ("why", "by", "tried")}
        digests = {key: found.get(key) for key in ("original", "installed")}
        for key, value in texts.items():
            require(isinstance(value, str), f"its {key} must be a string")
        for key, value in digests.items():
            is_sound = isinstance(value, dict) and value.keys() <= set(_SUFFIXES)
            require(is_sound, f"its {key} must give digests for some of {', '.join(_SUFFIXES)}")
    return Record(**texts, **digests)


def replacement_of(info: Path) -> Record | None:
    """The record, if what `apply` installed is still in place."""
    record = record_of(info)
    return record if record and state_of(info, record) == "installed" else None


def why_kept(info: Path) -> str:
    """What `apply` said when it last left this very binary in place."""
    record = record_of(info)
    is_kept = record and not record.installed and state_of(info, record) == "original"
    return record.why if record and is_kept else ""
