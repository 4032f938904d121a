"""Kernels from paths, folders and standard input."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from akgfix.formats.graph_dumps import with_graphs_beside
from akgfix.formats.reader import bound, read_kernel
from akgfix.formats.symbols import FREE, Binding, require_known
from akgfix.formats.text import NoKernelError, kernel_documents, parse_json
from akgfix.ir.graph import Kernel, Shape
from akgfix.ir.sizes import UnboundError
from akgfix.support import limits
from akgfix.support.errors import AkgfixError, InvalidError, UnsupportedError, located, require
from akgfix.support.files import StrPath, is_same_file, read_bytes

AnyKernel = Kernel | StrPath | Mapping[str, Any]
Subject = TypeVar("Subject")
_KERNEL_SUFFIXES = (".info", ".json", ".jsonl", ".onnx")


@dataclass(frozen=True, slots=True)
class Piece:
    """One of a file's kernels, parsed."""

    document: Mapping[str, Any] | AkgfixError
    number: int  # from 1
    count: int


@dataclass(frozen=True, slots=True)
class Source:
    """A place to read kernels from."""

    path: str
    searched: bool = False  # found in a folder, so it need not be a kernel
    data: bytes | None = None
    binding: Binding = FREE
    piece: Piece | None = None  # all that is to be read of it


@dataclass(frozen=True, slots=True)
class Refusal:
    """Stands in for a kernel that could not be read."""

    name: str | None
    error: AkgfixError


def sources(paths: Iterable[StrPath]) -> Iterator[Source]:
    """Files as given, and those in folders, sorted. Hidden files and folders are left out."""
    for path in (os.fspath(given) for given in paths):
        if path == "-":
            require(sys.stdin, "-: standard input is closed")
            yield Source(path, data=sys.stdin.buffer.read(limits.FILE_BYTES + 1))
        elif _is_pipe(path):  # which can be read only once
            with located(path):
                data = read_bytes(path)
            yield Source(path, data=data)
        elif not os.path.isdir(path):
            yield Source(path)
        else:
            for folder, folders, names in os.walk(path):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                files = (os.path.join(folder, n) for n in sorted(names) if not n.startswith("."))
                yield from (Source(file, searched=True) for file in files if os.path.isfile(file))


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and Path(path).is_fifo()


def _is_onnx(source: Source, data: bytes) -> bool:
    # A model starts with its ir_version field, a byte that starts no text.
    named = source.path.lower().endswith(".onnx") and not data.lstrip().startswith(b"{")
    return named or (data[:1] == b"\x08" and not source.searched)


def kernels_in(source: Source) -> list[Kernel | Refusal]:
    """The kernels of one file; none when a folder search met a file that is no kernel."""
    if source.piece:
        return [_read(source.piece.document, source.binding)]
    try:
        data = read_bytes(source.path) if source.data is None else source.data
        if _is_onnx(source, data):
            from akgfix.formats.onnx import read_model

            return [read_model(data, source.binding)]
        documents = kernel_documents(data)
    except AkgfixError as error:
        if source.path.lower().endswith(_KERNEL_SUFFIXES):
            other = type(error) is NoKernelError
        else:
            other = isinstance(error, NoKernelError | UnsupportedError)
        return [] if source.searched and other else [Refusal(None, error)]
    found = [_read(document, source.binding) for document in documents]
    is_cached = source.data is None and source.path.endswith(".info")
    return [
        with_graphs_beside(one, source.path) if is_cached and isinstance(one, Kernel) else one
        for one in found
    ]


def _read(document: Mapping[str, Any] | AkgfixError, binding: Binding) -> Kernel | Refusal:
    if isinstance(document, AkgfixError):
        return Refusal(None, document)
    try:
        return read_kernel(document, binding)
    except AkgfixError as error:
        name = document.get("op")
        return Refusal(name if isinstance(name, str) else None, error)


