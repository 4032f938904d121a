"""The cache of checked binaries, and the folder through which one run of MindSpore sees it.

    exec/KEY/NAME/       NAME.info, NAME.so and NAME.json. It appears in one rename
    exec/run-*/          a lock, and akg_kernel_meta with a link to each of those binaries

KEY stands for akgfix's version, the compiler and the CPU. NAME is MindSpore's, and ends in its
hash of the kernel.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from akgfix.runtime import cache, toolchain
from akgfix.support.files import locked
from akgfix.support.version import VERSION


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    kernel: str
    file: str
    where: tuple[str, ...]
    by: Literal["akgfix", "akg"]
    why: str


def store_folder() -> Path:
    key = hashlib.sha256(repr((VERSION, toolchain.identity())).encode()).hexdigest()[:16]
    (folder := cache.folder() / "exec" / key).mkdir(parents=True, exist_ok=True)
    return folder


def add(store: Path, entry: Entry, info: bytes, binary: bytes, staging: Path) -> None:
    """`staging` is a folder on the same disk. If another process was faster, its entry stays."""
    name, folder = entry.kernel, Path(tempfile.mkdtemp(dir=staging))
    digest = hashlib.sha256(binary).hexdigest()
    meta = {"kernelName": f"{name}_kernel", "sha256": digest, "akgfix": asdict(entry)}
    for suffix, data in ((".info", info), (".so", binary), (".json", json.dumps(meta).encode())):
        (folder / f"{name}{suffix}").write_bytes(data)
    try:
        folder.rename(store / name)
    except OSError:
        if not (store / name).is_dir():
            raise


def entry_of(store: Path, name: str) -> Entry | None:
    """One that is damaged, as by a loss of power, is removed."""
    folder = store / name
    with suppress(OSError, ValueError, KeyError, TypeError):
        meta = json.loads((folder / f"{name}.json").read_bytes())
        if hashlib.sha256((folder / f"{name}.so").read_bytes()).hexdigest() == meta["sha256"]:
            kept = meta["akgfix"]
            return Entry(
                **kept | {"file": str(folder / f"{name}.info"), "where": tuple(kept["where"])}
            )
    shutil.rmtree(folder, ignore_errors=True)
    return None


def link(store: Path, name: str, kernels: Path) -> Entry | None:
    """Show MindSpore a binary. It takes the .json as the sign that there is one."""
    if not (entry := entry_of(store, name)):
        return None
    for suffix in (".so", ".json"):
        source, partial = store / name / f"{name}{suffix}", kernels / ".partial"
        try:
            os.link(source, partial)
        except FileNotFoundError:  # another run has just trimmed it
            return None
        except OSError:  # the disk has no hard links
            shutil.copyfile(source, partial)
        partial.replace(kernels / source.name)
    return entry


@dataclass(frozen=True, slots=True)
class Run:
    folder: Path
    lock: int  # a file that is locked while kernels are being built

    @property
    def kernels(self) -> Path:
        return self.folder / "akg_kernel_meta"

    def stop_serving(self) -> None:
        fcntl.flock(self.lock, fcntl.LOCK_UN)


@contextmanager
def new_run(store: Path) -> Iterator[Run]:
    """The folders of runs that were killed go first."""
    with ExitStack() as stack:
        with locked(store):
            for old in store.parent.glob("run-*"):
                with suppress(OSError), open(old / "lock", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(old)
            folder = Path(tempfile.mkdtemp(prefix="run-", dir=store.parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            run = Run(folder, stack.enter_context(open(folder / "lock", "w")).fileno())
            fcntl.flock(run.lock, fcntl.LOCK_EX)
        run.kernels.mkdir()
        yield run


def trim(store: Path) -> None:
    """To the limit of the cache, for all keys together. Those unused for longest go first."""
    entries = []
    for folder in store.parent.glob("[0-9a-f]*/*"):
        with suppress(OSError):
            size = sum(file.stat().st_size for file in folder.iterdir())
            entries.append((folder.stat().st_mtime, size, folder))
    excess = sum(size for _, size, _ in entries) - cache.limit()
    for _, size, folder in sorted(entries):
        if excess > 0:
            shutil.rmtree(folder, ignore_errors=True)
            excess -= size
