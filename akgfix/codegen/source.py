"""What the printers of whole kernels share: buffers and headers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from akgfix.codegen.scalars import size_in_c
from akgfix.ir.graph import Tensor
from akgfix.ir.sizes import Extent, is_symbolic, symbol
from akgfix.mapping.schedule import MappedSchedule, allocated


@dataclass(frozen=True, slots=True)
class Source:
    """Code that defines `akgfix_kernel(void *const *buffers)`, with `sizes` if it has symbols."""

    text: str
    buffers: tuple[Tensor, ...]  # in the order that it takes them; on a GPU aligned to 256 bytes
    names: Mapping[str, str]  # of tensors in the code
    # The symbols, or what a run gives them.
    sizes: tuple[Extent, ...] = field(default=(), kw_only=True)


def included(name: str) -> str:
    return (Path(__file__).with_name("include") / name).read_text()


def identifier(text: str) -> str:
    """Text from a file, reduced to what is harmless in a name or a comment."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[:40].strip("_") or "unnamed"


def buffers_of(mapped: MappedSchedule) -> tuple[Tensor, ...]:
    return (*mapped.program.buffers.values(), *mapped.workspace)


def _tensors(mapped: MappedSchedule) -> list[Tensor]:
    local = (tensor for launch in mapped.launches for tensor in allocated(launch.body))
    return [*buffers_of(mapped), *dict.fromkeys(local)]


def names_in(mapped: MappedSchedule) -> dict[str, str]:
    return {t.name: f"t{n}_{identifier(t.name)}" for n, t in enumerate(_tensors(mapped))}


def size_lines(mapped: MappedSchedule, names: Mapping[str, str]) -> list[str]:
    def size(tensor: Tensor) -> str:
        return f"({size_in_c(tensor.size)})" if is_symbolic(tensor.shape) else f"{tensor.size}ll"

    return [
        f"#define {names[t.name]}_size {size(t)} /* {t.dtype}{list(t.shape)} */"
        for t in _tensors(mapped)
    ]


def sizes_of(mapped: MappedSchedule) -> tuple[Extent, ...]:
    return tuple(map(symbol, mapped.program.symbols))


def signature(mapped: MappedSchedule) -> str:
    buffers = "void *const *buffers"
    return f"{buffers}, const int64_t *sizes" if mapped.program.symbols else buffers


def index_types(mapped: MappedSchedule) -> list[str]:
    bits = mapped.index_bits
    return [f"typedef int{bits}_t index_t;", f"typedef uint{bits}_t uindex_t;"]


def size_parameters(mapped: MappedSchedule) -> list[str]:
    return [f"const int64_t {size_in_c(size)}" for size in sizes_of(mapped)]


def size_arguments(mapped: MappedSchedule) -> list[str]:
    return [f"sizes[{n}]" for n in range(len(mapped.program.symbols))]


def size_definitions(mapped: MappedSchedule) -> list[str]:
    """Each symbol as a variable of `akgfix_kernel`."""
    names = enumerate(map(size_in_c, sizes_of(mapped)))
    return [f"const int64_t {name} = sizes[{n}]; (void){name};" for n, name in names]


def size_remark(mapped: MappedSchedule) -> list[str]:
    if not (names := ", ".join(mapped.program.symbols)):
        return []
    return [f"   `sizes` holds {names}: each 1 or more, and such that the shapes broadcast."]
