"""What AKG's CPU back end gets wrong or leaves slow, as of MindSpore 2.7 to 2.10."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from akgfix.akg.rules.diagnose import FIX_DOES, LEAST_WORTH_VECTORS, shared_scalar
from akgfix.akg.rules.vectorization import Band
from akgfix.akg.tuning.repository import embedded_attrs
from akgfix.ir.findings import Finding, finding
from akgfix.ir.graph import Kernel, Op, Tensor, ancestors, producers
from akgfix.ir.sizes import known, product
from akgfix.ops import OPERATORS
from akgfix.ops.base import flag, ints

# The attrs that switch off the two callers of MatrixTranspose.
TILED_TRANSPOSE, PACKED_PRODUCT = "pragma_enable_transpose", "pragma_enable_matmul"
PLAIN_TRANSPOSE = f"set {TILED_TRANSPOSE} to false; {FIX_DOES}"
PLAIN_PRODUCT = f"set {PACKED_PRODUCT} to false; {FIX_DOES}"
WIDE_PRODUCT = f"multiply in float32, in plain loops; {FIX_DOES}"
MISUSED_TRANSPOSE = "AKG misuses its MatrixTranspose"
WORD = 4  # the bytes that MatrixTranspose takes for an element, whatever the dtype
# The call takes only tiles that are powers of two. These extents of a last axis get none.
_ODD_IN_RESULT, _ODD_IN_SOURCE = (3, 6, 12), (3, 6)


def miscompiled(kernel: Kernel, transposes: bool | None = None) -> Iterator[tuple[str, Finding]]:
    """The faults of MatrixTranspose, by the result of the operator that is compiled into it.

    `transposes` tells whether the code calls it, if a dump shows that.
    """
    attrs = embedded_attrs(kernel)
    for op in kernel.ops if transposes is not False else ():
        message = remedy = ""
        if op.name == "Transpose" and attrs.get(TILED_TRANSPOSE, True):
            is_tiled = _is_tiled(op, transposes)
            message, remedy = _transpose_fault(kernel, op) if is_tiled else "", PLAIN_TRANSPOSE
        elif op.name in ("MatMul", "BatchMatMul") and attrs.get(PACKED_PRODUCT, True):
            message, remedy = _product_fault(op, transposes), PLAIN_PRODUCT
            remedy = WIDE_PRODUCT if is_half_product(op) else remedy
        if message:
            fault = finding("miscompiled", None, message, remedy)
            yield op.output.name, replace(fault, cause=MISUSED_TRANSPOSE)


def is_half_product(op: Op) -> bool:
    """AKG adds it up in float16, even in plain loops."""
    tensors = (*op.inputs, *op.outputs)
    is_half = all(t.dtype.name == "float16" and not t.is_constant for t in tensors)
    return op.name in ("MatMul", "BatchMatMul") and is_half


def _is_tiled(op: Op, transposes: bool | None) -> bool:
    shape = [n for n in op.inputs[0].shape if n > 1]
    kept = [axis for axis, n in enumerate(op.inputs[0].shape) if n > 1]
    perm = (axis % len(op.inputs[0].shape) for axis in ints(op, "perm"))
    runs: list[list[int]] = []  # neighbouring axes that stay together merge into one
    for axis in (kept.index(axis) for axis in perm if axis in kept):
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if not runs or runs[-1] == max(runs):
        return False
    written, read = (known(product(shape[axis] for axis in run)) for run in (runs[-1], max(runs)))
    return bool(transposes) or (written not in _ODD_IN_RESULT and read not in _ODD_IN_SOURCE)


def _transpose_fault(kernel: Kernel, op: Op) -> str:
    """AKG replaces the whole loop nest by a call that is made from its last statement."""
    defined, result = producers(kernel.ops), op.output
    position, before = defined[result.name], ancestors(kernel.ops, defined, [result.name])
    outputs = {
        t.name
        for t in kernel.real_outputs
        if t.static_size == result.static_size and t.name in defined
    }
    fused = [
        name
        for name in sorted(outputs, key=defined.__getitem__)
        if defined[name] in before or position in ancestors(kernel.ops, defined, [name])
    ]

    def is_copy(tensor: Tensor) -> bool:
        """Its producer only moves the elements of something that is in memory."""
        producer = kernel.ops[defined[tensor.name]]
        while producer is op or OPERATORS[producer.name].family == "reshape":
            source = producer.inputs[0].name
            if source in outputs or source not in defined:
                return True
            producer = kernel.ops[defined[source]]
        return False

    if not fused or not is_copy(kernel.ops[defined[fused[-1]]].output):
        return ""
    if len(fused) > 1:
        return (
            f"AKG replaces the loop that writes {' and '.join(fused)} by one call of "
            f"MatrixTranspose, which drops the Transpose to {result.name}"
        )
    return _wrong_width(op, "moves") if result.dtype.size != WORD else ""


def _product_fault(op: Op, transposes: bool | None) -> str:
    packs = transposes or (not flag(op, "transpose_a") and op.inputs[0].shape[-1] > 1)
    return _wrong_width(op, "packs") if packs and op.inputs[0].dtype.size != WORD else ""


def _wrong_width(op: Op, verb: str) -> str:
    return (
        f"for the {op.name} to {op.output.name}, AKG {verb} {op.inputs[0].dtype} with "
        f"MatrixTranspose, which takes every element for {WORD} bytes"
    )


def abort_cause(error: str) -> Finding | None:
    if "provide->value.as<Call>()" not in error:
        return None
    message = "it makes a call of MatrixTranspose from a statement that is no plain copy"
    return finding("abort", None, message, PLAIN_TRANSPOSE)


def serial_findings(bands: Sequence[Band]) -> Iterator[Finding]:
    for band in bands:
        if band.size >= LEAST_WORTH_VECTORS and (name := shared_scalar(band)):
            message = (
                f"AKG runs its {band.size:,} elements on one thread and without vectors, since the "
                f"first iteration computes {name} for all"
            )
            remedy = f"recompute {name} for its readers; {FIX_DOES}"
            yield finding("vectors-lost", band.filter, message, remedy)


def why(band: Band, tasks: int, lanes: int) -> str:
    if band.scalar:
        return "a single element"
    if lanes == 1 and (name := shared_scalar(band)):
        return f"one iteration computes {name} for all"
    if tasks == 1 and not band.coincident:
        return "its outer loop is not parallel"
    return ""
