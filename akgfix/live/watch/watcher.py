"""Serve the wrappers while the network runs, and tell at once what is wrong."""

from __future__ import annotations

import select
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from akgfix.formats.graph_dumps import dumps_in, kernels_in_graphs
from akgfix.formats.npz import write_arrays
from akgfix.ir.arrays import Array
from akgfix.live.builds import Builds
from akgfix.live.watch import results
from akgfix.live.watch.checks import Watched, received_arrays, received_head, watching
from akgfix.live.watch.sampling import Sampler
from akgfix.render.digest import command_line
from akgfix.render.messages import say
from akgfix.support.errors import InvalidError

MOST_SAVED = 256  # MB of tensors, in one run


class Watcher:
    def __init__(self, run: Path, listener: socket.socket, keep: Path | None) -> None:
        """`keep` is the folder for the files of wrong calls."""
        self._run, self._listener, self._keep = run, listener, keep
        self.kernels: dict[str, Watched] = {}
        self.first_special: Watched | None = None
        self.building = 0.0  # seconds that the network has waited for kernels, once it ran
        self._graphs: list[Path] = []
        self._sampler, self._calls, self._room = Sampler(), 0, MOST_SAVED << 20

    def serve(self, builds: Builds, seconds: float) -> None:
        self.catch_up(builds)
        start, checking = time.monotonic(), 0.0
        while (left := start + seconds - time.monotonic()) > 0:
            if select.select([self._listener], [], [], left)[0]:
                began = time.monotonic()
                with self._listener.accept()[0] as line, suppress(EOFError, ConnectionError):
                    self._check(line)
                checking += time.monotonic() - began
        before, self._calls = self._calls, sum(one.counts.calls for one in self.kernels.values())
        if self._calls > before:
            self._sampler.pick(list(self.kernels.values()), time.monotonic() - start - checking)
        elif builds.pending and self._calls:
            self.building += time.monotonic() - start

    def catch_up(self, builds: Builds) -> None:
        for name in builds.entries.keys() - self.kernels.keys():
            self.kernels[name] = watching(builds.entries[name], self._run)
        self._tell_of_a_special()

    def read_graphs(self) -> None:
        """MindSpore dumps a graph before it runs it."""
        if (files := dumps_in(self._run / "graphs")) != self._graphs:
            self._graphs, found = files, kernels_in_graphs(files)
            for name, watched in self.kernels.items():
                watched.in_graphs = found.get(name)

    def _tell_of_a_special(self) -> None:
        if self.first_special:
            return
        makers = (one for one in self.kernels.values() if one.counts.special_call)
        self.first_special = min(makers, key=lambda one: one.counts.special_at, default=None)
        if self.first_special:
            self.read_graphs()
            say(f"akgfix: {results.special_line(self.first_special)}")

    def _check(self, line: socket.socket) -> None:
        name, call = received_head(line)
        watched = self.kernels[name]
        inputs = received_arrays(line, [s.tensor for s in watched.slots if s.is_input])
        outputs = received_arrays(line, [s.tensor for s in watched.slots if s.is_result])
        if watched.counts.special_call == call:
            self._tell_of_a_special()
        if watched.is_wrong:
            return
        watched.check(call, inputs, outputs)
        if watched.is_wrong:
            self.read_graphs()
            repeat = self._saved(watched, inputs)
            for text in (*results.wrong_lines(watched), repeat):
                say(text)

    def _saved(self, watched: Watched, inputs: Mapping[str, Array]) -> str:
        """It gives a line that says how to repeat the call."""
        if not self._keep:
            return "  give --log FILE to keep the inputs of that call"
        if (size := sum(array.nbytes for array in inputs.values())) > self._room:
            return f"  its inputs are not kept, since a run keeps {MOST_SAVED} MB at most"
        path = self._keep / f"{watched.name}.npz"
        try:
            info = results.kept(watched.info, self._keep)
            write_arrays(path, inputs)
        except InvalidError as error:
            return f"  its inputs are not kept: {error}"
        self._room, watched.saved = self._room - size, str(path)
        return f"  to repeat it: {command_line('audit', info, '--inputs', path)}"
