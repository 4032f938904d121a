"""Shrink a kernel while a test still passes."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from akgfix.formats.reader import validate
from akgfix.formats.writer import dumps
from akgfix.ir.dtypes import FLOAT32, INT32, DType
from akgfix.ir.graph import Kernel, Op, Tensor, ancestors, producers
from akgfix.ir.sizes import always_equal, may_differ
from akgfix.poly.resize import axes_of, resized, retyped, tensors_of
from akgfix.repair.fix.rewrite import lost_argument
from akgfix.support.errors import AkgfixError, require

Test = Callable[[Kernel], bool]
_SHORTEST_RUN = 8  # operators worth dropping at once


@dataclass(frozen=True, slots=True)
class Reduction:
    original: Kernel
    kernel: Kernel
    tests: int


def reduce(
    kernel: Kernel, test: Test, improved: Callable[[Kernel], None] = lambda _: None
) -> Reduction:
    """`improved` sees each kernel that becomes the best so far, the original first."""
    require(test(kernel), "the test does not pass on the kernel as it is")
    improved(kernel)
    best, results, progress = kernel, {_digest(kernel): True}, True
    steps = (_fewer_outputs, _shorter, _fewer_operators, _smaller_shapes, _simpler_dtypes)
    while progress:
        progress = False
        for step in steps:
            while True:
                for candidate in filter(None, map(_tidied, filter(None, step(best)))):
                    if (key := _digest(candidate)) not in results:
                        results[key] = test(candidate)
                        if results[key]:
                            break
                else:
                    break
                best, progress = candidate, True
                improved(best)
    return Reduction(kernel, best, len(results))


def _digest(kernel: Kernel) -> bytes:
    return hashlib.sha256(dumps(kernel).encode(errors="backslashreplace")).digest()


def _tidied(kernel: Kernel) -> Kernel | None:
    """Without what no output needs, or None if AKG would not take it as input."""
    defined, outputs = producers(kernel.ops), tuple(dict.fromkeys(kernel.outputs))
    names = {tensor.name for tensor in outputs}
    if not names or not names <= defined.keys():
        return None
    stray = (
        op.output.name for op in kernel.ops if op.is_assignment and op.output.name not in names
    )
    kept = tuple(kernel.ops[n] for n in sorted(ancestors(kernel.ops, defined, [*names, *stray])))
    used = {tensor.name for op in kept for tensor in op.inputs if not tensor.is_constant}
    segments = tuple(
        segment for s in kernel.segments if (segment := tuple(n for n in s if n in names))
    )
    tidy = replace(
        kernel,
        inputs=tuple(tensor for tensor in kernel.inputs if tensor.name in used),
        outputs=outputs,
        ops=kept,
        segments=segments if len(segments) > 1 else (),
        stitched=tuple(
            name for name in kernel.stitched if name in producers(kept) and name in used
        ),
    )
    try:
        validate(tidy)
    except AkgfixError:
        return None
    return None if lost_argument(tidy) else tidy


def _fewer_outputs(kernel: Kernel) -> Iterator[Kernel]:
    """Halves first, then quarters, down to single outputs; an assignment goes with its result."""
    size = len(kernel.outputs)
    while size := size // 2:
        for start in range(0, len(kernel.outputs), size):
            gone = {tensor.name for tensor in kernel.outputs[start : start + size]}
            read = {tensor.name for op in kernel.ops for tensor in op.inputs}
            kept = tuple(
                op
                for op in kernel.ops
                if op.output.name in read or op.output.name not in gone or not op.is_assignment
            )
            yield replace(
                kernel, ops=kept, outputs=tuple(t for t in kernel.outputs if t.name not in gone)
            )
    yield replace(kernel, segments=(), stitched=())


def _shorter(kernel: Kernel) -> Iterator[Kernel]:
    """Without a run of operators, halves first. What crossed its ends becomes an argument."""
    size = len(kernel.ops)
    while (size := size // 2) >= _SHORTEST_RUN:
        for start in range(0, len(kernel.ops), size):
            run, rest = (
                kernel.ops[start : start + size],
                kernel.ops[:start] + kernel.ops[start + size :],
            )
            made, kept = (tuple(t for op in side for t in op.outputs) for side in (run, rest))
            fed, read = ({t for op in side for t in op.inputs} for side in (run, rest))
            ends = [t for t in kept if t in fed and t not in read]
            gone = set(made)
            outputs = [t for t in kernel.outputs if t not in gone]
            yield replace(
                kernel,
                ops=rest,
                inputs=kernel.inputs + made,
                outputs=(*outputs, *ends),
                segments=(),
            )


def _fewer_operators(kernel: Kernel) -> Iterator[Kernel]:
    outputs = {tensor.name for tensor in kernel.outputs}
    for position, op in reversed(list(enumerate(kernel.ops))):
        rest, result = kernel.ops[:position] + kernel.ops[position + 1 :], op.output
        operands = [tensor for tensor in op.inputs if not tensor.is_constant]
        if len(op.outputs) > 1:
            continue
        if result.name not in outputs:  # its result comes from outside, and all before it may go
            yield replace(kernel, ops=rest, inputs=(*kernel.inputs, result))
        for operand in dict.fromkeys(operands):
            same = always_equal(operand.shape, result.shape) and operand.dtype == result.dtype
            readers = tuple(_reading(other, result, operand) for other in rest) if same else rest
            listed = tuple(operand if t.name == result.name else t for t in kernel.outputs)
            segments = tuple(
                tuple(operand.name if n == result.name else n for n in s) for s in kernel.segments
            )
            yield replace(kernel, ops=readers, outputs=listed, segments=segments)


def _reading(op: Op, old: Tensor, new: Tensor) -> Op:
    return replace(op, inputs=tuple(new if tensor == old else tensor for tensor in op.inputs))


def _smaller_shapes(kernel: Kernel) -> Iterator[Kernel | None]:
    """Whole axes first, then their extents, and then the axes of extent 1 that are left."""
    axes = [axis for axis in axes_of(kernel) if axis.unit > 1]
    yield from (resized(kernel, {axis: 1}) for axis in axes)
    for axis in axes:
        powers = (1 << n for n in range(1, (axis.unit - 1).bit_length()))
        yield from (resized(kernel, {axis: unit}) for unit in powers)

    def squeezed(tensor: Tensor) -> Tensor:
        return replace(tensor, shape=tuple(n for n in tensor.shape if may_differ(n, 1)) or (1,))

    yield retyped(kernel, squeezed)


def _simpler_dtypes(kernel: Kernel) -> Iterator[Kernel | None]:
    for old in dict.fromkeys(tensor.dtype for tensor in tensors_of(kernel).values()):
        for new in (FLOAT32, INT32) if old.is_integer and old != INT32 else (FLOAT32,):
            if old != new and old.kind not in ("bool", "complex"):
                yield retyped(kernel, partial(_converted, old, new))


def _converted(old: DType, new: DType, tensor: Tensor) -> Tensor:
    return replace(tensor, dtype=new) if tensor.dtype == old else tensor
