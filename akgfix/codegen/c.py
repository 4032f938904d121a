"""Print a mapped schedule as C."""

from __future__ import annotations

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.c_vectors import CPrinter
from akgfix.codegen.loops import print_body
from akgfix.mapping.schedule import Body, Loop, MappedSchedule, global_tensors


def c_source(mapped: MappedSchedule, name: str) -> source.Source:
    buffers, names, out = source.buffers_of(mapped), source.names_in(mapped), Lines()
    printer = CPrinter(out, names, mapped.streamed)
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    for number, launch in enumerate(mapped.launches):
        out.add(f"/* {launch.remark} */")
        with out.block(f"static void stage{number}(void *const *buffers)"):
            _print_stage(launch.body, position, printer)
        out.add("")
    with out.block("void akgfix_kernel(void *const *buffers)"):
        for number in range(len(mapped.launches)):
            out.add(f"stage{number}(buffers);")

    head = [
        f"/* {source.identifier(name)}, planned by akgfix for {mapped.target.name}.",
        "   Build it with: cc -O2 -march=native -fopenmp -fwrapv -fno-strict-aliasing",
        "                     -ffp-contract=off -fno-math-errno -c",
        "   akgfix_kernel takes the buffers t0, t1, ... below, each aligned to 256 bytes. */",
        *(f"#include <{header}.h>" for header in ("math", "stdint", "string")),
        "#define INLINE static inline __attribute__((always_inline, unused))",
        f"#define ALIGNED {int(mapped.target.aligned)}",
        "typedef int64_t index_t;",
        "typedef uint64_t uindex_t;",
        "",
        source.included("common.h"),
        source.included("vectors.h"),
        *source.size_lines(mapped, names),
        *printer.typedefs.values(),
        "",
    ]
    return source.Source("\n".join([*head, *out.lines, ""]), buffers, names)


def _print_stage(body: Body, position: dict[str, int], printer: CPrinter) -> None:
    out, used, threaded = printer.out, global_tensors(body), _threaded_loops(body)
    if threaded:
        out.add("#pragma omp parallel")
    with out.block():
        # Declared inside the parallel region: `restrict` would not survive being shared.
        for name, tensor in used.items():
            ctype = scalars.memory_type(tensor.dtype)
            out.add(f"{ctype} *restrict const {printer.names[name]} = buffers[{position[name]}];")
        if threaded:
            out.add(f"#pragma omp for collapse({threaded}) schedule(static) nowait")
        print_body(body, printer)
        if not printer.streamed.isdisjoint(used):
            out.add("FENCE();")


def _threaded_loops(body: Body) -> int:
    loop = body[0] if len(body) == 1 else None
    return (
        1 + _threaded_loops(loop.body) if isinstance(loop, Loop) and loop.kind == "threads" else 0
    )
