"""Print a mapped schedule as C."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from akgfix.codegen import scalars, source
from akgfix.codegen.c_vectors import CPrinter
from akgfix.codegen.lines import Lines
from akgfix.codegen.loops import print_body, print_for
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Var, unravel
from akgfix.ir.sizes import always_equal, enclosed, is_symbolic, product
from akgfix.mapping.schedule import (
    Body,
    Concurrent,
    If,
    Launch,
    Loop,
    MappedSchedule,
    filters_in,
    global_tensors,
    items,
    nodes,
)


def c_source(mapped: MappedSchedule, name: str) -> source.Source:
    buffers, names, out = source.buffers_of(mapped), source.names_in(mapped), Lines()
    printer = CPrinter(out, names)
    position = {tensor.name: n for n, tensor in enumerate(buffers)}
    signature, passed = source.signature(mapped), "buffers"
    if mapped.program.symbols:
        passed += ", sizes"
    for number, launch in enumerate(mapped.launches):
        stages, calls = _stages(launch.body), []
        for n, stage in enumerate(stages):
            out.add(f"/* {filters_in(stage, mapped.filters)} */")
            _print_stage(f"stage{number}_{n}", stage, source.size_parameters(mapped), printer)
            pointers = [f"buffers[{position[t]}]" for t in global_tensors(stage)]
            arguments = ", ".join([*pointers, *source.size_arguments(mapped), "id", "count"])
            call = f"stage{number}_{n}({arguments});"
            calls.append(call if _has_threads(stage) else f"if (id == {n} % count) {call}")
        with out.block(f"static void launch{number}({signature}, int id, int count)"):
            for call in calls:
                out.add(call)
        out.add("")
    with out.block(f"void akgfix_kernel({signature})"):
        for line in source.size_definitions(mapped):
            out.add(line)
        for number, launch in enumerate(mapped.launches):
            out.add(_start_of(f"launch{number}", launch, passed, printer))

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
        *source.index_types(mapped),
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


def _start_of(function: str, launch: Launch, passed: str, printer: CPrinter) -> str:
    in_parallel, alone = f"IN_PARALLEL({function});", f"{function}({passed}, 0, 1);"
    tests = [printer.test(case) for case in launch.wakes_threads]
    if not tests:
        return alone
    return (
        f"if ({' || '.join(tests)}) {{ {in_parallel} }} else {alone}" if all(tests) else in_parallel
    )


def _has_threads(body: Body) -> bool:
    return any(isinstance(node, Loop) and node.kind == "threads" for node in nodes(body))


def _threaded_loops(body: Body) -> list[Loop]:
    loop = body[0] if len(body) == 1 else None
    if isinstance(loop, Loop) and loop.kind == "threads":
        return [loop, *_threaded_loops(loop.body)]
    return []


def _print_shared(body: Body, printer: CPrinter) -> None:
    """What every thread runs: its share of the threaded loops, if there are any.

    Those may lie under a condition on the sizes. Other work is for the first thread.
    """
    test = body[0] if len(body) == 1 else None
    if loops := _threaded_loops(body):
        _print_share(loops, printer)
    elif isinstance(test, If) and _has_threads(body):
        with printer.out.block(f"if ({printer.test(test.cases[0]) or 1})"):
            _print_shared(test.body, printer)
        with printer.out.block("else"):
            _print_shared(test.otherwise, printer)
    elif body:
        with printer.out.block("if (id == 0)"):
            print_body(body, printer)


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
        print_work = _print_shared if _has_threads(body) else print_body
        if any(item.streams for item in items(body)):
            with _scalars_copied(used.values(), body, printer):
                print_work(body, printer)
            out.add("FENCE();")
        else:
            print_work(body, printer)
    out.add("")


@contextmanager
def _scalars_copied(used: Iterable[Tensor], body: Body, printer: CPrinter) -> Iterator[None]:
    """A compiler takes a streaming store to change all memory, and would hoist nothing past it."""
    written = {item.write.tensor.name for item in items(body)}
    scalar_inputs = [
        (scalars.memory_type(tensor.dtype), printer.names[tensor.name])
        for tensor in used
        if always_equal(tensor.size, 1) and tensor.name not in written
    ]
    for ctype, name in scalar_inputs:
        printer.out.add(f"const {ctype} its_{name} = *{name};")
    with printer.out.block(""):
        for ctype, name in scalar_inputs:
            printer.out.add(f"{ctype} {name}[1] = {{its_{name}}};")
        yield


def _print_share(loops: Sequence[Loop], printer: CPrinter) -> None:
    """The iterations of thread `id`, which are one run of those of all the loops."""
    out, (*outer, inner) = printer.out, loops
    shape = [loop.var.extent for loop in outer]
    total, length = (enclosed(n * inner.var.extent, scalars.size_in_c) for n in (product(shape), 1))
    out.add(
        f"const index_t first = SHARE({total}, id, count), end = SHARE({total}, id + 1, count);"
    )
    if not outer:
        print_for(inner, "first", "end - 1", inner.body, printer)
        return
    if is_symbolic([*shape, inner.var.extent]):  # which may be 0
        out.add("if (first == end) return;")
    row = Var("row", product(shape))
    with out.block(f"for (index_t row = first / {length}; row * {length} < end; ++row)"):
        for loop, value in zip(outer, unravel(row.index, shape), strict=True):
            out.add(f"const index_t {loop.var.name} = {printer.text(value)};")
        first, last = f"max(first - row * {length}, 0)", f"min(end - row * {length}, {length}) - 1"
        print_for(inner, first, last, inner.body, printer)
