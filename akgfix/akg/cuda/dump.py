"""Find AKG's dumps, and read what they say about a kernel as a whole."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from akgfix.formats.files import load
from akgfix.formats.text import decode, parse_json
from akgfix.ir.graph import Kernel
from akgfix.support.errors import InvalidError, located
from akgfix.support.files import read_bytes

_FOLDER = re.compile(r"(.+?)(?:_([A-Z][a-z]+_\d+))?_0")
_PART_KINDS = ("Parallel", "Stitch", "Concat")


@dataclass(frozen=True, slots=True)
class Dump:
    """What one compile left in `root`."""

    root: Path
    name: str
    parts: tuple[tuple[str, Path], ...]  # ("Parallel_1" or "", the folder that holds poly/)

    @property
    def path(self) -> str:
        return str(self.root)


@dataclass(frozen=True, slots=True)
class Dimensions:
    """The sizes of a launch, along x, y and z."""

    grid: tuple[int, ...]
    block: tuple[int, ...]

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def size(self) -> int:
        return self.blocks * self.threads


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


def find_sources(path: str | Path) -> Iterator[Dump]:
    """The kernels of which only the source was dumped, in and below a folder."""
    for folder, _, names in sorted(os.walk(path)):
        if Path(folder).resolve().name.endswith("kernel_meta"):
            stems = (name.removesuffix(".cu") for name in sorted(names) if name.endswith(".cu"))
            root = Path(folder).parent if Path(folder).name else Path(folder).resolve().parent
            yield from (Dump(root, stem, ()) for stem in stems)


def meta_file(dump: Dump, suffix: str) -> Path | None:
    folders = [*dump.root.glob("*kernel_meta"), *dump.root.glob("rank_*/*kernel_meta")]
    return next((p for folder in folders if (p := folder / f"{dump.name}{suffix}").is_file()), None)


def kernel_of(dump: Dump) -> Kernel | None:
    path = meta_file(dump, ".info")
    return load(path) if path else None


def launch_of(dump: Dump) -> Dimensions | None:
    path = meta_file(dump, ".json")
    if not path:
        return None
    with located(str(path)):
        meta = parse_json(read_bytes(path))
        keys = [[f"{kind}Idx.{axis}" for axis in "xyz"] for kind in ("block", "thread")]
        if not isinstance(meta, dict) or any(
            type(meta.get(k)) is not int for k in keys[0] + keys[1]
        ):
            raise InvalidError("it gives no CUDA launch (blockIdx.x to threadIdx.z)")
    return Dimensions(*(tuple(meta[key] for key in axes) for axes in keys))


def workspace_of(dump: Dump) -> tuple[int, ...]:
    """The bytes of each buffer that the kernel wants beside its inputs and outputs."""
    path = meta_file(dump, ".json")
    if not path:
        return ()
    with located(str(path)):
        workspace = parse_json(read_bytes(path)).get("workspace", {"size": []})
        sizes = workspace.get("size") if isinstance(workspace, dict) else None
        if not isinstance(sizes, list) or any(type(n) is not int or n < 0 for n in sizes):
            raise InvalidError("its workspace gives no list of sizes")
    return tuple(sizes)


def argument_names(dump: Dump) -> dict[str, str]:
    """The JSON's name for each of AKG's arguments. Only a kernel in one part has this record."""
    path = dump.root / f"{dump.name}_composite" / "composite.log"
    if not path.is_file() or any(label for label, _ in dump.parts):
        return {}
    lists = dict(re.findall(r"^- ([a-z ]+): *\n((?:  .*\n)*)", read_text(path), re.MULTILINE))
    theirs = re.findall(r"op\.name=(.*)\)", lists.get("args", ""))
    ours = (lists.get("input names", "") + lists.get("output names", "")).split()
    return dict(zip(theirs, ours, strict=True)) if len(theirs) == len(ours) else {}
