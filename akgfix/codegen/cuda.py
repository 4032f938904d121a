"""Print a plan as CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from akgfix.codegen import grid, scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.cuda_vectors import CudaPrinter
from akgfix.codegen.grid import THREADS, Range
from akgfix.codegen.loops import For
from akgfix.ir.graph import Tensor
from akgfix.mapping.arrange import arrange
from akgfix.mapping.work import Layout, works
from akgfix.support.errors import UnsupportedError
from akgfix.vectorize.plan import Plan

_MOST_IN_INT32 = 1 << 30  # leaves room for the sum of two


@dataclass(frozen=True, slots=True)
class Launch:
    function: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: tuple[int, ...]  # positions among the buffers


@dataclass(frozen=True, slots=True)
class CudaSource(source.Source):
    launches: tuple[Launch, ...]  # what `akgfix_kernel` does, in order
    written: frozenset[str]  # the buffers that some launch writes
    atomic: bool  # so the order of some updates is not fixed


def cuda_source(plan: Plan, name: str) -> CudaSource:
    if plan.target.name != "cuda":
        raise UnsupportedError(f"CUDA needs a plan for cuda, not one for {plan.target.name}")
    layout = arrange(plan, gpu=True)
    buffers, names = source.buffers_of(plan, layout)
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    printer = CudaPrinter(Lines(), names, frozenset(tensor.name for tensor in layout.locals))
    out, groups, launches = printer.out, grid.launches(layout), []
    for number, ranges in enumerate(groups):
        used = sorted({position[name] for own in ranges for name in own.reads})
        blocks = sum(own.blocks for own in ranges)
        launches.append(Launch(f"launch{number}", (blocks, 1, 1), (THREADS, 1, 1), tuple(used)))
        _print_kernel(launches[-1].function, ranges, [buffers[n] for n in used], layout, printer)
        out.add("")
    out.add("#ifndef __CUDACC_RTC__")
    with out.block("EXPORT void akgfix_kernel(void *const *buffers)"):
        for launch in launches:
            pointers = (
                f"({scalars.memory_type(buffers[n].dtype)} *)buffers[{n}]" for n in launch.arguments
            )
            out.add(f"LAUNCH({launch.function}, {launch.grid[0]}, {', '.join(pointers)});")
    out.add("#endif")

    items = [item for stage in layout.stages for w in works(stage.body) for item in w.items]
    largest = max(
        printer.largest_index,
        *(index.magnitude for item in items for index in item.inside),
        *(source.instances(stage.body) for stage in layout.stages),
        0,
    )
    bits = 32 if largest < _MOST_IN_INT32 else 64
    head = [
        f"/* {source.identifier(name)}, planned by akgfix for cuda.",
        "   Build it with: nvcc -arch=sm_80 -fmad=false -c",
        "   akgfix_kernel takes the device buffers t0, t1, ... below, each aligned to 256 bytes,",
        "   and queues its launches on the default stream. */",
        f"#define THREADS {THREADS}",
        source.included("cuda.h"),
        "#define ALIGNED 1",
        f"typedef int{bits}_t index_t;",
        f"typedef uint{bits}_t uindex_t;",
        "",
        source.included("common.h"),
        *source.size_lines((*buffers, *layout.locals), names),
        "",
    ]
    written = frozenset(name for ranges in groups for own in ranges for name in own.writes)
    text, atomic = "\n".join([*head, *out.lines, ""]), any(item.atomic for item in items)
    return CudaSource(text, buffers, names, tuple(launches), written, atomic)


def _print_kernel(
    function: str,
    ranges: Sequence[Range],
    buffers: Sequence[Tensor],
    layout: Layout,
    printer: CudaPrinter,
) -> None:
    out, written = printer.out, frozenset().union(*(own.writes for own in ranges))
    parameters = (
        f"\n    {'const ' * (t.name not in written)}{scalars.memory_type(t.dtype)} "
        f"*__restrict__ {printer.names[t.name]}"
        for t in buffers
    )
    with out.block(f"KERNEL {function}({','.join(parameters)})"):
        first = 0
        for own in ranges:
            threads = f"{own.threads:,} thread{'s' * (own.threads > 1)}"
            out.add(f"/* filter {own.filter}: {threads} */")
            with out.block(f"{'else ' * bool(first)}if (blockIdx.x < {first + own.blocks})"):
                _print_range(own, first, layout, printer)
            first += own.blocks


def _print_range(own: Range, first_block: int, layout: Layout, printer: CudaPrinter) -> None:
    out, stride = printer.out, own.threads
    block = f"(blockIdx.x - {first_block})" if first_block else "blockIdx.x"
    start = f"index_t thread = (index_t){block} * THREADS + threadIdx.x"
    with ExitStack() as blocks:
        if own.blocks * THREADS < own.threads:
            step = f"thread += {own.blocks * THREADS}"
            blocks.enter_context(out.block(f"for ({start}; thread < {own.threads}; {step})"))
        else:
            out.add(f"const {start};")
            out.add(f"if (thread >= {own.threads}) return;")
        for node in own.shared:
            test = node.test
            if isinstance(node, For):
                outermost, stride = stride == own.threads, stride // node.extent
                value = f"udiv(thread, {stride})" if stride > 1 else "thread"
                value = value if outermost else f"umod({value}, {node.extent})"
                out.add(f"const index_t {node.name} = {value};")
                if node.trips == node.extent:
                    continue
                test = f"{node.name} >= {node.first} && {test}"
            blocks.enter_context(out.block(f"if ({test})"))
        source.declare_locals(own.body, layout, printer)
        source.print_code(own.body, printer)
