"""PTX, as MindSpore keeps and launches it."""

from __future__ import annotations

import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from akgfix.codegen.cuda import KernelCall
from akgfix.codegen.source import Source
from akgfix.ir.dtypes import DTYPES
from akgfix.ir.graph import Names, Tensor
from akgfix.runtime.gpu import DRIVER, has_bindings, loaded_on_gpu, register_cap
from akgfix.runtime.host import GUARD_BYTES, SECONDS, Loaded
from akgfix.support.errors import UnsupportedError
from akgfix.support.processes import run_child

_OLDEST = "75"  # the architecture that CUDA 11 to 13 all compile for
_OUR_VERSION = b".version 7.1"  # of CUDA 11.1, which has all that our code uses
_HEADER = (
    re.compile(rb"^\.version (\d+)\.(\d+)", re.MULTILINE),
    re.compile(rb"^\.target sm_(\d+)", re.MULTILINE),
)


@dataclass(frozen=True, slots=True)
class Ptx:
    data: bytes
    function: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    workspace: tuple[int, ...] = ()  # the bytes of each further argument

    @property
    def registers(self) -> int:
        return register_cap(math.prod(self.block))

    @property
    def parameters(self) -> int | None:
        """None if it does not define its function."""
        name = re.escape(self.function.encode(errors="replace"))
        found = re.search(rb"\.entry\s+" + name + rb"\s*\(([^)]*)\)", self.data)
        return found[1].count(b".param") if found else None


@contextmanager
def loaded_ptx(ptx: Ptx, slots: Sequence[Tensor]) -> Iterator[Loaded]:
    names = Names(slot.name for slot in slots)
    extra = (Tensor(names.fresh("workspace"), (size,), DTYPES["uint8"]) for size in ptx.workspace)
    buffers = (*slots, *extra)
    if ptx.parameters != len(buffers):
        raise UnsupportedError(
            f"the code has {ptx.parameters} parameters, for {len(buffers)} tensors"
        )
    call = KernelCall(ptx.function, ptx.grid, ptx.block, tuple(range(len(buffers))))
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        (image := Path(folder, "kernel.ptx")).write_bytes(ptx.data)
        source = Source("", buffers, {})
        with loaded_on_gpu(source, [call], image, GUARD_BYTES, ptx.registers) as loaded:
            yield loaded


def compiled_to_ptx(text: str, original: bytes, includes: str = "") -> bytes:
    """PTX that a driver takes if it takes `original`. A folder of `includes` needs nvcc."""
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        source, product = Path(folder, "kernel.cu"), Path(folder, "kernel.ptx")
        source.write_text(text)
        flags = [f"-I{includes}"] if includes else ["-fmad=false"]
        nvcc = ["nvcc", "--ptx", "-O3", "-w", f"-arch=sm_{_OLDEST}", *flags, "-o", str(product)]
        commands = []
        if has_bindings() and not includes:
            commands.append([*DRIVER, f"compute_{_OLDEST}", str(product)])
        if shutil.which("nvcc"):
            commands.append(nvcc)
        why = "nvcc is not on the PATH"
        if not includes:
            why += ", and akgfix was installed without its cuda extra"
        for command in commands:
            if (done := run_child([*command, str(source)], SECONDS)).status == 0:
                return _no_newer(product, [original] if includes else [original, _OUR_VERSION])
            why = done.last_error
    raise UnsupportedError(f"it cannot be compiled: {why}")


def _no_newer(product: Path, limits: Sequence[bytes]) -> bytes:
    """A driver refuses a version that is newer than itself, and a GPU a newer target.

    ptxas, where there is one, makes sure that the code needs no more than it then declares.
    """
    data = product.read_bytes()
    for pattern in _HEADER:
        found = filter(None, map(pattern.search, (data, *limits)))
        data = pattern.sub(min(found, key=lambda m: tuple(map(int, m.groups())))[0], data, 1)
    product.write_bytes(data)
    command = [
        "ptxas",
        f"-arch=sm_{_OLDEST}",
        "-O0",
        "-o",
        str(product.with_suffix(".cubin")),
        str(product),
    ]
    if shutil.which("ptxas") and (done := run_child(command, SECONDS)).status != 0:
        raise UnsupportedError(f"its PTX is too new for the cache: {done.last_error}")
    return data
