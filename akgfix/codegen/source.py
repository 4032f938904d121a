"""What the printers of whole kernels share: buffers and headers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from akgfix.ir.graph import Tensor
from akgfix.mapping.schedule import MappedSchedule, allocated


@dataclass(frozen=True, slots=True)
class Source:
    """Code that defines `akgfix_kernel(void *const *buffers)`."""

    text: str
    buffers: tuple[Tensor, ...]  # in the order that it takes them; each aligned to 256 bytes
    names: Mapping[str, str]  # of tensors in the code


def included(name: str) -> str:
    return (Path(__file__).with_name("include") / name).read_text()


def identifier(text: str) -> str:
    """Text from a file, reduced to what is harmless in a name or a comment."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[:40].strip("_") or "unnamed"


def buffers_of(mapped: MappedSchedule) -> tuple[Tensor, ...]:
    return (*mapped.program.buffers.values(), *mapped.workspace)


def _tensors(mapped: MappedSchedule) -> list[Tensor]:
    local = (tensor for launch in mapped.launches for tensor in allocated(launch.body))
    return [*buffers_of(mapped), *local]


def names_in(mapped: MappedSchedule) -> dict[str, str]:
    return {t.name: f"t{n}_{identifier(t.name)}" for n, t in enumerate(_tensors(mapped))}


def size_lines(mapped: MappedSchedule, names: Mapping[str, str]) -> list[str]:
    return [
        f"#define {names[t.name]}_size {t.size}ll /* {t.dtype}{list(t.shape)} */"
        for t in _tensors(mapped)
    ]
