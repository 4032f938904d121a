"""Go through the entries of a cache, to replace kernels or to restore them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from akgfix.akg.dumps.cache import find_entries
from akgfix.akg.dumps.files import Dump, kernel_of, meta_file
from akgfix.akg.dumps.records import FOLDER, Record, Times, digests_of, record_of, state_of
from akgfix.akg.rules.renamed import changed_meanings
from akgfix.ir.where import Whereabouts
from akgfix.repair.apply import store
from akgfix.repair.apply.candidates import TITLES
from akgfix.repair.apply.choice import ON_ASCEND, choose, examined, standing
from akgfix.repair.apply.options import Options
from akgfix.runtime.cached import Binary
from akgfix.runtime.features import widest_target
from akgfix.runtime.gpu import Gpu, find_gpu
from akgfix.support.errors import AkgfixError, InvalidError, UnsupportedError, require
from akgfix.support.files import locked, read_bytes
from akgfix.support.version import VERSION


@dataclass(frozen=True, slots=True)
class Applied:
    """What became of one cached kernel."""

    kernel: str
    path: str  # of its .info file
    action: Literal["kept", "replaced", "restored"]
    why: str
    is_wrong: bool = False  # what the cache now holds is known or predicted to be
    by: str = ""  # whose code it now holds, if not AKG's original: akgfix, fix or tune
    times: Times = field(default_factory=dict, hash=False)
    dry_run: bool = False
    error: AkgfixError | None = None  # why it could not be judged or written
    warning: str = ""  # of a change of meaning that no replacement can undo
    where: Whereabouts = field(default_factory=Whereabouts)
    fault: str = ""  # of the kernel that the cache held, in a few words
    risk: str = ""  # why that had to go although nothing showed it to be wrong
    is_checked: bool = True  # it matched the reference


def entries_in(cache: str, undo: bool) -> list[Dump]:
    require(Path(cache).is_dir(), f"{cache}: it is no folder; give MindSpore's akg_kernel_meta")
    entries = list(find_entries(cache))
    require(
        entries, f"{cache}: no cached kernel was found; MindSpore keeps them in akg_kernel_meta"
    )
    if not undo and all(map(_is_for_ascend, entries)):
        raise UnsupportedError(f"{cache}: {ON_ASCEND}")
    return entries


def _is_for_ascend(entry: Dump) -> bool:
    try:
        kernel = kernel_of(entry)
    except AkgfixError:
        kernel = None
    return kernel.process == "aicore" if kernel else bool(meta_file(entry, ".cce"))


def each_locked(entries: Sequence[Dump]) -> Iterator[Dump]:
    """Another run waits until this one is done with a folder."""
    for folder, of_folder in groupby(entries, lambda entry: entry.root):
        with locked(folder / FOLDER):
            yield from of_folder


def applied(entry: Dump, options: Options) -> Applied:
    info, result = (
        Path(entry.path),
        Applied(entry.name, entry.path, "kept", "", dry_run=options.dry_run),
    )
    try:
        if not options.dry_run:
            store.settle(info)
        record, cached = record_of(info), examined(entry, options)
        state, tried = (
            record and state_of(info, record),
            _conditions(cached.kernel.process, options),
        )
        by = record.by if record and state == "installed" else ""
        changes = (f"{f.message}; {f.remedy}" for f in changed_meanings(cached.kernel))
        result = replace(result, is_wrong=cached.is_wrong, by=by, warning=next(changes, ""))
        result = replace(result, where=cached.kernel.where, fault=cached.brief_fault)
        result = replace(result, risk=cached.risk, is_checked=cached.matches)
        if record and not (cached.is_wrong or cached.risk):
            if by and (by == "akgfix" or not options.all):
                return replace(
                    result, why=f"it is already {TITLES.get(by, by)}, and {standing(cached)}"
                )
            if state == "original" and record.tried == tried:
                return replace(result, why=f"as before: {record.why}")
        choice = choose(cached, options)
        result = replace(result, why=choice.why, times=choice.race.times if choice.race else {})
        if not (candidate := choice.candidate):
            if choice.is_raced and not by and not options.dry_run:
                binary = ".so" if cached.kernel.process == "cpu" else ".ptx"
                with suppress(InvalidError):  # a cache that needs no change may be read-only
                    store.remember(
                        info,
                        Record(choice.why, digests_of(info, (binary, ".json")), tried=tried),
                    )
            return result
        if not options.dry_run:
            told = Record(choice.why, {}, by=candidate.by, fault=result.fault, times=result.times)
            if record and by:  # the race was not against AKG's kernel, which is what it replaces
                told = replace(told, fault=record.fault, times={})
                store.restore(info, record)
            store.install(info, candidate.files, told)
        return replace(result, action="replaced", is_wrong=False, by=candidate.by)
    except AkgfixError as error:
        return replace(result, why=str(error), error=error)


def _conditions(process: str, options: Options) -> str:
    """A close race may end the other way next time, so it is run again only if these change."""
    gpu = find_gpu() if process == "cuda" else None
    machine = (
        gpu.name if isinstance(gpu, Gpu) else options.card.name if gpu else widest_target().name
    )
    flags = (", --akg" if options.akg else "") + (", --all" if options.all else "")
    return f"akgfix {VERSION}, {machine}{flags}"


def _holds_our_library(entry: Dump) -> bool:
    path = meta_file(entry, ".so")
    return bool(path and Binary(read_bytes(path), f"{entry.name}_kernel").is_ours)


def undone(entry: Dump, dry_run: bool) -> Applied:
    info = Path(entry.path)
    kept = Applied(entry.name, entry.path, "kept", "it is AKG's own", dry_run=dry_run)
    try:
        if not dry_run:
            store.settle(info)
        record = record_of(info)
        state = record and record.installed and state_of(info, record)
        if record and state == "installed":
            if not dry_run:
                store.restore(info, record)
            return replace(
                kept, action="restored", why=f"it was {TITLES.get(record.by, record.by)}"
            )
        if state == "rewritten":
            return replace(kept, why="it has been rewritten since it was replaced")
        require(
            record or not _holds_our_library(entry),
            f"it is akgfix's code, and the original is gone from {FOLDER}; delete the entry's "
            "files, and MindSpore compiles it anew",
        )
        if not dry_run:
            store.forget(info)
    except AkgfixError as error:
        return replace(kept, why=str(error), error=error)
    return kept
