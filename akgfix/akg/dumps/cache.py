"""MindSpore's kernel cache: the files that it keeps of each kernel, side by side in one folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from akgfix.akg.cuda.launch import launch_of, workspace_of
from akgfix.akg.dumps.files import Dump, find_dumps, meta_file
from akgfix.akg.dumps.records import digest
from akgfix.formats.text import parse_json
from akgfix.ir.graph import Kernel
from akgfix.runtime.cached import ELF, Binary
from akgfix.runtime.ptx import Ptx
from akgfix.support.errors import InvalidError, brief, located, require
from akgfix.support.files import read_bytes

_PRODUCTS = (".so", ".o", ".ptx", ".cu", ".cce")


def find_entries(path: str | Path) -> Iterator[Dump]:
    """The kernels of the caches in and below a folder."""
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        folder, files = Path(parent), [Path(name) for name in names if name[0] != "."]
        described = {file.stem for file in files if file.suffix == ".info"}
        built = {file.stem for file in files if file.suffix in _PRODUCTS}
        if folder.resolve().name.endswith("kernel_meta") or described & built:
            yield from (Dump(folder, stem, (), folder) for stem in sorted(described | built))


def entry_at(path: str, built_only: bool = False) -> Dump | None:
    """The cached kernel whose .info file this is."""
    file = Path(path)
    if file.suffix != ".info":
        return None
    is_built = any(file.with_suffix(suffix).is_file() for suffix in _PRODUCTS)
    is_cached = file.is_file() and file.parent.resolve().name.endswith("kernel_meta")
    is_entry = is_built or (is_cached and not built_only)
    return Dump(file.parent, file.stem, (), file.parent) if is_entry else None


def is_unbuilt(dump: Dump) -> bool:
    """A cached kernel that MindSpore has described, and AKG has not finished."""
    return bool(dump.meta) and not any(meta_file(dump, s) for s in (".json", ".so", ".ptx"))


def has_cpu_binary(dump: Dump) -> bool:
    """An Ascend kernel has a .so file too, for its host."""
    others = (meta_file(dump, suffix) for suffix in (".ptx", ".cu", ".cce"))
    return bool(meta_file(dump, ".so")) and not any(others)


def find_compiled(path: str | Path) -> list[Dump]:
    """The dumps in and below a folder, and the cached kernels that have none."""
    dumps = list(find_dumps(path))
    files = (meta_file(dump, suffix) for dump in dumps for suffix in (".info", *_PRODUCTS))
    dumped = {file.resolve().with_suffix(".info") for file in files if file}
    return dumps + [e for e in find_entries(path) if Path(e.path).resolve() not in dumped]


def needed_file(dump: Dump, suffix: str) -> Path:
    if path := meta_file(dump, suffix):
        return path
    raise InvalidError(f"its {suffix} file is missing")


def meta_of(dump: Dump) -> dict[str, Any]:
    path = needed_file(dump, ".json")
    with located(path.name):
        meta = parse_json(read_bytes(path))
        require(isinstance(meta, dict), "it must hold a JSON object")
    return dict(meta)


def binary_of(dump: Dump, kernel: Kernel) -> Binary:
    """A CPU kernel's library, if it is the one that AKG made for this entry. It is not loaded."""
    symbol = f"{dump.name}_kernel"
    data = _product(dump, ".so", symbol)
    with located(f"{dump.name}.so"):
        require(os.fsencode(symbol) + b"\0" in data, "it does not define this kernel")
    return Binary(data, symbol, str(kernel.target_info.get("feature", "")))


def ptx_of(dump: Dump) -> Ptx:
    """The same for a CUDA kernel, with its launch."""
    function = f"{dump.name}_kernel0"
    data, launch = _product(dump, ".ptx", function), launch_of(dump)
    assert launch
    return Ptx(data, function, launch.grid, launch.block, workspace_of(dump))


def _product(dump: Dump, suffix: str, function: str) -> bytes:
    if not meta_file(dump, suffix) and not meta_file(dump, ".json"):
        raise InvalidError(f"its {suffix} and .json files are missing, as when AKG did not finish")
    meta, path = meta_of(dump), needed_file(dump, suffix)
    if meta.get("kernelName") != function:
        raise InvalidError(f"its .json file is for the kernel {brief(meta.get('kernelName'))}")
    with located(path.name):
        data = read_bytes(path)
        require(suffix != ".so" or data.startswith(ELF), "it is no shared library")
        is_intact = digest(data) == meta.get("sha256")
        require(is_intact, "it is damaged or foreign: its SHA-256 is not the one in the .json file")
    return data
