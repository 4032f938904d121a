"""Run AKG's CUDA in a child process: on a GPU, or emulated on the host."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from akgfix.akg.source.c_types import VECTORS
from akgfix.akg.source.code import Code
from akgfix.akg.source.functions import BINARY, MATH
from akgfix.akg.source.prelude import require_known
from akgfix.akg.source.signature import parameters_of
from akgfix.akg.source.syntax import Function, function_in
from akgfix.codegen.cuda import KernelCall
from akgfix.codegen.source import Source
from akgfix.ir.dtypes import DTYPES, INT64
from akgfix.ir.graph import Names, Tensor
from akgfix.prove.verdict import UnknownError
from akgfix.runtime import toolchain
from akgfix.runtime.gpu import Gpu, compile_with_nvcc, loaded_on_gpu, register_cap
from akgfix.runtime.host import GUARD_BYTES, Called, Loaded, loaded_on_host
from akgfix.runtime.server import CallMode
from akgfix.support.errors import UnsupportedError

_OUR_HEADERS = Path(__file__).with_name("include")
_RUNTIME = Path(toolchain.__file__).parent
_LIBRARY = "akg_reduce/reduce.cuh"
# GCC 12's vectorizer miscompiles some loops that carry a value through memory.
_FLAGS = ("-O1", "-fno-tree-vectorize", "-std=c++17", "-nostdinc++", "-fno-exceptions")


def _buffers(code: Code, slots: Sequence[Tensor]) -> tuple[Function, tuple[Tensor, ...]]:
    try:
        function = function_in(code.text)
        require_known(function.prelude)
        count = len(parameters_of(function))
    except UnknownError as error:
        raise UnsupportedError(error.doubt.reason) from None
    names = Names(slot.name for slot in slots)
    extra = (Tensor(names.fresh("workspace"), (size,), DTYPES["uint8"]) for size in code.workspace)
    if count != len(buffers := (*slots, *extra)):
        raise UnsupportedError(f"the code has {count} parameters, for {len(buffers)} tensors")
    return function, buffers


@contextmanager
def on_gpu(code: Code, slots: Sequence[Tensor], headers: str, gpu: Gpu) -> Iterator[Loaded]:
    """`headers` is the folder of AKG's own, or empty."""
    function, buffers = _buffers(code, slots)
    call = KernelCall(
        function.name, code.launch.grid, code.launch.block, tuple(range(len(buffers)))
    )
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        image = cubin(code, gpu.architecture, headers, Path(folder))
        with loaded_on_gpu(Source("", buffers, {}), [call], image, GUARD_BYTES) as loaded:
            yield loaded


def for_nvcc(code: Code) -> str:
    """AKG defines htanh in every float16 kernel, and so do CUDA's own headers by now."""
    return re.sub(r"\bhtanh\b", "akg_htanh", code.text)


def cubin(code: Code, architecture: str, headers: str, folder: Path) -> Path:
    flags = f"-I{headers or _OUR_HEADERS}", f"-maxrregcount={register_cap(code.launch.threads)}"
    return compile_with_nvcc(for_nvcc(code), architecture, flags, folder)


@contextmanager
def emulated(code: Code, slots: Sequence[Tensor], headers: str, seconds: float) -> Iterator[Loaded]:
    """The first call starts no block after `seconds`, and a later one after a quarter of that."""
    function, buffers = _buffers(code, slots)
    if "wmma::" in function.text:
        raise UnsupportedError("the emulator has no tensor cores")
    progress = Tensor(Names(t.name for t in buffers).fresh("blocks"), (1,), INT64)
    source = Source(_host_text(code, function, headers, seconds), (*buffers, progress), {})
    includes = (f"-I{folder}" for folder in (_RUNTIME / "stubs", headers) if folder)
    try:
        library = toolchain.build(source.text, *_FLAGS, *includes, suffix=".cpp")
    except toolchain.CompileError as error:
        raise UnsupportedError(
            f"the emulator needs a C++ compiler that takes the code: {error}"
        ) from None
    with loaded_on_host(source, library, GUARD_BYTES) as loaded:

        def call(condition: CallMode) -> Called:
            loaded.call(condition)
            return Called(blocks=(int(loaded.buffers.view(progress)[0]), code.launch.blocks))

        yield replace(loaded, call=call)


def _host_text(code: Code, function: Function, headers: str, seconds: float) -> str:
    """AKG's prelude is for NVIDIA's compiler, and is left out."""
    parameters, launch = parameters_of(function), code.launch
    arguments = ", ".join(f"({p.type} *)emulator::buffers[{n}]" for n, p in enumerate(parameters))
    grid, block = ("{" + ", ".join(map(str, sizes)) + "}" for sizes in (launch.grid, launch.block))
    waits = any(word in function.text for word in ("__syncthreads", "AkgReduce"))
    library = f'#include "{_LIBRARY}"' if headers else (_OUR_HEADERS / _LIBRARY).read_text()
    unary = (name for name in MATH if name not in BINARY)
    return "\n".join(
        [
            *((_RUNTIME / name).read_text() for name in ("fibers.h", "blocks.h")),
            *(
                f"typedef emulator::Vector<{v.size}, {v.alignment}> {n};"
                for n, v in VECTORS.items()
            ),
            *(f"inline half h{name}(half x) {{ return {name}f(x); }}" for name in unary),
            *(f"#define __{name}f {name}f" for name in MATH),
            library if _LIBRARY in function.prelude else "",
            "#line 1",
            function.text,
            f"""
namespace emulator {{
__shared__ char last_guard[1024];
static void *const *buffers;
}}
extern "C" void akgfix_kernel(void *const *buffers) {{
  static int calls;
  emulator::buffers = buffers;
  emulator::global_start = (char *)buffers[0];
  emulator::global_end = (char *)buffers[{len(parameters)}];
  *(int64_t *)emulator::global_end = emulator::launch(
      [] {{ {function.name}({arguments}); }}, {grid}, {block}, {int(waits)},
      calls++ ? {seconds / 4} : {seconds});
}}""",
        ]
    )
