"""Time the kernel that AKG generated, on a GPU."""

from __future__ import annotations

import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from akgfix.akg.audit.kernel import Audit
from akgfix.akg.cuda.dump import entry_points
from akgfix.codegen.cuda import KernelCall
from akgfix.codegen.source import Source
from akgfix.ir.findings import finding
from akgfix.ir.graph import Kernel, Names
from akgfix.runtime.gpu import Gpu, compile_with_nvcc, find_gpu, run_on_gpu
from akgfix.runtime.host import FaultError
from akgfix.support.errors import UnsupportedError
from akgfix.testing.inputs import draw

_LARGEST = 8 << 30  # bytes of arguments, which pass through this machine's memory
_NOISE = 0.02  # times that differ by a smaller share are taken as equal


def faster(one: float, other: float) -> bool:
    return one < other * (1 - _NOISE)


def timed(audit: Audit, kernel: Kernel) -> Audit:
    """The audit with its kernel's time, its fault, or why it has neither. It needs a GPU."""
    gpu = find_gpu()
    if not isinstance(gpu, Gpu):
        return audit
    audit = replace(audit, device=gpu.name)
    if not shutil.which("nvcc"):
        return replace(audit, why_untimed="nvcc is not on the PATH")
    try:
        return replace(audit, seconds=_seconds(audit, kernel, gpu)) if audit.launch else audit
    except UnsupportedError as error:
        return replace(audit, why_untimed=str(error))
    except FaultError as error:
        fault = finding("device-fault", None, f"on {gpu.name}, {error}")
        return replace(audit, findings=(*audit.findings, fault))


def _seconds(audit: Audit, kernel: Kernel, gpu: Gpu) -> float:
    # Every argument has a slot of its own, even an output that is listed twice or never written.
    names = Names(tensor.name for tensor in kernel.inputs)
    buffers = (*kernel.inputs, *(replace(t, name=names.fresh(t.name)) for t in kernel.outputs))
    functions = entry_points(audit.source)
    if list(functions.values()) != [len(buffers)]:
        raise UnsupportedError("AKG's code is not one function of the kernel's arguments")
    if sum(tensor.nbytes for tensor in buffers) > _LARGEST:
        raise UnsupportedError(f"its arguments take more than {_LARGEST >> 30} GB")
    assert audit.launch
    grid, block = audit.launch.grid, audit.launch.block
    launch = KernelCall(next(iter(functions)), grid, block, tuple(range(len(buffers))))
    # AKG defines htanh in every float16 kernel, and so do CUDA's own headers by now.
    text = re.sub(r"\bhtanh\b", "akg_htanh", audit.source)
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        image = compile_with_nvcc(text, gpu.architecture, audit.headers, Path(folder))
        return run_on_gpu(Source("", buffers, {}), [launch], draw(kernel), (), image).seconds
