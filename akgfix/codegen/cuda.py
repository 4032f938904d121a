"""Print a mapped schedule as CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.cuda_vectors import CudaPrinter
from akgfix.codegen.loops import print_body
from akgfix.ir.graph import Tensor
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Launch, MappedSchedule
from akgfix.support.errors import UnsupportedError

_MOST_IN_INT32 = 1 << 30  # leaves room for the sum of two


@dataclass(frozen=True, slots=True)
class KernelCall:
    function: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: tuple[int, ...]  # positions among the buffers


@dataclass(frozen=True, slots=True)
class CudaSource(source.Source):
    launches: tuple[KernelCall, ...]  # what `akgfix_kernel` does, in order
    written: frozenset[str]  # the buffers that some launch writes
    atomic: bool  # so the order of some updates is not fixed


def cuda_source(mapped: MappedSchedule, name: str) -> CudaSource:
    everything = tuple(node for launch in mapped.launches for node in launch.body)
    buffers, names, threads = source.buffers_of(mapped), source.names_in(mapped), _threads(mapped)
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    printer = CudaPrinter(Lines(), names, frozenset(t.name for t in schedule.allocated(everything)))
    out, calls = printer.out, []
    for number, launch in enumerate(mapped.launches):
        used = sorted(map(position.__getitem__, schedule.global_tensors(launch.body)))
        grid = (launch.blocks[0].extent, 1, 1)
        calls.append(KernelCall(f"launch{number}", grid, (threads, 1, 1), tuple(used)))
        _print_kernel(calls[-1].function, launch, [buffers[n] for n in used], printer)
        out.add("")
    out.add("#ifndef __CUDACC_RTC__")
    with out.block("EXPORT void akgfix_kernel(void *const *buffers)"):
        for call in calls:
            pointers = (
                f"({scalars.memory_type(buffers[n].dtype)} *)buffers[{n}]" for n in call.arguments
            )
            out.add(f"LAUNCH({call.function}, {call.grid[0]}, {', '.join(pointers)});")
    out.add("#endif")

    bits = 32 if printer.largest_index < _MOST_IN_INT32 else 64
    head = [
        f"/* {source.identifier(name)}, planned by akgfix for cuda.",
        "   Build it with: nvcc -arch=sm_80 -fmad=false -c",
        "   akgfix_kernel takes the device buffers t0, t1, ... below, each aligned to 256 bytes,",
        "   and queues its launches on the default stream. */",
        f"#define THREADS {threads}",
        source.included("cuda.h"),
        "#define ALIGNED 1",
        f"typedef int{bits}_t index_t;",
        f"typedef uint{bits}_t uindex_t;",
        "",
        source.included("common.h"),
        *source.size_lines(mapped, names),
        "",
    ]
    text = "\n".join([*head, *out.lines, ""])
    atomic = any(item.update == "atomic" for item in schedule.items(everything))
    return CudaSource(text, buffers, names, tuple(calls), schedule.written(everything), atomic)


def _threads(mapped: MappedSchedule) -> int:
    """The one size of its blocks."""
    sizes = {tuple(var.extent for var in launch.threads) for launch in mapped.launches}
    flat = all(len(launch.blocks) == len(launch.threads) == 1 for launch in mapped.launches)
    if len(sizes) > 1 or not flat:
        raise UnsupportedError("CUDA is printed for flat grids with one size of block")
    return sizes.pop()[0] if sizes else 1


def _print_kernel(
    function: str, launch: Launch, buffers: Sequence[Tensor], printer: CudaPrinter
) -> None:
    written = schedule.written(launch.body)
    parameters = (
        f"\n    {'const ' * (t.name not in written)}{scalars.memory_type(t.dtype)} "
        f"*__restrict__ {printer.names[t.name]}"
        for t in buffers
    )
    with printer.out.block(f"KERNEL {function}({','.join(parameters)})"):
        block, thread = launch.blocks[0].name, launch.threads[0].name
        printer.out.add(f"const index_t {block} = blockIdx.x, {thread} = threadIdx.x;")
        print_body(launch.body, printer)
