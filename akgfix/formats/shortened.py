"""Find the file that a name stands for, which akgfix has printed with `...` for its middle."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from akgfix.support.errors import InvalidError

CUT = "..."
_DEPTH, _MOST_FILES, _MOST_BYTES = 3, 20_000, 1 << 20  # of a search
_KERNELS = (".info", ".json", ".onnx")


def expanded(given: str) -> str:
    """The path itself if it exists, or if nothing fits.

    A file's name is looked up in its folder. A kernel's name is looked for in and below that.
    """
    folder, name = os.path.split(given)
    if CUT not in name or os.path.lexists(given) or not os.path.isdir(folder or os.curdir):
        return given
    start, _, end = name.partition(CUT)

    def fits(text: str) -> bool:
        return len(text) >= len(start + end) and text.startswith(start) and text.endswith(end)

    found = [os.path.join(folder, n) for n in sorted(os.listdir(folder or os.curdir)) if fits(n)]
    if not found:
        files = list(islice(_files_below(folder), _MOST_FILES))
        found = [file for file in files if fits(Path(file).stem) or fits(Path(file).name)]
        found = found or [file for file in files if any(map(fits, _names_in(file)))]
        # In a cache, the .json of a kernel is not the kernel.
        found = [f for f in found if f.endswith(".info") or f"{f[:-5]}.info" not in files]
    if found[1:]:
        others = f" and {len(found) - 2:,} more" if found[2:] else ""
        raise InvalidError(
            f"{given}: it may be {found[0]} or {found[1]}{others}; give one of those"
        )
    return found[0] if found else given


def _files_below(folder: str) -> Iterator[str]:
    top = folder or os.curdir
    for parent, folders, names in os.walk(top):
        is_deepest = len(Path(parent).relative_to(top).parts) >= _DEPTH
        folders[:] = [] if is_deepest else sorted(n for n in folders if not n.startswith("."))
        kernels = (name for name in sorted(names) if name.endswith(_KERNELS))
        yield from (os.path.normpath(os.path.join(parent, name)) for name in kernels)


def _names_in(file: str) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(file) and os.path.getsize(file) < _MOST_BYTES:
            text = Path(file).read_text(errors="replace")
            return re.findall(r'"op"\s*:\s*"([^"\\]*)"', text)
    return []
