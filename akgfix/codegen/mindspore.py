"""Our C behind the signature with which MindSpore calls a CPU kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from akgfix.codegen.source import Source, included
from akgfix.ir.graph import Tensor

_LINE = 64  # bytes. Temporaries start on lines of their own


@dataclass(frozen=True, slots=True)
class Library:
    """Two files of C. Each holds all of the kernel."""

    fast: str  # to be compiled with the features
    baseline: str  # to be compiled for any CPU. It has the entry, which picks one of the two


def baseline_symbol(symbol: str) -> str:
    return f"{symbol}_baseline"


def caller_of(source: Source, symbol: str, parameters: Sequence[Tensor]) -> str:
    """The function `call`. The buffers that are no `parameters` come from MindSpore's allocator."""
    slots = {tensor.name: n for n, tensor in enumerate(parameters, 1)}
    pointers, scratch = ["arguments[0]"], 0
    for tensor in source.buffers:
        if tensor.name in slots:
            pointers.append(f"arguments[{slots[tensor.name]}]")
        else:
            pointers.append(f"scratch + {scratch}")
            scratch += -(-max(tensor.static_nbytes, 1) // _LINE) * _LINE
    return f"""
static int call(void (*kernel)(void *const *), void **arguments) {{
  const Host *host = arguments[0];
  const size_t bytes = {scratch};
  char *memory = bytes ? host->allocate(bytes + {_LINE}) : 0;
  if (bytes && !memory) out_of_memory("{symbol}", bytes);
  char *scratch = memory + -(uintptr_t)memory % {_LINE};
  void *const buffers[] = {{{", ".join(pointers)}}};
  kernel(buffers + 1);
  if (memory) host->release(memory);
  return 0;
}}
"""


def library_source(
    source: Source, symbol: str, parameters: Sequence[Tensor], features: Sequence[str]
) -> Library:
    # Every CPU with the others has F16C, and older compilers cannot ask for it.
    asked = [f'__builtin_cpu_supports("{name}")' for name in features if name != "f16c"]
    entry = f"""
void akgfix_fast(void *const *buffers);
{caller_of(source, symbol, parameters)}
EXPORTED int {baseline_symbol(symbol)}(void **arguments) {{
  return call(akgfix_kernel, arguments);
}}

EXPORTED int {symbol}(void **arguments) {{
  return call({" && ".join(asked) or 1} ? akgfix_fast : akgfix_kernel, arguments);
}}
"""
    text = included("mindspore.h") + source.text
    return Library("#define akgfix_kernel akgfix_fast\n" + text, text + entry)
