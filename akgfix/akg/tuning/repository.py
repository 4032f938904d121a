"""AKG's tuning repository, {compute: {shape: {dtype: entry}}}, and the other sources of attrs."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import groupby
from typing import Any

from akgfix.formats.text import parse_json
from akgfix.formats.writer import write_kernel
from akgfix.ir.graph import Kernel
from akgfix.support.errors import InvalidError, brief, located, require, suggestion
from akgfix.support.files import StrPath, locked, read_bytes, write_atomically

Attrs = Mapping[str, Any]
Key = tuple[str, str, str]
ENTRY_ATTRS = ("dim", "bind_block", "bind_thread")
# How the names of AKG's other attrs begin. It ignores an attr that it does not know.
_AKGS_OWN = re.compile(
    "(active|auto|csr|custom|disable|dynamic|enable|fuse|gemm|gpu|has|is|keep|max|min|mind|num|pack"
    "|polytops|pragma|reduce|register|remove|shared|unroll|use)_"
)


def _joined(items: Iterable[str]) -> str:
    """An item equal to the one before is written as a dash on that one."""
    return ".".join(item + "-" * (len(list(run)) - 1) for item, run in groupby(items))


def key_of(kernel: Kernel) -> Key:
    document = write_kernel(kernel)
    numbers = {tensor.name: n for n, tensor in enumerate(kernel.inputs)}
    tokens = [str(len(numbers))] * bool(numbers)
    for op, written in zip(kernel.ops, document["op_desc"], strict=True):
        firsts = (group[0] for group in written["input_desc"] if group and "value" not in group[0])
        distances = sorted(len(numbers) - numbers[item["tensor_name"]] for item in firsts)
        flips = (f"_{int(bool(op.attrs.get(f'transpose_{side}')))}" for side in "ab")
        tokens.append(
            op.name + "".join(map(str, distances)) + "".join(flips) * ("MatMul" in op.name)
        )
        for tensor in op.outputs:
            numbers[tensor.name] = len(numbers)
    tokens.append("".join(map(str, sorted(numbers[tensor.name] for tensor in kernel.outputs))))
    tensors = (*kernel.inputs, *kernel.outputs)
    shape = _joined("" if t.rank0 else "_".join(map(str, t.shape)) for t in tensors)
    shape = "any_shape" if any("BatchMatMul" in op.name for op in kernel.ops) else shape
    return ".".join(tokens), shape, _joined(tensor.dtype.name for tensor in tensors)


def is_repository(document: Attrs) -> bool:
    return bool(document) and all(isinstance(value, dict) for value in document.values())


def require_understood(document: Attrs) -> None:
    """It is attrs or a repository. AKG would pass over anything else in silence."""
    what = "it is neither AKG's attrs nor a repository from akgfix tune -o"
    if is_repository(document):
        for compute, shapes in document.items():
            for shape in shapes.keys() - {"metadata"}:
                dtypes = shapes[shape]
                is_whole = isinstance(dtypes, dict) and is_repository(dtypes)
                require(is_whole, f"{what}: {brief(compute)} / {brief(shape)} holds no entries")
        return
    for name, value in document.items():
        require(not isinstance(value, dict | list), f"{what}: {brief(name)} has no plain value")
    if document and not any(map(is_attr, document)):
        first = next(iter(document))
        hint = suggestion(first, ENTRY_ATTRS)
        raise InvalidError(f"{what}: AKG has no attr {brief(first)}{hint}")


def is_attr(name: str) -> bool:
    return name in (*ENTRY_ATTRS, "vector_length") or bool(_AKGS_OWN.match(name))


def _at(document: Any, *path: str) -> dict[str, Any]:
    for name in path:
        document = document.get(name, {})
        require(isinstance(document, dict), f"the repository has no object at {' / '.join(path)}")
    return dict(document)


def lookup(repository: Attrs, kernel: Kernel) -> dict[str, Any]:
    key = key_of(kernel)
    entry = _at(repository, *key)
    attrs = _at(entry, "metadata", "attrs") or _at(repository, key[0], "metadata", "attrs")
    return {name: entry[name] for name in ENTRY_ATTRS if entry.get(name)} | attrs


def with_entries(repository: Attrs, entries: Iterable[tuple[Key, Attrs]]) -> dict[str, Any]:
    """The repository with these entries' settings replaced, and all else kept."""
    merged = deepcopy(dict(repository))
    for key, attrs in entries:
        entry = _with_settings(_at(merged, *key), attrs)
        merged.setdefault(key[0], {}).setdefault(key[1], {})[key[2]] = entry
    return merged


def _with_settings(entry: dict[str, Any], attrs: Attrs) -> dict[str, Any]:
    kept = {
        k: v
        for k, v in _at(entry, "metadata", "attrs").items()
        if k not in (*attrs, "enable_vectorization")
    }
    others = kept | {k: v for k, v in attrs.items() if k not in ENTRY_ATTRS}
    entry |= {k: v for k, v in attrs.items() if k in ENTRY_ATTRS}
    if others or "metadata" in entry:
        entry["metadata"] = _at(entry, "metadata") | {"attrs": others}
    return entry


def embedded_attrs(kernel: Kernel) -> dict[str, Any]:
    """`func_compile_attrs`, which travel in the kernel's JSON and beat every other source."""
    attrs: dict[str, Any] = {}
    for op in kernel.ops:
        if text := op.attrs.get("func_compile_attrs"):
            with located("func_compile_attrs"):
                document = parse_json(str(text).encode(errors="replace"))
                require(isinstance(document, dict), "it must be a JSON object in a string")
            attrs |= document
    return attrs


def read_attrs(path: StrPath) -> dict[str, Any]:
    """A file of attrs, or a repository."""
    with located(os.fspath(path)):
        document = parse_json(read_bytes(path))
        require(isinstance(document, dict), "it must hold a JSON object")
    return dict(document)


def read_repository(path: StrPath) -> dict[str, Any]:
    """A missing file is an empty repository, as it is to AKG."""
    document = read_attrs(path) if os.path.isfile(path) and os.path.getsize(path) else {}
    require(not document or is_repository(document), f"{os.fspath(path)}: it is no repository")
    return document


def save_entries(path: StrPath, entries: Iterable[tuple[Key, Attrs]]) -> None:
    with locked(path):
        document = read_repository(path)
        with located(os.fspath(path)):
            document = with_entries(document, entries)
        write_atomically(path, json.dumps(document, indent=1) + "\n")
