"""A test for `reduce`: AKG's code is wrong on pieces of the user's own arrays."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from akgfix.akg.audit.execution import RunOptions, executed
from akgfix.akg.audit.kernel import audit_kernel
from akgfix.akg.compiler.runner import Akg
from akgfix.formats.npz import arrays_for, write_arrays
from akgfix.formats.writer import dumps
from akgfix.ir.arrays import Array, np
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ops.meaning import evaluate, screen
from akgfix.repair.reduce.search import Reduction, reduce
from akgfix.support.errors import AkgfixError
from akgfix.support.files import StrPath, require_apart, write_atomically
from akgfix.testing.verdict import Execution


def reduced_on(
    kernel: Kernel, given: Mapping[str, Array] | StrPath, akg: Akg, output: StrPath | None
) -> Reduction:
    arrays = f"{os.fspath(output)}.npz" if output else None
    require_apart(output, given)
    require_apart(arrays, given)
    test = _WrongOn(kernel, arrays_for(kernel, given), akg)

    def save(best: Kernel) -> None:
        if output and arrays:
            write_arrays(arrays, test.inputs)
            write_atomically(output, dumps(best))

    return reduce(kernel, test, save)


class _WrongOn:
    """A kernel that passes becomes the best so far, and the next ones get pieces of its values."""

    def __init__(self, kernel: Kernel, inputs: Mapping[str, Array], akg: Akg) -> None:
        self._best, self.inputs, self._akg = kernel, dict(inputs), akg
        self._shown = Execution("skipped")

    def __call__(self, kernel: Kernel) -> bool:
        inputs = self._inputs_for(kernel)
        try:
            screen(kernel, inputs)
        except AkgfixError:  # an index may lie outside a tensor that has shrunk
            return False
        how = RunOptions(timeout=self._akg.seconds, inputs=inputs)
        run = executed(audit_kernel(kernel, self._akg), how=how).execution
        if not run or run.status != "mismatch":
            return False
        self._best, self.inputs, self._shown = kernel, inputs, run
        return True

    def _inputs_for(self, kernel: Kernel) -> dict[str, Array]:
        """What was computed inside the best kernel may now come from outside."""
        best, names = self._best, {tensor.name for tensor in kernel.inputs}
        inner = tuple(t for op in best.ops for t in op.outputs if t.name in names)
        values = evaluate(replace(best, outputs=inner), self.inputs) if inner else {}
        values |= self.inputs
        return {t.name: self._piece(values[t.name], t) for t in kernel.inputs}

    def _piece(self, array: Array, tensor: Tensor) -> Array:
        """Around the element that the wrong result was computed from."""
        shape = tensor.static_shape
        if array.ndim == len(shape):
            known = (value.index for value in self._shown.values if value.tensor == tensor.name)
            at = next(known, (0,) * array.ndim)
            starts = (min(i, old - new) for i, old, new in zip(at, array.shape, shape, strict=True))
            array = array[tuple(slice(s, s + n) for s, n in zip(starts, shape, strict=True))]
        with np.errstate(all="ignore"):
            return np.resize(array, shape).astype(tensor.dtype.numpy)
