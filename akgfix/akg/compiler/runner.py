"""Run the real AKG: in a child process, in a scratch folder, with a time limit."""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from akgfix.codegen.source import identifier
from akgfix.formats.writer import dumps
from akgfix.ir.graph import Kernel
from akgfix.support.activity import doing
from akgfix.support.errors import InvalidError, UnsupportedError
from akgfix.support.processes import Finished, child_process

_START_SECONDS = 120
_DUMPS = {"MS_DEV_DUMP_IR": "on", "MS_DEV_DUMP_CODE": "on"}


@dataclass(frozen=True, slots=True)
class Compiled:
    folder: Path  # with the dumps; it lasts as long as the `with` block
    name: str  # of the kernel in the dumps
    source: str = ""  # the generated CUDA, unless AKG failed
    headers: str = ""  # the folder of what that includes
    error: str = ""
    timed_out: bool = False


class _Server:
    """An interpreter with AKG imported for one target. It is kept, as importing takes a second."""

    def __init__(self, python: str, target: str) -> None:
        program = shutil.which(os.path.expanduser(python))
        if not program:
            raise InvalidError(f"--akg {python}: no such program")
        # The dumps must land in the scratch folder.
        env = {k: v for k, v in os.environ.items() if k != "MS_COMPILER_CACHE_PATH"} | _DUMPS
        command = [os.path.abspath(program), str(Path(__file__).with_name("child.py")), target]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        running = ExitStack()
        try:
            self.process = running.enter_context(
                child_process(command, stdin=pipe, stdout=pipe, stderr=quiet, env=env, bufsize=0)
            )
        except OSError as error:
            raise InvalidError(f"--akg {python}: {error.strerror}") from None
        # Unlike atexit, this also runs at the end of a worker process.
        self.stop = Finalize(self, running.close, exitpriority=0)
        greeting = self.reply(_START_SECONDS)
        word, _, self.headers = greeting.partition(" ")
        if word != "ready":
            self.stop()
            raise InvalidError(f"--akg {python}: cannot import AKG: {greeting or 'no answer'}")

    def reply(self, seconds: float) -> str:
        assert self.process.stdout
        ready, _, _ = select.select([self.process.stdout], [], [], seconds)
        line: bytes = self.process.stdout.readline() if ready else b""
        return line.decode(errors="replace").strip()

    def compile(self, folder: Path, seconds: int) -> Finished:
        assert self.process.stdin
        answer = ""
        try:
            with suppress(BrokenPipeError):
                self.process.stdin.write(json.dumps(str(folder)).encode() + b"\n")
            answer = self.reply(seconds + 5)
        finally:
            if not answer.isdigit():
                self.stop()
        status = os.waitstatus_to_exitcode(int(answer)) if answer.isdigit() else None
        return Finished(None if status == -signal.SIGALRM else status, "", "")


_servers: dict[tuple[int, str, str], _Server] = {}


@dataclass(frozen=True, slots=True)
class Akg:
    """An interpreter that has MindSpore or AKG."""

    python: str
    seconds: int = 120

    @property
    def headers(self) -> str:
        """The folder of what its CUDA includes."""
        return self._server("cuda").headers

    def start(self, target: str) -> None:
        self._server(target)

    def _server(self, target: str) -> _Server:
        key = (os.getpid(), self.python, target)
        if key not in _servers or not _servers[key].stop.still_active():
            _servers[key] = _Server(self.python, target)
        return _servers[key]

    @contextmanager
    def compile(
        self,
        kernel: Kernel,
        attrs: Mapping[str, Any] | None = None,
        repository: str | None = None,
        name: str = "",
    ) -> Iterator[Compiled]:
        """An abort, a crash and a timeout are all results. A `name` must be a C identifier."""
        _refuse_unsafe(kernel)
        name = name or "k_" + identifier(kernel.name)  # AKG makes paths and C names of it
        text = dumps(replace(kernel, name=name))
        with self.compile_text(text, name, kernel.process, attrs, repository) as compiled:
            yield compiled

    @contextmanager
    def compile_text(
        self,
        text: str,
        name: str,
        process: str,
        attrs: Mapping[str, Any] | None = None,
        repository: str | None = None,
    ) -> Iterator[Compiled]:
        """Only for JSON that is trusted, as is that which a running MindSpore has just written."""
        doing("AKG is compiling")
        server = self._server(process)
        if process == "cpu" and not shutil.which("g++"):
            raise UnsupportedError("AKG links a CPU kernel with g++, which is not on the PATH")
        request = {
            "kernel": text,
            "target": process,
            "attrs": dict(attrs or {}),
            "seconds": self.seconds,
            "environment": _repository_environment(repository) if repository else {},
        }
        with tempfile.TemporaryDirectory(prefix="akgfix-") as scratch:
            folder = Path(scratch)
            (folder / "request.json").write_text(json.dumps(request))
            finished = server.compile(folder, self.seconds)
            try:
                result = json.loads((folder / "result.json").read_text())
            except (OSError, ValueError):
                limit = f" after {self.seconds} s" if finished.status is None else ""
                is_sudden = finished.status == -signal.SIGSEGV  # so the log is about other things
                words = "" if is_sudden else _last_words(folder / "akg.log")
                ending = f"it {finished.ending}{limit or words}"
                result = {"error": ending, "timed_out": bool(limit)}
            if "missing" in result:
                raise InvalidError(f"--akg {self.python}: AKG cannot compile: {result['missing']}")
            yield Compiled(folder, name, headers=server.headers, **result)


def _last_words(log: Path) -> str:
    """An uncaught C++ exception gives its type in one line, and its message in the next."""
    lines = log.read_text(errors="replace").strip().splitlines() if log.is_file() else []
    count = 2 if lines and lines[-1].lstrip().startswith("what():") else 1
    words = " ".join(" ".join(lines[-count:]).split())
    return f", saying: {words[-300:]}" if words else ""


def _repository_environment(path: str) -> dict[str, str]:
    # AKG takes a repository outside its white-listed folder for an empty one.
    return {"MS_GRAPH_KERNEL_TILING": path, "AKG_WHITE_LIST_PATH": os.path.dirname(path)}


def _refuse_unsafe(kernel: Kernel) -> None:
    if any(op.name == "Custom" for op in kernel.ops):
        raise UnsupportedError(
            "AKG would execute the source of its Custom op; audit a dump instead"
        )
    names = [t.name for t in kernel.inputs] + [t.name for op in kernel.ops for t in op.outputs]
    for name in names:
        if not (name.isascii() and name.isidentifier()):
            raise UnsupportedError(
                f"AKG pastes tensor names into isl and its code, and {name!r} is unfit"
            )
