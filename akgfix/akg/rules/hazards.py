"""Composites that AKG gets wrong whatever its schedule, so that no rewrite or setting helps."""

from __future__ import annotations

from collections.abc import Iterator

from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel
from akgfix.ops import OPERATORS
from akgfix.ops.arguments import arguments_of
from akgfix.ops.base import flag
from akgfix.prove.source.meant import as_it_was, meaning_of
from akgfix.prove.verdict import UnknownError
from akgfix.support.errors import UnsupportedError

_STAY_IN_PLACE = ("elementwise", "broadcast", "reshape", "reduction", "assignment")


def hazards(kernel: Kernel) -> dict[str, Finding]:
    """By the tensor that goes wrong."""
    return dict([*_skipped_sums(kernel), *_moves_in_place(kernel)])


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
    for tensor in (tensor for tensor in kernel.inputs if tensor.name in results):
        element = as_it_was(tensor).address
        reads = (
            o for result in results.values() for o in result.operands if o.source == tensor.name
        )
        if any(read.address != element for read in reads):
            message = (
                f"AKG overwrites {tensor.name} in place while other threads and blocks read its "
                "old elements"
            )
            remedy = f"assign {tensor.name} in a later kernel"
            yield tensor.name, finding("race", None, message, remedy)
