"""Build each kernel that MindSpore writes into a run's folder."""

from __future__ import annotations

import json
import os
import queue
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from akgfix.live import store
from akgfix.live.jobs import Job, flags_for, where_of
from akgfix.live.pool import Pool
from akgfix.support.errors import UnsupportedError, brief

VERSIONS = ("2.7", "2.8", "2.9", "2.10")  # of MindSpore
_DEVICES = {"cuda": "a GPU", "aicore": "Ascend"}
_WRITING_SECONDS = 10  # that MindSpore may take to write a kernel's file


class Builds:
    def __init__(self, job: Job, run: store.Run, pool: Pool) -> None:
        """Each kernel gets a `job` like this one."""
        folder = Path(job.store)
        self._job, self._store, self._run, self._pool = job, folder, run, pool
        found = (store.link(folder, name, run.kernels) for name in os.listdir(folder))
        self.entries = {entry.kernel: entry for entry in found if entry}
        self.built: list[str] = []
        self.pending: dict[str, dict[str, Any]] = {}  # with each kernel's JSON
        self.failed: dict[str, tuple[str, str]] = {}  # with the cause and the remedy
        self._unread: dict[str, float] = {}  # with the time at which each appeared
        self._for_akg: list[Job] = []
        self._seen: set[str] = set()

    def poll(self) -> None:
        """It raises an UnsupportedError once the command cannot go on."""
        server = self._server()
        self._start_new()
        with suppress(queue.Empty):
            while True:
                self._finish(*self._pool.done.get_nowait())
        while server and self._for_akg:
            job = self._for_akg.pop(0)
            self._pool.submit(replace(job, akg=server["python"], repository=server["repository"]))

    def _server(self) -> dict[str, str] | None:
        """What MindSpore's build server has said of itself, once it runs."""
        try:
            server: dict[str, str] = json.loads((self._run.folder / "server.json").read_bytes())
        except FileNotFoundError:
            return None
        if ".".join(server["version"].split(".")[:2]) not in VERSIONS:
            known = f"{VERSIONS[0]} to {VERSIONS[-1]}"
            raise UnsupportedError(
                f"this is MindSpore {brief(server['version'])}; akgfix needs {known}"
            )
        if os.path.realpath(server["folder"]) != os.path.realpath(self._run.kernels):
            raise UnsupportedError(
                f"the script has MindSpore keep its kernels in {server['folder']}, among AKG's; "
                "let it set neither compile_cache_path nor MS_COMPILER_CACHE_PATH"
            )
        return server

    def _start_new(self) -> None:
        for file in {*os.listdir(self._run.kernels)} - self._seen:
            self._seen.add(file)
            if file.endswith(".info"):
                self._unread[file.removesuffix(".info")] = time.monotonic()
        documents = {name: found for name in list(self._unread) if (found := self._read(name))}
        # The longest go first, so that no core is left alone with one at the end.
        for name, document in sorted(documents.items(), key=lambda pair: -len(str(pair[1]))):
            del self._unread[name]
            if device := _DEVICES.get(str(document.get("process"))):
                raise UnsupportedError(
                    f"the network runs on {device}, and exec and watch are for a CPU; "
                    "run it by itself, and check its kernels with akgfix audit"
                )
            self.pending[name] = document
            job = replace(self._job, info=str(self._run.kernels / f"{name}.info"))
            if (self._store / name).exists() and self._linked(name):  # another run has built it
                del self.pending[name]
            elif job.is_watched:
                self._for_akg.append(job)
            else:
                self._pool.submit(job)

    def _read(self, name: str) -> dict[str, Any] | None:
        """None while MindSpore is writing it."""
        path = self._run.kernels / f"{name}.info"
        with suppress(ValueError):
            if isinstance(document := json.loads(path.read_bytes()), dict) and document:
                return document
        if time.monotonic() - self._unread[name] > _WRITING_SECONDS:
            raise UnsupportedError(f"{path}: MindSpore wrote no whole kernel; the disk may be full")
        return None

    def _linked(self, name: str) -> bool:
        if entry := store.link(self._store, name, self._run.kernels):
            self.entries[name] = entry
        return bool(entry)

    def _finish(self, job: Job, failure: str) -> None:
        name = job.name
        if not failure and self._linked(name):
            self.built.append(name)
            del self.pending[name]
        elif not job.akg:
            self._for_akg.append(replace(job, failure=failure or "its files are gone"))
        else:
            remedy = _remedy(job, self.pending[name])
            self.failed[name] = failure, remedy
            raise UnsupportedError(f"{_dead_end(job, self.pending[name], failure)}. {remedy}")

    @property
    def used(self) -> list[store.Entry]:
        """Those that MindSpore has loaded, each of which says so, or has asked for."""
        try:
            loaded = (self._run.folder / "loaded").read_text().split()
        except FileNotFoundError:
            loaded = []
        return [
            self.entries[name]
            for name in dict.fromkeys(loaded + self.built)
            if name in self.entries
        ]


def _dead_end(job: Job, document: dict[str, Any], failure: str) -> str:
    place = ", ".join(where_of(document).cells) or "a cell that MindSpore does not name"
    if job.is_watched:
        return f"AKG fails on {job.name}, from {place}: {failure}"
    reasons = job.failure if failure == job.failure else f"{job.failure}; AKG: {failure}"
    return f"no right code can be had for {job.name}, from {place}: {reasons}"


def _remedy(job: Job, document: dict[str, Any]) -> str:
    remedy = f"To keep it out of fusion, set {flags_for(job.name, document, job.failure)}"
    return f"{remedy}, or run the script under akgfix exec" if job.is_watched else remedy
