"""The flags that keep a kernel out of fusion."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel

FLAGS = "MS_DEV_GRAPH_KERNEL_FLAGS"
KEEP_OUT = "keep it out of fusion"  # in a remedy. `with_flags` then says how
_OPERATOR = re.compile(r"[A-Z][A-Za-z0-9]*")


def flags_against(name: str, operators: Iterable[tuple[str, str]], failure: str) -> str:
    """For the operators that `failure` names, or else for all. Each comes with its scope.

    The kernel's name lists those of the network. One that is not in its body has been expanded.
    """
    operators = list(operators)
    inside = list(dict.fromkeys(op for op, _ in operators if _OPERATOR.fullmatch(op)))
    clustered = [op for op in inside if re.search(rf"\b{op}\b", failure)] or inside
    expanded = [op for op in _OPERATOR.findall(name.removeprefix("Fused_")) if op not in inside]
    expanded += (op for _, scope in operators for op in re.findall(r"/expand_(\w+)/", scope))
    flags = [f"--disable_cluster_ops={','.join(clustered)}"]
    if expanded := list(filter(_OPERATOR.fullmatch, dict.fromkeys(expanded))):
        flags.append(f"--disable_expand_ops={','.join(expanded)}")
    return f"{FLAGS}='{' '.join(flags)}'"


def keep_out(kernel: Kernel, found: Finding) -> str:
    """A mere suspect is not enough, so without a known cause this is for all its operators."""
    failure = found.message if found.cause else ""
    name = kernel.name if kernel.name.startswith("Fused_") else ""
    operators = ((op.name, str(op.spelling.extra.get("ptr_address", ""))) for op in kernel.ops)
    return f"{KEEP_OUT} with {flags_against(name, operators, failure)}"


def with_flags(findings: Iterable[Finding], kernel: Kernel) -> tuple[Finding, ...]:
    def completed(found: Finding) -> Finding:
        if KEEP_OUT not in found.remedy or FLAGS in found.remedy:
            return found
        return replace(found, remedy=found.remedy.replace(KEEP_OUT, keep_out(kernel, found)))

    return tuple(map(completed, findings))
