"""What may be wrong with the code that release 0.1.0 of akgfix has left in a cache."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.akg.dumps.records import Record
from akgfix.akg.rules.diagnose import predicted
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel, Op
from akgfix.ops.arguments import arguments_of, assigned_values
from akgfix.ops.pointwise import has_flags_for_rows, may_be_read_by_rows
from akgfix.runtime.ptx import Ptx

_ON_FLOATS = (
    *("Maximum", "Minimum", "Relu", "Clip", "Sign", "ReduceMax", "ReduceMin", "Argmax", "Argmin"),
    *("FloorDiv", "FloorMod", "Mod"),
)


def is_outdated(record: Record) -> bool:
    return record.by == "akgfix" and not record.version


def old_faults(kernel: Kernel, ptx: Ptx | None) -> tuple[Finding, ...]:
    if not (reason := next(_reasons(kernel, ptx), "")):
        return ()
    message = f"akgfix 0.1.0 built this replacement, and {reason}"
    return predicted([finding("miscompiled", None, message, "run akgfix apply again")])


def _reasons(kernel: Kernel, ptx: Ptx | None) -> Iterator[str]:
    if ptx and (b"bar." in ptx.data or b"barrier." in ptx.data):
        yield "let the compiler move loads across its barriers"
    if ptx and b"atom.global.inc" in ptx.data:
        yield "gave it a counter that two streams would share"
    for op in filter(_had_another_meaning, kernel.ops):
        yield f"did not give its {op.name} the meaning that it has without fusion"
    for name in assigned_values(kernel).keys() - arguments_of(kernel).optional:
        yield f"left the output {name} unwritten"
    if not ptx and any(t.dtype.name == "float16" for op in kernel.ops for t in op.inputs):
        yield "could read a subnormal float16 as zero"


def _had_another_meaning(op: Op) -> bool:
    if may_be_read_by_rows(op):
        return not has_flags_for_rows(op)
    return op.name in _ON_FLOATS and op.inputs[0].dtype.is_float
