"""Print a mapped schedule as C."""

from __future__ import annotations

import math
from collections.abc import Sequence

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.c_vectors import CPrinter
from akgfix.codegen.loops import has_threads, print_body, print_for, print_stage
from akgfix.ir.index import Var, unravel
from akgfix.ir.sizes import at_least, enclosed
from akgfix.mapping.schedule import Body, Concurrent, Loop, MappedSchedule, global_tensors
from akgfix.mapping.waves import filters_in


def c_source(mapped: MappedSchedule, name: str) -> source.Source:
    buffers, names, out = source.buffers_of(mapped), source.names_in(mapped), Lines()
    printer = CPrinter(out, names, mapped.streamed)
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    runs, signature = [], source.signature(mapped)
    passed = "buffers" + ", sizes" * bool(mapped.program.symbols)
    for number, launch in enumerate(mapped.launches):
        stages, calls = _stages(launch.body), []
        for n, stage in enumerate(stages):
            out.add(f"/* {filters_in(stage, mapped.filters)} */")
            _print_stage(f"stage{number}_{n}", stage, source.size_parameters(mapped), printer)
            pointers = [f"buffers[{position[t]}]" for t in global_tensors(stage)]
            arguments = ", ".join([*pointers, *source.size_arguments(mapped), "id", "count"])
            call = f"stage{number}_{n}({arguments});"
            calls.append(call if has_threads(stage) else f"if (id == {n} % count) {call}")
        with out.block(f"static void launch{number}({signature}, int id, int count)"):
            for call in calls:
                out.add(call)
        out.add("")
        is_threaded = any(map(has_threads, stages))
        runs.append(
            f"IN_PARALLEL(launch{number});" if is_threaded else f"launch{number}({passed}, 0, 1);"
        )
    with out.block(f"void akgfix_kernel({signature})"):
        for line in runs:
            out.add(line)

    head = [
        f"/* {source.identifier(name)}, planned by akgfix for {mapped.target.name}.",
        "   Build it with: cc -O2 -march=native -fopenmp -fwrapv -fno-strict-aliasing",
        "                     -ffp-contract=off -fno-math-errno -c",
        *source.size_remark(mapped),
        "   akgfix_kernel takes the buffers t0, t1, ... below. No two may overlap. */",
        *(f"#include <{header}.h>" for header in ("math", "stdint", "string")),
        "#define INLINE static inline __attribute__((always_inline, unused))",
        f"#define ALIGNED {int(mapped.target.aligned)}",
        f"#define ARGUMENTS {passed}",
        "typedef int64_t index_t;",
        "typedef uint64_t uindex_t;",
        "",
        source.included("common.h"),
        source.included("vectors.h"),
        source.included("functions.h"),
        *source.size_lines(mapped, names),
        *printer.definitions.values(),
        "",
    ]
    return source.Source(
        "\n".join([*head, *out.lines, ""]), buffers, names, sizes=source.sizes_of(mapped)
    )


def _stages(body: Body) -> Sequence[Body]:
    return body[0].branches if len(body) == 1 and isinstance(body[0], Concurrent) else [body]


def _print_stage(function: str, body: Body, sizes: Sequence[str], printer: CPrinter) -> None:
    out, used = printer.out, global_tensors(body)
    # Compilers heed `restrict` only on parameters.
    pointers = "".join(
        f"\n    {scalars.memory_type(tensor.dtype)} *restrict {printer.names[name]},"
        for name, tensor in used.items()
    )
    with out.block(f"STAGE {function}({pointers} {', '.join([*sizes, 'int id, int count'])})"):
        if has_threads(body):
            print_stage(body, printer, lambda loops: _print_share(loops, printer), "id == 0")
        else:
            print_body(body, printer)
        if not printer.streamed.isdisjoint(used):
            out.add("FENCE();")
    out.add("")


def _print_share(loops: Sequence[Loop], printer: CPrinter) -> None:
    """The iterations of thread `id`, which are one run of those of all the loops."""
    out, (*outer, inner) = printer.out, loops
    shape = [loop.var.extent for loop in outer]
    total, length = (
        enclosed(n * inner.var.extent, scalars.size_in_c) for n in (math.prod(shape), 1)
    )
    out.add(
        f"const index_t first = SHARE({total}, id, count), end = SHARE({total}, id + 1, count);"
    )
    if not outer:
        print_for(inner, "first", "end - 1", inner.body, printer)
        return
    if not at_least(math.prod(shape) * inner.var.extent, 1):
        out.add("if (first == end) return;")
    row = Var("row", math.prod(shape))
    with out.block(f"for (index_t row = first / {length}; row * {length} < end; ++row)"):
        for loop, value in zip(outer, unravel(row.index, shape), strict=True):
            out.add(f"const index_t {loop.var.name} = {printer.text(value)};")
        first, last = f"max(first - row * {length}, 0)", f"min(end - row * {length}, {length}) - 1"
        print_for(inner, first, last, inner.body, printer)
