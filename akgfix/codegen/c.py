"""Print a mapped schedule as C."""

from __future__ import annotations

import math
from collections.abc import Sequence

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.c_vectors import CPrinter
from akgfix.codegen.loops import print_body, print_for
from akgfix.ir.index import Var, unravel
from akgfix.mapping.schedule import Body, Concurrent, Loop, MappedSchedule, global_tensors
from akgfix.mapping.waves import filters_in


def c_source(mapped: MappedSchedule, name: str) -> source.Source:
    buffers, names, out = source.buffers_of(mapped), source.names_in(mapped), Lines()
    printer = CPrinter(out, names, mapped.streamed)
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    runs = []
    for number, launch in enumerate(mapped.launches):
        stages, calls = _stages(launch.body), []
        for n, stage in enumerate(stages):
            out.add(f"/* {filters_in(stage, mapped.filters)} */")
            _print_stage(f"stage{number}_{n}", stage, printer)
            pointers = "".join(f"buffers[{position[t]}], " for t in global_tensors(stage))
            call = f"stage{number}_{n}({pointers}id, count);"
            calls.append(call if _threaded_loops(stage) else f"if (id == {n} % count) {call}")
        with out.block(f"static void launch{number}(void *const *buffers, int id, int count)"):
            for call in calls:
                out.add(call)
        out.add("")
        is_threaded = any(map(_threaded_loops, stages))
        runs.append(
            f"IN_PARALLEL(launch{number});" if is_threaded else f"launch{number}(buffers, 0, 1);"
        )
    with out.block("void akgfix_kernel(void *const *buffers)"):
        for line in runs:
            out.add(line)

    head = [
        f"/* {source.identifier(name)}, planned by akgfix for {mapped.target.name}.",
        "   Build it with: cc -O2 -march=native -fopenmp -fwrapv -fno-strict-aliasing",
        "                     -ffp-contract=off -fno-math-errno -c",
        "   akgfix_kernel takes the buffers t0, t1, ... below. No two may overlap. */",
        *(f"#include <{header}.h>" for header in ("math", "stdint", "string")),
        "#define INLINE static inline __attribute__((always_inline, unused))",
        f"#define ALIGNED {int(mapped.target.aligned)}",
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
    return source.Source("\n".join([*head, *out.lines, ""]), buffers, names)


def _stages(body: Body) -> Sequence[Body]:
    return body[0].branches if len(body) == 1 and isinstance(body[0], Concurrent) else [body]


def _print_stage(function: str, body: Body, printer: CPrinter) -> None:
    out, used, loops = printer.out, global_tensors(body), _threaded_loops(body)
    # Compilers heed `restrict` only on parameters.
    pointers = "".join(
        f"\n    {scalars.memory_type(tensor.dtype)} *restrict {printer.names[name]},"
        for name, tensor in used.items()
    )
    with out.block(f"STAGE {function}({pointers} int id, int count)"):
        if loops:
            _print_share(loops, printer)
        else:
            print_body(body, printer)
        if not printer.streamed.isdisjoint(used):
            out.add("FENCE();")
    out.add("")


def _print_share(loops: Sequence[Loop], printer: CPrinter) -> None:
    """The iterations of thread `id`, which are one run of those of all the loops."""
    out, (*outer, inner) = printer.out, loops
    shape, length = [loop.var.extent for loop in outer], inner.var.extent
    total = math.prod(shape) * length
    out.add(
        f"const index_t first = SHARE({total}, id, count), end = SHARE({total}, id + 1, count);"
    )
    if not outer:
        print_for(inner, "first", "end - 1", inner.body, printer)
        return
    row = Var("row", math.prod(shape))
    with out.block(f"for (index_t row = first / {length}; row * {length} < end; ++row)"):
        for loop, value in zip(outer, unravel(row.index, shape), strict=True):
            out.add(f"const index_t {loop.var.name} = {printer.text(value)};")
        first, last = f"max(first - row * {length}, 0)", f"min(end - row * {length}, {length}) - 1"
        print_for(inner, first, last, inner.body, printer)


def _threaded_loops(body: Body) -> list[Loop]:
    loop = body[0] if len(body) == 1 else None
    is_threaded = isinstance(loop, Loop) and loop.kind == "threads"
    return [loop, *_threaded_loops(loop.body)] if isinstance(loop, Loop) and is_threaded else []
