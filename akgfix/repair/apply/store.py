"""Change the files of a cache entry all at once, and change them back.

An entry's binary and its JSON must agree, and no system call renames two files. So both first
become links through `now`, a link to a folder, and one rename of `now` switches them together:

    k.so -> .akgfix/k.info/now/k.so        now -> old, and then now -> new

Afterwards they become plain files again. Wherever a process dies, the entry reads as all old or all
new, and `settle` tidies up. The originals are kept as hard links, so an undo needs no space.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from akgfix.akg.dumps.records import (
    RECORD,
    Record,
    digest,
    digests_of,
    folder_of,
    has_digests,
    record_of,
    state_of,
)
from akgfix.support.errors import InvalidError, require
from akgfix.support.version import VERSION


@contextmanager
def _writing(info: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        with suppress(OSError):
            _settle(info)
        raise InvalidError(f"cannot write in {info.parent}: {error.strerror}") from None


def remember(info: Path, record: Record) -> None:
    """For a kernel that is kept."""
    with _writing(info):
        _forget(info)
        folder_of(info).mkdir(parents=True)
        _save(folder_of(info), record)


def install(info: Path, files: Mapping[str, bytes], told: Record) -> None:
    """`files` has the new contents, by suffix, and `told` all of the record but its digests.

    The entry must not be replaced already.
    """
    folder, paths = folder_of(info), [info.with_suffix(suffix) for suffix in files]
    for path in paths:
        require(
            not path.is_symlink(), f"{path.name} is a symbolic link; apply to what it points to"
        )
    record = replace(told, original=digests_of(info, files), version=VERSION)
    with _writing(info):
        _forget(info)
        for side in ("old", "new"):
            (folder / side).mkdir(parents=True)
        for path, data in zip(paths, files.values(), strict=True):
            _write(folder / "new" / path.name, data)
            if path.suffix in record.original:
                os.link(path, folder / "old" / path.name)
                shutil.copymode(path, folder / "new" / path.name)
        _sync(folder / "old", folder / "new")
        _save(folder, replace(record, installed={s: digest(data) for s, data in files.items()}))
        _switch(info, paths, "old", "new")


def restore(info: Path, record: Record) -> None:
    """The replacement must still be in place."""
    folder, paths = folder_of(info), [info.with_suffix(suffix) for suffix in record.installed]
    is_intact = has_digests(folder / "old" / info.name, record.original)
    require(
        is_intact, f"the original in {folder / 'old'} is damaged; delete the entry to rebuild it"
    )
    with _writing(info):
        if not (folder / RECORD).exists():
            _save(folder, record)
        (folder / "old").mkdir(exist_ok=True)  # some ways to copy a cache drop an empty folder
        _remove(folder / "new")  # in a copy of the cache its files are no links
        (folder / "new").mkdir()
        for path in paths:
            os.link(path, folder / "new" / path.name)
        _switch(info, paths, "new", "old")
        _forget(info)


def forget(info: Path) -> None:
    with _writing(info):
        _forget(info)


def settle(info: Path) -> None:
    """Finish with what a killed run has left."""
    with _writing(info):
        _settle(info)


def _settle(info: Path) -> None:
    record = record_of(info)
    for suffix in record.installed if record else ():
        path = info.with_suffix(suffix)
        if path.is_symlink() and os.readlink(path) == _through_now(path, info):
            _become(info, path, path.resolve())
    if not record or (record.installed and state_of(info, record) == "original"):
        _forget(info)


def _switch(info: Path, paths: Iterable[Path], before: str, after: str) -> None:
    folder = folder_of(info)
    if not (folder / "now").is_symlink():
        _remove(folder / "now")
    _replace(info, folder / "now", soft_link=before)
    for path in paths:
        _replace(info, path, soft_link=_through_now(path, info))
    _replace(info, folder / "now", soft_link=after)
    for path in paths:
        _become(info, path, folder / after / path.name)
    (folder / "now").unlink()


def _become(info: Path, path: Path, kept: Path) -> None:
    """A plain file again; or none, on the side where AKG had built nothing."""
    if kept.exists():
        _replace(info, path, hard_link=kept)
    else:
        path.unlink()


def _remove(path: Path) -> None:
    """A copy of the cache that followed links has a folder where there was a link to one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _through_now(path: Path, info: Path) -> str:
    return str(folder_of(info).relative_to(info.parent) / "now" / path.name)


def _replace(info: Path, path: Path, soft_link: str = "", hard_link: Path | None = None) -> None:
    partial = folder_of(info) / "partial"
    _remove(partial)
    if hard_link:
        os.link(hard_link, partial)
    else:
        os.symlink(soft_link, partial)
    partial.replace(path)
    _sync(path.parent)


def _save(folder: Path, record: Record) -> None:
    _remove(folder / "partial")
    _write(folder / "partial", record.text.encode())
    (folder / "partial").replace(folder / RECORD)
    _sync(folder, folder.parent)


def _forget(info: Path) -> None:
    """The record outlasts the files, so that a kill never leaves them looking like lost ones."""
    folder = folder_of(info)
    for path in (folder / "new", folder / "old", folder):
        _remove(path)
    if folder.parent.exists() and not next(folder.parent.iterdir(), None):
        folder.parent.rmdir()


def _write(path: Path, data: bytes) -> None:
    with open(path, "xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync(*folders: Path) -> None:
    for folder in folders:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
