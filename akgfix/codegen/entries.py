"""The entries by which MindSpore calls a kernel that it has just had compiled.

NAME_kernel(arguments)          without dynamic fusion; arguments[0] is the host
NAME(_, threads, data)          with it, for static shapes; the first has no allocator
NAME(data, descriptors)         for dynamic ones; a descriptor is 0, the extents, the strides
"""

from __future__ import annotations

from collections.abc import Sequence

from akgfix.codegen.mindspore import caller_of
from akgfix.codegen.scalars import size_in_c
from akgfix.codegen.source import Source, included
from akgfix.ir.graph import Shape, Tensor
from akgfix.ir.sizes import Extent, always_equal, terms_of
from akgfix.support.errors import UnsupportedError, brief


def require_identifier(name: str) -> None:
    if not (name.isascii() and name.isidentifier()):
        raise UnsupportedError(f"its name, {brief(name)}, is no C identifier")


def _announced(name: str) -> str:
    """A library tells `akgfix exec` that it is in use."""
    require_identifier(name)
    return f'#define KERNEL_NAME "{name}"\n{included("loaded.h")}'


def _static_entry(name: str, count: int) -> str:
    return f"""
int {name}_kernel(void **arguments);
void {name}(void *unused, int *threads, void **data) {{
  static void *const host[] = {{on_all_threads, malloc, free, 0}};
  void *arguments[{count + 1}] = {{(void *)host}};
  for (int n = 0; n < {count}; ++n) arguments[n + 1] = data[n];
  {name}_kernel(arguments);
}}
"""


def around_akg(name: str, count: int) -> str:
    """To be linked with AKG's object, which has `count` arguments."""
    return _announced(name) + _static_entry(name, count)


def static_library(source: Source, name: str, parameters: Sequence[Tensor]) -> str:
    entry = f"int {name}_kernel(void **arguments) {{ return call(akgfix_kernel, arguments); }}"
    body = included("mindspore.h") + source.text + caller_of(source, name, parameters)
    return _announced(name) + body + entry + _static_entry(name, len(parameters))


def dynamic_library(
    source: Source, name: str, parameters: Sequence[Tensor], shapes: Sequence[Shape]
) -> str:
    """`shapes` are those of MindSpore's arguments. Its threads are OpenMP's, like MindSpore's."""
    slots = {tensor.name: n for n, tensor in enumerate(parameters)}
    lines = [f"const int64_t {size_in_c(size)} = {_read(size, shapes)};" for size in source.sizes]
    lines.append(f"const int64_t sizes[] = {{{', '.join(map(size_in_c, source.sizes))}}};")
    own = [tensor for tensor in source.buffers if tensor.name not in slots]
    pointers = {name: f"data[{n}]" for name, n in slots.items()}
    lines.append("const size_t end0 = 0;")
    for n, tensor in enumerate(own):
        lines.append(f"const size_t end{n + 1} = end{n} + IN_LINES({size_in_c(tensor.nbytes)});")
        pointers[tensor.name] = f"scratch + end{n}"
    lines += [
        f"char *scratch = {f'scratch_of(end{len(own)})' if own else '0'};",
        f"void *const buffers[] = {{{', '.join(pointers[t.name] for t in source.buffers)}}};",
        "akgfix_kernel(buffers, sizes);",
        "free(scratch);",
    ]
    body = "".join(f"  {line}\n" for line in lines)
    entry = f"void {name}(void **data, int64_t **descriptors) {{\n{body}}}\n"
    return f"{_announced(name)}{source.text}\n{entry}"


def _read(symbol: Extent, shapes: Sequence[Shape]) -> str:
    """From the first extent that is a multiple of it."""
    for slot, shape in enumerate(shapes):
        for axis, extent in enumerate(shape):
            scale = terms_of(extent)[0][1]
            if scale > 0 and always_equal(extent, scale * symbol):
                return f"descriptors[{slot}][{axis + 1}] / {scale}"
    raise UnsupportedError(f"no argument's shape gives the size {symbol}")
