"""Find AKG's dumps, and read what they say about a kernel as a whole."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from akgfix.formats.files import load
from akgfix.formats.text import decode
from akgfix.ir.graph import Kernel
from akgfix.support.errors import located
from akgfix.support.files import read_bytes

_FOLDER = re.compile(r"(.+?)(?:_([A-Z][a-z]+_\d+))?_0")
_PART_KINDS = ("Parallel", "Stitch", "Concat")


@dataclass(frozen=True, slots=True)
class Dump:
    """What one compile left in `root`."""

    root: Path
    name: str
    parts: tuple[tuple[str, Path], ...]  # ("Parallel_1" or "", the folder that holds poly/)
    meta: Path | None = None  # the cache that holds it, where no pass was dumped

    @property
    def path(self) -> str:
        return str(self.meta / f"{self.name}.info" if self.meta else self.root)


def read_text(path: Path) -> str:
    with located(str(path)):
        return decode(read_bytes(path)).replace("\r\n", "\n")


def _owner(folder: Path) -> tuple[str, str] | None:
    """(kernel, part) for a folder of pass dumps."""
    match = _FOLDER.fullmatch(folder.name)
    if not match or not (folder / "poly").is_dir():
        return None
    if match[2] and match[2].startswith(_PART_KINDS):
        return match[1], match[2]
    return folder.name.removesuffix("_0"), ""


def find_dumps(path: str | Path) -> Iterator[Dump]:
    """The dumps in and below a folder. It may also be one kernel's own folder, or its poly/."""
    start = Path(path)
    for folder in (
        start,
        start.resolve(),
        start.resolve().parent if start.name == "poly" else start,
    ):
        if owner := _owner(folder):
            yield from (dump for dump in _dumps_in(folder.parent) if dump.name == owner[0])
            return
    for parent, folders, _ in os.walk(start):
        yield from _dumps_in(Path(parent))
        folders[:] = sorted(n for n in folders if n[0] != "." and not _owner(Path(parent, n)))


def _dumps_in(root: Path) -> Iterator[Dump]:
    kernels: dict[str, list[tuple[str, Path]]] = {}
    for folder in sorted(root.iterdir(), key=lambda path: (len(path.name), path.name)):
        if owner := _owner(folder):
            kernels.setdefault(owner[0], []).append((owner[1], folder))
        elif folder.name.endswith("_composite") and (folder / "composite.log").is_file():
            kernels.setdefault(folder.name.removesuffix("_composite"), [])
    for name, parts in sorted(kernels.items()):
        # Before it stitches, AKG compiles a trial under another name.
        if not (name.endswith("_check") and name.removesuffix("_check") in kernels):
            yield Dump(root, name, tuple(parts))


def meta_file(dump: Dump, suffix: str) -> Path | None:
    folders = [*dump.root.glob("*kernel_meta"), *dump.root.glob("rank_*/*kernel_meta")]
    folders = [dump.meta] if dump.meta else folders
    return next((p for folder in folders if (p := folder / f"{dump.name}{suffix}").is_file()), None)


def kernel_of(dump: Dump) -> Kernel | None:
    path = meta_file(dump, ".info")
    return load(path) if path else None


def argument_names(dump: Dump) -> dict[str, str]:
    """The JSON's name for each of AKG's arguments. Only a kernel in one part has this record."""
    path = dump.root / f"{dump.name}_composite" / "composite.log"
    if not path.is_file() or any(label for label, _ in dump.parts):
        return {}
    lists = dict(re.findall(r"^- ([a-z ]+): *\n((?:  .*\n)*)", read_text(path), re.MULTILINE))
    theirs = re.findall(r"op\.name=(.*)\)", lists.get("args", ""))
    ours = (lists.get("input names", "") + lists.get("output names", "")).split()
    return dict(zip(theirs, ours, strict=True)) if len(theirs) == len(ours) else {}
