"""Composites that AKG gets wrong in ways that its trees do not show."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.akg.rules import cpu
from akgfix.akg.rules.diagnose import FIX_DOES
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel, Op
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import arguments_of
from akgfix.ops.base import flag
from akgfix.prove.source.meant import as_it_was, meaning_of
from akgfix.prove.verdict import UnknownError
from akgfix.support.errors import UnsupportedError

NAME_THE_DTYPE = f"write the dtype's name; {FIX_DOES}"
_STAY_IN_PLACE = ("elementwise", "broadcast", "reshape", "reduction", "assignment")


def hazards(kernel: Kernel, transposes: bool | None = None) -> dict[str, Finding]:
    """By the tensor that goes wrong. `transposes` is as for `cpu.miscompiled`."""
    on_cpu = cpu.miscompiled(kernel, transposes) if kernel.process == "cpu" else ()
    return dict([*on_cpu, *_skipped_sums(kernel), *_moves_in_place(kernel)])


def aborts(kernel: Kernel) -> Iterator[Finding]:
    """What MindSpore fuses, and AKG cannot compile."""
    if any(op.name == "Round" and "decimals" in op.spelling.attr_operands for op in kernel.ops):
        message = "AKG cannot compile a Round that has decimals as an operand"
        remedy = "set MS_DEV_GRAPH_KERNEL_FLAGS=--disable_cluster_ops=Round"
        yield finding("abort", None, message, remedy)
    if cast := next(filter(has_type_id, kernel.ops), None):
        message = f"AKG cannot read the type id that the Cast to {cast.output.name} has as dst_type"
        yield finding("abort", None, message, NAME_THE_DTYPE)


def has_type_id(op: Op) -> bool:
    """AKG takes one as an operand, and not as an attr."""
    is_attr = op.name == "Cast" and "dst_type" not in op.spelling.attr_operands
    return is_attr and isinstance(op.attrs.get("dst_type"), int)


def _skipped_sums(kernel: Kernel) -> Iterator[tuple[str, Finding]]:
    for op in kernel.ops:
        if (
            op.name == "ReduceSum"
            and flag(op, "skip_mode")
            and op.output.size == op.inputs[0].size > 1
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
    readers = "other threads and blocks" if kernel.process == "cuda" else "other iterations"
    for tensor in (tensor for tensor in kernel.inputs if tensor.name in results):
        element = as_it_was(tensor).address
        reads = (
            o for result in results.values() for o in result.operands if o.source == tensor.name
        )
        if any(read.address != element for read in reads):
            message = f"AKG overwrites {tensor.name} in place while {readers} read its old elements"
            remedy = f"assign {tensor.name} in a later kernel"
            yield tensor.name, finding("race", None, message, remedy)
