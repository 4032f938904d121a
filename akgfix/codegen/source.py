"""What the printers of whole kernels share: buffers, headers and plain loops."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from akgfix.codegen import scalars
from akgfix.codegen.body import BodyPrinter
from akgfix.codegen.loops import Code, Do, For, If, leaves
from akgfix.ir.graph import Tensor
from akgfix.mapping.work import Layout, Loop, Work
from akgfix.vectorize.plan import Plan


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


def buffers_of(plan: Plan, layout: Layout) -> tuple[tuple[Tensor, ...], dict[str, str]]:
    buffers = (*plan.program.buffers.values(), *layout.workspace)
    tensors = enumerate((*buffers, *layout.locals))
    return buffers, {t.name: f"t{n}_{identifier(t.name)}" for n, t in tensors}


def size_lines(tensors: Iterable[Tensor], names: Mapping[str, str]) -> list[str]:
    return [
        f"#define {names[t.name]}_size {t.size}ll /* {t.dtype}{list(t.shape)} */" for t in tensors
    ]


def tensors_used(code: tuple[Code, ...]) -> dict[str, Tensor]:
    items = [item for leaf in leaves(code) for item in leaf.work.items]
    stores = [store for item in items for store in (item.store, item.tail) if store]
    used = (t for store in stores for t in (*(x.tensor for x in store.loads()), store.tensor))
    return {tensor.name: tensor for tensor in used}


def declare_locals(code: tuple[Code, ...], layout: Layout, printer: BodyPrinter) -> None:
    used = tensors_used(code)
    for tensor in layout.locals:
        if tensor.name in used:
            ctype, name = scalars.memory_type(tensor.dtype), printer.names[tensor.name]
            printer.out.add(f"{ctype} {name}[{tensor.size}] __attribute__((aligned(64)));")


def header(loop: For) -> str:
    return f"for (index_t {loop.name} = {loop.first}; {loop.test}; {loop.name} += {loop.step})"


def print_code(code: tuple[Code, ...], printer: BodyPrinter) -> None:
    out = printer.out
    for node in code:
        if isinstance(node, Do):
            with out.block():
                if node.values:
                    out.add(f"const index_t {', '.join(f'{n} = {v}' for n, v in node.values)};")
                printer.print(node.work)
        elif isinstance(node, If):
            with out.block(f"if ({node.test})"):
                print_code(node.body, printer)
            if node.otherwise:
                with out.block("else"):
                    print_code(node.otherwise, printer)
        else:
            with out.block(header(node)):
                print_code(node.body, printer)


def instances(node: Loop | Work) -> int:
    if isinstance(node, Work):
        return node.lanes * len(node.items)
    return node.var.extent * sum(map(instances, node.body))
