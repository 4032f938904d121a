"""Composites that AKG gets wrong in ways that its trees do not show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from akgfix.akg.rules import cpu
from akgfix.akg.rules.diagnose import FIX_DOES
from akgfix.akg.rules.unfuse import FLAGS
from akgfix.ir.expr import Load
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import arguments_of, assigned_values
from akgfix.ops.base import flag, ints
from akgfix.ops.pointwise import has_flags_for_rows, may_be_read_by_rows
from akgfix.prove.arithmetic.terms import leaves_in
from akgfix.prove.source.meant import element_of, meaning_of
from akgfix.prove.verdict import UnknownError
from akgfix.support.errors import UnsupportedError

NAME_THE_DTYPE = f"write the dtype's name; {FIX_DOES}"
_CALLS = ("Log", "Exp", "Sqrt", "Rsqrt", "Tanh", "Abs", "Floor", "Erf", "Sin", "Cos", "Pow")
_STAY_IN_PLACE = ("elementwise", "broadcast", "reshape", "reduction", "assignment")


def hazards(kernel: Kernel, transposes: bool | None = None) -> dict[str, Finding]:
    """By the tensor that goes wrong. `transposes` is as for `cpu.miscompiled`."""
    found = [*_skipped_sums(kernel), *_moves_in_place(kernel)]
    if kernel.process != "aicore":
        found = [*_selects_by_rows(kernel), *_unwritten_assignments(kernel), *found]
    on_cpu = cpu.miscompiled(kernel, transposes) if kernel.process == "cpu" else ()
    return dict([*on_cpu, *found])


def aborts(kernel: Kernel) -> Iterator[Finding]:
    """What MindSpore fuses, and AKG cannot compile."""
    if any(op.name == "Round" and "decimals" in op.spelling.attr_operands for op in kernel.ops):
        message = "AKG cannot compile a Round that has decimals as an operand"
        remedy = f"set {_keep_out('Round')}"
        yield finding("abort", None, message, remedy)
    if cast := next(filter(has_type_id, kernel.ops), None):
        message = f"AKG cannot read the type id that the Cast to {cast.output.name} has as dst_type"
        yield finding("abort", None, message, NAME_THE_DTYPE)
    if kernel.process != "aicore" and (clamp := _summed_clamp(kernel)):
        message = (
            f"AKG crashes on a ReduceSum of the {clamp.name} to {clamp.output.name}, as that has a "
            "math function among its operands"
        )
        remedy = f"run akgfix apply on the cache, or set {_keep_out(clamp.name)}"
        yield finding("abort", None, message, remedy)
    if kernel.process != "aicore" and (when := _concat_fault(kernel)):
        remedy = f"run akgfix apply on the cache, or set {_keep_out('Concat')}"
        yield finding("abort", None, f"AKG cannot compile a Concat {when}", remedy)


def _concat_fault(kernel: Kernel) -> str:
    """AKG has no such operator. By the kernel's name, it compiles each other one as a piece."""
    concats = [op for op in kernel.ops if op.name == "Concat"]
    if "Concat" not in kernel.name:
        return "in a kernel whose name lacks that word" if concats else ""
    if kernel.process == "cpu":
        return "for a CPU"
    if len(concats) != 1:
        return "unless a kernel with that word in its name has exactly one"
    (concat,), others = concats, [op for op in kernel.ops if op.name != "Concat"]
    if ints(concat, "axis")[0] < 0 or concat.attrs.get("inputNums") != len(concat.inputs):
        return "with a negative axis, or without inputNums"
    if not others or any(op.output not in concat.inputs for op in others):
        return "unless the kernel has other operators, and each makes one of its operands"
    return ""


def _keep_out(operator: str) -> str:
    return f"{FLAGS}=--disable_cluster_ops={operator}"


def _summed_clamp(kernel: Kernel) -> Op | None:
    """Only where AKG inlines it all, which it does not with what is stored."""
    stored = {tensor.name for tensor in kernel.outputs}
    calling: dict[str, Op] = {}
    for op in kernel.ops:
        behind = [calling[t.name] for t in op.inputs if not t.is_constant and t.name in calling]
        if op.name == "ReduceSum" and behind and behind[0].name in ("Maximum", "Minimum"):
            return behind[0]
        is_inlined = OPERATORS[op.name].family == "elementwise" and op.output.name not in stored
        if is_inlined and (behind or op.name in _CALLS):
            calling[op.output.name] = op
    return None


def _selects_by_rows(kernel: Kernel) -> Iterator[tuple[str, Finding]]:
    for op in kernel.ops:
        if may_be_read_by_rows(op) and not has_flags_for_rows(op):
            message = (
                f"AKG takes the condition {op.inputs[0].name} of the Select to {op.output.name} "
                "along the first axis, where MindSpore broadcasts it along the last"
            )
            remedy = "run akgfix apply on the cache, or give the condition the result's rank"
            cause = "AKG takes a 1-D condition along the first axis"
            yield (
                op.output.name,
                replace(finding("miscompiled", None, message, remedy), cause=cause),
            )


def _unwritten_assignments(kernel: Kernel) -> Iterator[tuple[str, Finding]]:
    optional = arguments_of(kernel).optional
    for name, op in assigned_values(kernel).items():
        if name not in optional and (
            name == op.output.name or name not in {t.name for t in kernel.inputs}
        ):
            role = "result" if name == op.output.name else "source"
            message = (
                f"AKG never writes the output {name}, which is the {role} of the Assign to "
                f"{op.inputs[0].name}, and MindSpore may read it"
            )
            cause = "AKG writes neither the result of an Assign nor its source"
            fault = finding("miscompiled", None, message, "run akgfix apply on the cache")
            yield name, replace(fault, cause=cause)


def has_type_id(op: Op) -> bool:
    """AKG takes one as an operand, and not as an attr."""
    is_attr = op.name == "Cast" and "dst_type" not in op.spelling.attr_operands
    return is_attr and isinstance(op.attrs.get("dst_type"), int)


def _skipped_sums(kernel: Kernel) -> Iterator[tuple[str, Finding]]:
    for op in kernel.ops:
        if (
            op.name == "ReduceSum"
            and flag(op, "skip_mode")
            and op.output.static_size == op.inputs[0].static_size > 1
        ):
            message = (
                f"AKG ignores skip_mode and sums all of {op.inputs[0].name} into the first element "
                f"of {op.output.name}, where MindSpore copies it"
            )
            remedy = "take the ReduceSum out, as it does nothing"
            yield op.output.name, finding("miscompiled", None, message, remedy)


def _moves_in_place(kernel: Kernel) -> Iterator[tuple[str, Finding]]:
    """AKG computes an assigned value straight into its destination, with no copy of the old one."""
    families = {OPERATORS[op.name].family for op in kernel.ops}
    if "assignment" not in families or families <= set(_STAY_IN_PLACE):
        return
    try:
        results = meaning_of(kernel, arguments_of(kernel)).results
    except (UnknownError, UnsupportedError):
        return
    loads = [
        leaf for term in results.values() for leaf in leaves_in(term) if isinstance(leaf, Load)
    ]
    readers = "other threads and blocks" if kernel.process == "cuda" else "other iterations"
    for tensor in (tensor for tensor in kernel.inputs if tensor.name in results):
        reads = (x for x in loads if x.tensor.name == tensor.name)
        if any(read.point != (element_of(tensor),) for read in reads):
            message = f"AKG overwrites {tensor.name} in place while {readers} read its old elements"
            remedy = f"assign {tensor.name} in a later kernel"
            yield tensor.name, finding("race", None, message, remedy)
