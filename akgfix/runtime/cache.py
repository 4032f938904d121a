"""The folder of compiled code, and the limit on its size."""

from __future__ import annotations

import os
import re
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from akgfix.support.errors import brief, require

_MEGABYTES = 256
_IN_USE = 600  # seconds for which another run may still be about to load a file
_OURS = re.compile(r"[0-9a-f]{32}\.\w+")  # the folder may be one that holds other things

_room: dict[Path, int] = {}  # the bytes that this process may add before it counts again


def folder() -> Path:
    """AKGFIX_CACHE, the user's cache folder, or else a folder that lasts as long as this run."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(os.environ.get("AKGFIX_CACHE") or Path(home, "akgfix")).absolute()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return Path(_temporary_cache().name)
    return path if os.access(path, os.W_OK) else Path(_temporary_cache().name)


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="akgfix-")


def has(path: Path) -> bool:
    """If so, it now counts as just used."""
    with suppress(OSError):
        os.utime(path)
    return path.exists()


def added(path: Path) -> None:
    _room[path.parent] = _room.get(path.parent, 0) - path.stat().st_size
    if _room[path.parent] < 0:
        most = limit()
        _room[path.parent] = most // 16
        _trim(path.parent, most - most // 16)


def limit() -> int:
    text = os.environ.get("AKGFIX_CACHE_MB") or str(_MEGABYTES)
    require(
        re.fullmatch("[0-9]{1,9}", text),
        f"AKGFIX_CACHE_MB must be a whole number, not {brief(text)}",
    )
    return int(text) << 20


def _trim(path: Path, most: int) -> None:
    """Those that have been unused for longest go first."""
    files = []
    for entry in os.scandir(path):
        with suppress(OSError):  # another run has just removed it
            if _OURS.fullmatch(entry.name):
                files.append((entry.stat(), entry.path))
    size = sum(status.st_size for status, _ in files)
    for status, name in sorted(files, key=lambda file: file[0].st_mtime):
        if size <= most or status.st_mtime > time.time() - _IN_USE:
            return
        size -= status.st_size
        with suppress(OSError):
            os.unlink(name)
