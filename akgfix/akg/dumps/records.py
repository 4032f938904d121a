"""What `apply` has decided for the entries of a cache. Each has a hidden folder, with a record."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from akgfix.formats.text import parse_json
from akgfix.support.errors import InvalidError, UnsupportedError, brief, located, require
from akgfix.support.files import read_bytes

FOLDER, RECORD, FORMAT = ".akgfix", "record.json", 1
_SUFFIXES = (".so", ".o", ".ptx", ".json")
Digests = Mapping[str, str]  # SHA-256, by suffix
Times = Mapping[
    str, tuple[float, float]
]  # seconds before and after, by a phrase like "on 1 thread"
# How the reason of a record begins, for a kernel that was wrong. 0.1.0 kept nothing else of that.
_FAULTS = ("it is wrong", "it is predicted to be wrong", "AKG failed")
State = Literal["original", "installed", "rewritten"]


@dataclass(frozen=True, slots=True)
class Record:
    why: str
    original: Digests  # empty if AKG had built nothing
    installed: Digests = field(default_factory=dict)  # empty if the kernel was kept
    by: str = ""  # whose code was installed: akgfix, fix or tune; apply if that is not known
    tried: str = ""  # under which a kept kernel won its races, so that they are not run again
    version: str = ""  # of the akgfix that installed it. Release 0.1.0 wrote none
    fault: str = ""  # of the kernel that was replaced, if it was wrong
    times: Times = field(default_factory=dict)

    @property
    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"


def times_that_count(times: Times) -> tuple[float, float] | None:
    """Those on the most threads, as a network has them all."""
    return list(times.values())[-1] if times else None


def folder_of(info: Path) -> Path:
    return info.parent / FOLDER / info.name


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_digests(info: Path, digests: Digests) -> bool:
    paths = {info.with_suffix(suffix): wanted for suffix, wanted in digests.items()}
    return all(p.is_file() and digest(read_bytes(p)) == wanted for p, wanted in paths.items())


def state_of(info: Path, record: Record) -> State:
    added = record.installed.keys() - record.original.keys()
    if has_digests(info, record.original) and not any(info.with_suffix(s).exists() for s in added):
        return "original"
    return "installed" if record.installed and has_digests(info, record.installed) else "rewritten"


def digests_of(info: Path, suffixes: Iterable[str] = _SUFFIXES) -> dict[str, str]:
    """Of those files that exist."""
    paths = {suffix: info.with_suffix(suffix) for suffix in suffixes}
    return {suffix: digest(read_bytes(path)) for suffix, path in paths.items() if path.is_file()}


def record_of(info: Path) -> Record | None:
    """`info` is the entry's .info file."""
    path = folder_of(info) / RECORD
    if not path.exists():
        return _recovered(info)
    try:
        return _read(path)
    except InvalidError as error:
        advice = "delete it, and it is made good from the files beside it"
        raise InvalidError(f"{error}; {advice}") from None


def _read(path: Path) -> Record:
    with located(str(path)):
        found = parse_json(read_bytes(path))
        require(isinstance(found, dict), "it must hold a JSON object")
        if (version := found.get("format")) != FORMAT:
            raise UnsupportedError(
                f"it has format {brief(version)}, and this akgfix reads {FORMAT}"
            )
        texts = {key: found.get(key) for key in ("why", "by", "tried")}
        texts["version"] = found.get("version", "")
        why = texts["why"]
        is_old_fault = isinstance(why, str) and why.startswith(_FAULTS)
        texts["fault"] = found.get("fault", why.partition(" (")[0] if is_old_fault else "")
        times = found.get("times", {})
        is_timed = isinstance(times, dict) and all(map(_is_pair_of_times, times.values()))
        require(is_timed, "its times must be pairs of seconds")
        digests = {key: found.get(key) for key in ("original", "installed")}
        for key, value in texts.items():
            require(isinstance(value, str), f"its {key} must be a string")
        for key, value in digests.items():
            is_sound = isinstance(value, dict) and value.keys() <= set(_SUFFIXES)
            require(is_sound, f"its {key} must give digests for some of {', '.join(_SUFFIXES)}")
    return Record(**texts, **digests, times={how: tuple(pair) for how, pair in times.items()})


def _is_pair_of_times(value: object) -> bool:
    match value:
        case [int() | float() as before, int() | float() as after]:
            return 0 <= before < math.inf and 0 <= after < math.inf
    return False


def _recovered(info: Path) -> Record | None:
    """What a lost record said, from the files that were kept beside it."""
    folder = folder_of(info)
    old, new = (digests_of(folder / side / info.name) for side in ("old", "new"))
    is_installed = bool(new) and new != old and has_digests(info, new)
    if not is_installed and has_digests(info, old):
        return None
    require(
        is_installed and (not old or old.keys() == new.keys()),
        f"{folder / RECORD} is missing, and the files beside it do not tell what was replaced; "
        f"copy those in {folder / 'old'} back, or delete the entry to rebuild it",
    )
    return Record("its record is lost", old, new, by="apply")


def replacement_of(info: Path) -> Record | None:
    """The record, if what `apply` installed is still in place."""
    record = record_of(info)
    return record if record and state_of(info, record) == "installed" else None


def why_kept(info: Path) -> str:
    """What `apply` said when it last left this very binary in place."""
    record = record_of(info)
    is_kept = record and not record.installed and state_of(info, record) == "original"
    return record.why if record and is_kept else ""
