"""Print a mapped schedule as CUDA."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.cuda_vectors import CudaPrinter
from akgfix.codegen.loops import print_body, print_stage, threaded_loops
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Var, unravel
from akgfix.ir.sizes import is_symbolic
from akgfix.mapping import schedule
from akgfix.mapping.schedule import (
    Barrier,
    Body,
    Concurrent,
    If,
    Item,
    Last,
    Launch,
    Loop,
    MappedSchedule,
)
from akgfix.support.errors import UnsupportedError

_MOST_IN_INT32 = 1 << 30  # leaves room for the sum of two
# With symbols: the threads of a block, and the most blocks of a launch.
_STRIDING_THREADS, MOST_STRIDING = 256, 1 << 20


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
        _print_kernel(
            calls[-1], launch, [buffers[n] for n in used], source.size_parameters(mapped), printer
        )
        out.add("")
    out.add("#ifndef __CUDACC_RTC__")
    sizes = source.size_arguments(mapped)
    with out.block(f"EXPORT void akgfix_kernel({source.signature(mapped)})"):
        for parameter, size in zip(source.size_parameters(mapped), sizes, strict=True):
            out.add(f"{parameter} = {size}; (void){parameter.split()[-1]};")
        for call in calls:
            pointers = (
                f"({scalars.memory_type(buffers[n].dtype)} *)buffers[{n}]" for n in call.arguments
            )
            blocks = scalars.size_in_c(call.grid[0])
            blocks = f"min({blocks}, {MOST_STRIDING})" if is_symbolic(call.grid) else blocks
            out.add(f"LAUNCH({call.function}, {blocks}, {', '.join([*pointers, *sizes])});")
    out.add("#endif")

    bits = 32 if printer.largest_index < _MOST_IN_INT32 and not sizes else 64
    head = [
        f"/* {source.identifier(name)}, planned by akgfix for cuda.",
        "   Build it with: nvcc -arch=sm_80 -fmad=false -c",
        *source.size_remark(mapped),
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
    return CudaSource(
        text, buffers, names, tuple(calls), written, atomic, sizes=source.sizes_of(mapped)
    )


def _call(function: str, launch: Launch, arguments: Sequence[int]) -> KernelCall:
    """A block is in one of the outermost nodes at a time, so these share their shared memory."""
    shared = max((schedule.shared_bytes((node,)) for node in launch.body), default=0)
    if shared > schedule.SHARED_BYTES:
        raise UnsupportedError(f"a block would need {shared:,} bytes of shared memory")
    waits = any(isinstance(node, Barrier | Last) for node in schedule.nodes(launch.body))
    if not launch.blocks:  # any number of blocks will do. With these, none takes a second turn
        loops = (threaded_loops((node,)) for node in _outermost_threaded(launch.body))
        work = sum(math.prod(loop.var.extent for loop in nest) for nest in loops)
        blocks = work // _STRIDING_THREADS + 1
        blocks = blocks if is_symbolic([blocks]) else min(blocks, MOST_STRIDING)
        return KernelCall(function, (blocks, 1, 1), (_STRIDING_THREADS, 1, 1), tuple(arguments))
    grid, block = ((sizes[0].extent, 1, 1) for sizes in (launch.blocks, launch.threads))
    return KernelCall(function, grid, block, tuple(arguments), shared, waits)


def _outermost_threaded(body: Body) -> Iterator[Loop]:
    """Of a condition on the sizes, only those of the vector path, as it is the one to be fast."""
    for node in body:
        if isinstance(node, Loop) and node.kind == "threads":
            yield node
        else:
            yield from _outermost_threaded(
                node.body or node.otherwise if isinstance(node, If) else schedule.children(node)
            )


def _threads(mapped: MappedSchedule) -> int:
    """The one size of its blocks."""
    if mapped.program.symbols:
        return _STRIDING_THREADS
    sizes = {tuple(var.extent for var in launch.threads) for launch in mapped.launches}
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
        if sizes:
            _print_striding(launch, printer)
            return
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


def _print_striding(launch: Launch, printer: CudaPrinter) -> None:
    """The threads of the whole grid take the iterations of each stage in turn."""
    out, (stages,) = printer.out, launch.body
    assert isinstance(stages, Concurrent)

    def share(loops: list[Loop]) -> None:
        shape = [loop.var.extent for loop in loops]
        turn = Var("turn", math.prod(shape))
        end = scalars.size_in_c(turn.extent)
        with out.block(f"for (index_t turn = id; turn < {end}; turn += count)"):
            for loop, value in zip(loops, unravel(turn.index, shape), strict=True):
                out.add(f"const index_t {loop.var.name} = {printer.text(value)};")
            print_body(loops[-1].body, printer)

    out.add("const index_t id = (index_t)blockIdx.x * THREADS + threadIdx.x;")
    out.add("const index_t count = (index_t)gridDim.x * THREADS;")
    for stage in stages.branches:
        print_stage(stage, printer, share, "id == 0")


def _print_last(last: Last, block: Var, printer: CudaPrinter) -> None:
    out, number, cohort = printer.out, block.index - last.first, last.cohort
    with out.block(f"if ({printer.test((number, last.end - 1 - block.index)) or 1})"):
        out.add(f"static __device__ unsigned arrivals[{cohort.extent}];")
        out.add(f"const index_t {cohort.name} = {printer.text(number // last.size)};")
        first = printer.text(cohort.index * last.size + last.first)
        with out.block(f"if (is_last(arrivals + {cohort.name}, {first}, {last.size}))"):
            print_body(last.body, printer)
