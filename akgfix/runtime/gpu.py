"""Run CUDA on a GPU, if there is one."""

from __future__ import annotations

import ctypes
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from akgfix.codegen.cuda import KernelCall
from akgfix.codegen.source import Source
from akgfix.runtime.host import SECONDS, Called, Loaded, staged
from akgfix.runtime.server import CallMode, serving
from akgfix.support.errors import UnsupportedError
from akgfix.support.processes import run_child

# Without -P, our modules beside the program would hide others of the same name.
DRIVER = (sys.executable, "-P", str(Path(__file__).with_name("driver.py")))


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    architecture: str  # such as sm_80


def has_bindings() -> bool:
    return bool(find_spec("cuda") and find_spec("cuda.bindings"))


@cache
def find_gpu() -> Gpu | str:
    """The first visible GPU, or why there is none to use."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    if not has_bindings():
        return "akgfix was installed without its cuda extra"
    done = run_child(DRIVER, 60)
    if done.status != 0:
        return f"no GPU can be used: {done.last_error}"
    return Gpu(*json.loads(done.output))


@contextmanager
def loaded_on_gpu(
    source: Source,
    launches: Sequence[KernelCall],
    image: Path | None = None,
    guard: int = 0,
    registers: int | None = None,
) -> Iterator[Loaded]:
    """A call leaves the results of one run, and gives its time.

    NVRTC compiles, unless `image` is given: a cubin, or PTX, with a cap on `registers`.
    """
    with staged(source, {}, guard) as buffers:
        offsets, path = list(buffers.offsets.values()), buffers.path.with_name("request.json")
        request = {
            "text": source.text,
            "image": image and str(image),
            "registers": registers,
            "sizes": source.sizes,
            "buffers": str(buffers.path),
            "launches": [
                (call.function, call.grid, call.block, [offsets[n] for n in call.arguments])
                for call in launches
            ],
        }
        path.write_text(json.dumps(request))
        with serving([*DRIVER, str(path)], SECONDS) as ask:

            def call(condition: CallMode) -> Called:
                if ended := ask(condition):
                    raise buffers.failure(ended)
                return Called(float(path.with_suffix(".seconds").read_text()))

            yield Loaded(buffers, call)


def register_cap(threads: int) -> int:
    """The registers that MindSpore lets each thread have, so that a block of them fits."""
    warps = -(-threads // 128) * 4
    return min(65536 // (32 * warps) // 8 * 8, 255)


def compile_with_nvcc(text: str, architecture: str, extra: Sequence[str], folder: Path) -> Path:
    """A cubin of source that needs the host's headers, which NVRTC does not have."""
    source, image = folder / "kernel.cu", folder / "kernel.cubin"
    source.write_text(text)
    flags = ["--cubin", "-O3", "-w", f"-arch={architecture}", *extra]
    done = run_child(["nvcc", *flags, "-o", str(image), str(source)], SECONDS)
    if done.status != 0:
        raise UnsupportedError(f"nvcc failed: {done.last_error}")
    return image
