"""Print a plan as C."""

from __future__ import annotations

import math

from akgfix.codegen import scalars, source
from akgfix.codegen.body import Lines
from akgfix.codegen.c_vectors import CPrinter
from akgfix.codegen.loops import Code, For, generate
from akgfix.mapping.arrange import arrange
from akgfix.mapping.work import Layout
from akgfix.vectorize.plan import Plan

_LEAST_THREADED = 1 << 15  # instances; less work is done sooner than threads can be woken
_ENOUGH_TRIPS = 64  # to balance the threads without collapsing further loops
_STREAMED_BYTES = 8 << 20


def c_source(plan: Plan, name: str) -> source.Source:
    layout = arrange(plan)
    buffers, names = source.buffers_of(plan, layout)
    out = Lines()
    printer = CPrinter(out, names)
    read = {a.tensor.name for s in plan.program.statements for a in s.accesses if not a.is_write}
    printer.streamed = frozenset(t.name for t in buffers if t.nbytes >= _STREAMED_BYTES) - read
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    for number, stage in enumerate(layout.stages):
        code = generate(stage.body)
        out.add(f"/* filter {stage.filter} */")
        with out.block(f"static void stage{number}(void *const *buffers)"):
            _print_stage(
                code, source.instances(stage.body) >= _LEAST_THREADED, position, layout, printer
            )
        out.add("")
    with out.block("void akgfix_kernel(void *const *buffers)"):
        for number in range(len(layout.stages)):
            out.add(f"stage{number}(buffers);")

    head = [
        f"/* {source.identifier(name)}, planned by akgfix for {plan.target.name}.",
        "   Build it with: cc -O2 -march=native -fopenmp -fwrapv -fno-strict-aliasing",
        "                     -ffp-contract=off -fno-math-errno -c",
        "   akgfix_kernel takes the buffers t0, t1, ... below, each aligned to 256 bytes. */",
        *(f"#include <{header}.h>" for header in ("math", "stdint", "string")),
        "#define INLINE static inline __attribute__((always_inline, unused))",
        f"#define ALIGNED {int(plan.target.aligned)}",
        "typedef int64_t index_t;",
        "typedef uint64_t uindex_t;",
        "",
        source.included("common.h"),
        source.included("vectors.h"),
        *source.size_lines((*buffers, *layout.locals), names),
        *printer.typedefs.values(),
        "",
    ]
    return source.Source("\n".join([*head, *out.lines, ""]), buffers, names)


def _print_stage(
    code: tuple[Code, ...], large: bool, position: dict[str, int], layout: Layout, printer: CPrinter
) -> None:
    out, used = printer.out, source.tensors_used(code)
    loops = _parallel_loops(code) if large else []
    while len(loops) > 1 and math.prod(loop.trips or 1 for loop in loops[:-1]) >= _ENOUGH_TRIPS:
        loops.pop()
    if loops:
        out.add("#pragma omp parallel")
    with out.block():
        # Declared inside the parallel region: `restrict` would not survive being shared.
        for name, tensor in used.items():
            if name in position:
                ctype = scalars.memory_type(tensor.dtype)
                out.add(
                    f"{ctype} *restrict const {printer.names[name]} = buffers[{position[name]}];"
                )
        source.declare_locals(code, layout, printer)
        if loops:
            out.add(f"#pragma omp for collapse({len(loops)}) schedule(static) nowait")
        source.print_code(code, printer)
        if not printer.streamed.isdisjoint(used):
            out.add("FENCE();")


def _parallel_loops(code: tuple[Code, ...]) -> list[For]:
    """The outermost, perfectly nested parallel loops of constant length."""
    loops = []
    while (
        len(code) == 1 and isinstance(code[0], For) and code[0].kind == "parallel" and code[0].trips
    ):
        loops.append(code[0])
        code = code[0].body
    return loops