def is_bare(data: bytes) -> bool:
    """It is the JSON of one kernel and nothing else, so a rewrite in place loses nothing."""
    try:
        document = parse_json(data)
    except AkgfixError:
        return False
    return isinstance(document, dict) and "output_desc" in document


def require_rewritable(output: StrPath | None, given: AnyKernel) -> None:
    """Refuse to put a kernel in place of the log, the list or the model that it came from."""
    given = "/dev/stdin" if given == "-" else given  # which may be redirected from a file
    is_in_place = output and isinstance(given, str | os.PathLike) and is_same_file(output, given)
    if output and is_in_place and not is_bare(read_bytes(output)):
        raise InvalidError(
            f"{os.fspath(output)}: it is more than one kernel's JSON, and the rest would be lost; "
            "name another output"
        )


def pieces(source: Source) -> list[Source]:
    """A file with several kernels as one source for each, which workers can share."""
    try:
        data = read_bytes(source.path) if source.data is None else source.data
        is_many = data.replace(b"\0", b"").count(b"op_desc") > 1 and not _is_onnx(source, data)
        documents = kernel_documents(data) if is_many else []
    except AkgfixError:  # reading it again will say so
        documents = []
    count = len(documents)
    found = [replace(source, piece=Piece(d, n, count)) for n, d in enumerate(documents, 1)]
    return found if count > 1 else [source]


def with_sizes(found: Iterable[Subject], sizes: Mapping[str, int] | None) -> list[Subject]:
    """Files whose kernels get these sizes. Each name must be a symbol of some kernel."""
    found = list(found)
    if not sizes:
        return found
    binding, files = Binding(sizes, is_shared=True), [f for f in found if isinstance(f, Source)]
    known: dict[str, None] = {}
    is_any_read = len(files) < len(found)
    for kernel in (kernel for file in files for kernel in kernels_in(file)):
        if isinstance(kernel, Kernel):
            known, is_any_read = known | dict.fromkeys([*kernel.symbols, *kernel.aliases]), True
        elif isinstance(kernel.error, UnboundError):  # it may have any
            known |= dict.fromkeys(sizes)
        if known.keys() >= sizes.keys():
            break
    if is_any_read:
        require_known(sizes, known, files[0].path if len(files) == len(found) == 1 else "the input")
    return [replace(f, binding=binding) if isinstance(f, Source) else f for f in found]


def load(path: StrPath, *, shape: Mapping[str, int] | None = None) -> Kernel:
    """The one kernel in a file, or on standard input for "-". `shape` binds its symbols."""
    return _load(path, Binding(shape or {}))


def _load(path: StrPath, binding: Binding) -> Kernel:
    with located(os.fspath(path)):
        if os.path.isdir(path):
            raise InvalidError("it is a folder; name one kernel file")
        return _only(kernels_in(replace(next(sources([path])), binding=binding)))


def loads(text: str | bytes, *, shape: Mapping[str, int] | None = None) -> Kernel:
    """The one kernel in a piece of text. `shape` binds its symbols."""
    data = text.encode() if isinstance(text, str) else text
    return _only(kernels_in(Source("", data=data, binding=Binding(shape or {}))))


def kernel_from(
    given: AnyKernel,
    sizes: Mapping[str, int] | None = None,
    shapes: Mapping[str, Shape] | None = None,
) -> Kernel:
    """`sizes` are those of symbols, and `shapes` those of inputs."""
    binding = Binding(sizes or {}, shapes or {})
    if isinstance(given, Kernel):
        return bound(given, binding)
    if not isinstance(given, Mapping):
        return _load(given, binding)
    try:  # through text, so that a dict meets the same checks and limits as a file
        data = json.dumps(dict(given)).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidError(f"the dict is no JSON: {error}") from None
    return _only(kernels_in(Source("", data=data, binding=binding)))


def _only(kernels: list[Kernel | Refusal]) -> Kernel:
    if len(kernels) > 1:
        raise InvalidError(f"it holds {len(kernels)} kernels, and one is needed here")
    if isinstance(kernels[0], Refusal):
        raise kernels[0].error
    return kernels[0]
