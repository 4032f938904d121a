"""Print a mapped schedule as CUDA."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from akgfix.codegen import scalars, source
from akgfix.codegen.cuda_vectors import CudaPrinter
from akgfix.codegen.lines import Lines
from akgfix.codegen.loops import print_body
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Var
from akgfix.ir.sizes import Extent, always_equal, is_symbolic
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Barrier, Item, Last, Launch, MappedSchedule
from akgfix.support.errors import UnsupportedError


@dataclass(frozen=True, slots=True)
class KernelCall:
    function: str
    grid: tuple[Extent, ...]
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
        _print_kernel(
            calls[-1], launch, [buffers[n] for n in used], source.size_parameters(mapped), printer
        )
        out.add("")
    out.add("#ifndef __CUDACC_RTC__")
    sizes = source.size_arguments(mapped)
    with out.block(f"EXPORT void akgfix_kernel({source.signature(mapped)})"):
        for line in source.size_definitions(mapped):
            out.add(line)
        for call in calls:
            pointers = (
                f"({scalars.memory_type(buffers[n].dtype)} *)buffers[{n}]" for n in call.arguments
            )
            arguments = ", ".join([*pointers, *sizes])
            blocks = scalars.size_in_c(call.grid[0])
            if is_symbolic(call.grid):  # too many must fail to launch, and not wrap around
                launched = f"LAUNCH({call.function}, min({blocks}, 1ll << 31), {arguments});"
                out.add(f"if ({blocks} > 0) {launched}")
            else:
                out.add(f"LAUNCH({call.function}, {blocks}, {arguments});")
    out.add("#endif")

    head = [
        f"/* {source.identifier(name)}, planned by akgfix for cuda.",
        "   Build it with: nvcc -arch=sm_80 -fmad=false -c",
        *source.size_remark(mapped),
        "   akgfix_kernel takes the device buffers t0, t1, ... below, each aligned to 256 bytes,",
        "   and queues its launches on the default stream. Two runs must not overlap. */",
        f"#define THREADS {threads}",
        source.included("cuda.h"),
        "#define ALIGNED 1",
        *source.index_types(mapped),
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
    return CudaSource(
        text, buffers, names, tuple(calls), written, atomic, sizes=source.sizes_of(mapped)
    )


def _call(function: str, launch: Launch, arguments: Sequence[int]) -> KernelCall:
    """A block is in one of the outermost nodes at a time, so these share their shared memory."""
    shared = max((schedule.shared_bytes((node,)) for node in launch.body), default=0)
    if shared > schedule.SHARED_BYTES:
        raise UnsupportedError(f"a block would need {shared:,} bytes of shared memory")
    waits = any(isinstance(node, Barrier | Last) for node in schedule.nodes(launch.body))
    grid, block = (launch.blocks[0].extent, 1, 1), (launch.threads[0].static_extent, 1, 1)
    return KernelCall(function, grid, block, tuple(arguments), shared, waits)


def _threads(mapped: MappedSchedule) -> int:
    """The one size of its blocks."""
    sizes = {tuple(var.static_extent for var in launch.threads) for launch in mapped.launches}
    flat = all(len(launch.blocks) == len(launch.threads) == 1 for launch in mapped.launches)
    if len(sizes) > 1 or not flat:
        raise UnsupportedError("CUDA is printed for flat grids with one size of block")
    return sizes.pop()[0] if sizes else 1


def _print_kernel(
    call: KernelCall,
    launch: Launch,
    buffers: Sequence[Tensor],
    sizes: Sequence[str],
    printer: CudaPrinter,
) -> None:
    written = schedule.written(launch.body)
    parameters = (
        f"{_pointer_type(t, t.name in written, call.has_barriers)}{printer.names[t.name]}"
        for t in buffers
    )
    out, listed = printer.out, [f"\n    {text}" for text in (*parameters, *sizes)]
    with out.block(f"KERNEL {call.function}({','.join(listed)})"):
        block = launch.blocks[0]
        out.add(f"const index_t {block.name} = blockIdx.x, {launch.threads[0].name} = threadIdx.x;")
        if call.shared_bytes:
            out.add(f"SHARED_MEMORY({call.shared_bytes});")
        for outermost, nodes in groupby(launch.body, lambda n: None if isinstance(n, Item) else n):
            printer.shared_offset = 0
            if isinstance(outermost, Last):
                _print_last(outermost, block, printer)
            else:
                print_body(tuple(nodes), printer)


def _pointer_type(tensor: Tensor, is_written: bool, has_barriers: bool) -> str:
    """`__restrict__` promises that no other thread writes the buffer at a barrier either.

    NVIDIA's compilers then move loads across the barrier, and those get stale values.
    """
    element = scalars.memory_type(tensor.dtype)
    if not is_written:
        return f"const {element} *__restrict__ "
    return f"{element} *" if has_barriers else f"{element} *__restrict__ "


def _print_last(last: Last, block: Var, printer: CudaPrinter) -> None:
    out, number, group = printer.out, block.index - last.first, last.group
    with out.block(f"if ({printer.test((number, last.end - 1 - block.index)) or 1})"):
        out.add(f"static __device__ unsigned arrivals[{group.static_extent}];")
        own = ZERO if always_equal(group.extent, 1) else number // last.size
        out.add(f"const index_t {group.name} = {printer.text(own)};")
        first, size = (
            printer.text(group.index * last.size + last.first),
            scalars.size_in_c(last.size),
        )
        with out.block(f"if (is_last(arrivals + {group.name}, {first}, {size}))"):
            print_body(last.body, printer)
