"""Workers on all cores, which stay alive between kernels. A job that hangs or dies costs one."""

from __future__ import annotations

import json
import queue
import select
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import asdict

from akgfix.live.jobs import OWN_SECONDS, Job
from akgfix.support.processes import child_process

_IDLE_SECONDS = 20  # after which a worker gives its memory back to the network
_WORKER = (sys.executable, "-P", "-m", "akgfix.live.worker")


class Pool:
    def __init__(self, size: int, environment: dict[str, str]) -> None:
        self._size, self._environment = size, environment
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._running: set[subprocess.Popen[bytes]] = set()
        self.done: queue.SimpleQueue[tuple[Job, str]] = queue.SimpleQueue()  # with any failure

    def submit(self, job: Job) -> None:
        self._jobs.put(job)
        if len(self._threads) < self._size:
            self._threads.append(threading.Thread(target=self._serve, daemon=True))
            self._threads[-1].start()

    def close(self) -> None:
        with suppress(queue.Empty):
            while True:
                self._jobs.get_nowait()
        for worker in tuple(self._running):
            worker.kill()

    def _serve(self) -> None:
        while True:
            job = self._jobs.get()
            with ExitStack() as stack, suppress(queue.Empty):
                try:
                    worker = self._started(stack)
                except OSError as error:
                    self.done.put((job, f"no process can be started: {error.strerror}"))
                    continue
                while self._has_answered(worker, job):
                    job = self._jobs.get(timeout=_IDLE_SECONDS)

    def _started(self, stack: ExitStack) -> subprocess.Popen[bytes]:
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        streams = {"stdin": pipe, "stdout": pipe, "stderr": quiet, "bufsize": 0}
        worker = stack.enter_context(child_process(_WORKER, env=self._environment, **streams))
        self._running.add(worker)
        stack.callback(self._running.discard, worker)
        return worker

    def _has_answered(self, worker: subprocess.Popen[bytes], job: Job) -> bool:
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):
            worker.stdin.write(json.dumps(asdict(job)).encode() + b"\n")
        is_ready = bool(select.select([worker.stdout], [], [], OWN_SECONDS)[0])
        line = worker.stdout.readline() if is_ready else b""
        lost = (
            "its process died, as when memory runs out"
            if is_ready
            else f"it took over {OWN_SECONDS} s"
        )
        self.done.put((job, json.loads(line) if line.endswith(b"\n") else lost))
        return line.endswith(b"\n")
