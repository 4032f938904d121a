"""Print a mapped schedule as CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.cuda_vectors import CudaPrinter
from akgfix.codegen.loops import print_body
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Var
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Barrier, Item, Last, Launch, MappedSchedule
from akgfix.support.errors import UnsupportedError

_MOST_IN_INT32 = 1 << 30  # leaves room for the sum of two


@dataclass(frozen=True, slots=True)
class KernelCall:
    function: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: tuple[int, ...]  # positions among the buffers
    shared_bytes: int = 0  # which the code declares by itself
    has_barriers: bool = False


@dataclass(frozen=True, slots=True)
class CudaSource(source.Source):
    launches: tuple[KernelCall, ...]  # what `akgfix_kernel` does, in order
    written: frozenset[str]  # the buffers and shared arrays that some launch writes
    atomic: bool  # so the order of some updates is not fixed


@dataclass(frozen=True, slots=True)
class Entry:
    """A function that someone else launches."""

    function: str
    parameters: tuple[Tensor, ...]


def cuda_source(mapped: MappedSchedule, name: str, entry: Entry | None = None) -> CudaSource:
    """With `entry`, the one launch is that function."""
    mapped = replace(mapped, launches=tuple(x for x in mapped.launches if not x.by_caller))
    everything = tuple(node for launch in mapped.launches for node in launch.body)
    buffers, names, threads = source.buffers_of(mapped), source.names_in(mapped), _threads(mapped)
    buffers = entry.parameters if entry else buffers
    names = {t.name: f"unused{n}" for n, t in enumerate(buffers)} | names
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    printer = CudaPrinter(Lines(), names)
    out, calls = printer.out, []
    for number, launch in enumerate(mapped.launches):
        used = sorted(
            position[n] for n in (position if entry else schedule.global_tensors(launch.body))
        )
        calls.append(_call(entry.function if entry else f"launch{number}", launch, used))
        _print_kernel(calls[-1], launch, [buffers[n] for n in used], printer)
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
        "   and queues its launches on the default stream. Two runs must not overlap. */",
        f"#define THREADS {threads}",
        source.included("cuda.h"),
        "#define ALIGNED 1",
        f"typedef int{bits}_t index_t;",
        f"typedef uint{bits}_t uindex_t;",
        "",
        source.included("common.h"),
        source.included("pairs.h"),
        *source.size_lines(mapped, names),
        "",
    ]
    text = "\n".join([*head, *out.lines, ""])
    atomic = any(item.update == "atomic" for item in schedule.items(everything))
    written = frozenset(item.write.tensor.name for item in schedule.items(everything))
    written -= printer.private
    return CudaSource(text, buffers, names, tuple(calls), written, atomic)


def _call(function: str, launch: Launch, arguments: Sequence[int]) -> KernelCall:
    """A block is in one of the outermost nodes at a time, so these share their shared memory."""
    shared = max((schedule.shared_bytes((node,)) for node in launch.body), default=0)
    if shared > schedule.SHARED_BYTES:
        raise UnsupportedError(f"a block would need {shared:,} bytes of shared memory")
    waits = any(isinstance(node, Barrier | Last) for node in schedule.nodes(launch.body))
    grid, block = ((sizes[0].extent, 1, 1) for sizes in (launch.blocks, launch.threads))
    return KernelCall(function, grid, block, tuple(arguments), shared, waits)


def _threads(mapped: MappedSchedule) -> int:
    """The one size of its blocks."""
    sizes = {tuple(var.extent for var in launch.threads) for launch in mapped.launches}
    flat = all(len(launch.blocks) == len(launch.threads) == 1 for launch in mapped.launches)
    if len(sizes) > 1 or not flat:
        raise UnsupportedError("CUDA is printed for flat grids with one size of block")
    return sizes.pop()[0] if sizes else 1


def _print_kernel(
    call: KernelCall, launch: Launch, buffers: Sequence[Tensor], printer: CudaPrinter
) -> None:
    written = schedule.written(launch.body)
    parameters = (
        f"\n    {'const ' * (t.name not in written)}{scalars.memory_type(t.dtype)} "
        f"*__restrict__ {printer.names[t.name]}"
        for t in buffers
    )
    out, block = printer.out, launch.blocks[0]
    with out.block(f"KERNEL {call.function}({','.join(parameters)})"):
        out.add(f"const index_t {block.name} = blockIdx.x, {launch.threads[0].name} = threadIdx.x;")
        if call.shared_bytes:
            out.add(f"SHARED_MEMORY({call.shared_bytes});")
        for outermost, nodes in groupby(launch.body, lambda n: None if isinstance(n, Item) else n):
            printer.shared_offset = 0
            if isinstance(outermost, Last):
                _print_last(outermost, block, printer)
            else:
                print_body(tuple(nodes), printer)


def _print_last(last: Last, block: Var, printer: CudaPrinter) -> None:
    out, number, cohort = printer.out, block.index - last.first, last.cohort
    with out.block(f"if ({printer.test((number, last.end - 1 - block.index)) or 1})"):
        out.add(f"static __device__ unsigned arrivals[{cohort.extent}];")
        out.add(f"const index_t {cohort.name} = {printer.text(number // last.size)};")
        first = printer.text(cohort.index * last.size + last.first)
        with out.block(f"if (is_last(arrivals + {cohort.name}, {first}, {last.size}))"):
            print_body(last.body, printer)
