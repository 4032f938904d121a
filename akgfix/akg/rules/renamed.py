"""What a kernel's name tells of rewrites that MindSpore made before it wrote the kernel down.

The name lists the operators as they were fused. Neither a run nor a proof can find these changes,
as the file already has them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel

_OPPOSITES = {
    "Less": "GreaterEqual",
    "LessEqual": "Greater",
    "Greater": "LessEqual",
    "GreaterEqual": "Less",
}


def changed_meanings(kernel: Kernel) -> Iterator[Finding]:
    named, held = Counter(kernel.name.split("_")), Counter(op.name for op in kernel.ops)
    if not named["Fused"] or named["LogicalNot"] <= held["LogicalNot"]:
        return
    for written, made in _OPPOSITES.items():
        ops = [op for op in kernel.ops if op.name == made and op.inputs[0].dtype.is_float]
        if ops and named[written]:
            results = " or ".join(op.output.name for op in ops)
            message = (
                f"its name shows that MindSpore has turned LogicalNot of {written} into {made}, so "
                f"{results} is false for a NaN, where the unfused network gives true"
            )
            remedy = "set MS_DEV_GRAPH_KERNEL_FLAGS=--disable_cluster_ops=LogicalNot"
            yield finding("changed-meaning", None, message, remedy)
            return
