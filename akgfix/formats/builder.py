"""Build kernels in Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from akgfix import ops
from akgfix.formats.reader import validate
from akgfix.formats.symbols import Symbols
from akgfix.ir.dtypes import dtype_named
from akgfix.ir.graph import DEFAULT_FORMAT, PRODUCT_FEATURE, Kernel, Names, Op, Shape, Tensor
from akgfix.ir.sizes import Extent, Size, always_equal, at_least, is_symbolic
from akgfix.support.errors import InvalidError, UnsupportedError, located, require

Extents = Sequence[Extent | str | None]


class Builder:
    """Collects inputs and operators, and infers each result's shape and dtype.

    >>> b = Builder("scale")
    >>> x = b.input("x", [64, 128])
    >>> b.build(b.op("Mul", x, 0.5, name="y")).outputs[0].shape
    (64, 128)
    """

    def __init__(
        self, name: str, process: str = "cuda", target_info: Mapping[str, Any] | None = None
    ) -> None:
        if target_info is None:
            cuda = {"compute_capability": "8.0", "sm_count": 108}
            target_info = cuda if process == "cuda" else {}
        labels = {"platform": "AKG", "id": 0, "composite_graph": "0.0"}
        self._kernel = Kernel(
            name,
            process,
            inputs=(),
            outputs=(),
            ops=(),
            version=1,
            target_info=target_info,
            extra=labels,
        )
        self._inputs: list[Tensor] = []
        self._ops: list[Op] = []
        self._names = Names(())
        self._named: set[str] = set()
        self._reserved: set[str] = set()
        self._symbols = Symbols()

    @classmethod
    def sharing(cls, name: str, symbols: Symbols) -> Builder:
        """For a reader that has symbols of its own."""
        builder = cls(name)
        builder._symbols = symbols
        return builder

    def reserve(self, names: Iterable[str]) -> None:
        """Keep names for `input` and `named`, so that no generated name takes one first."""
        self._reserved = {self._names.fresh(name) for name in dict.fromkeys(names)}

    def _claim(self, name: str) -> str:
        if name not in self._reserved:
            return self._names.fresh(name)
        self._reserved.remove(name)
        return name

    def input(
        self, name: str, shape: Extents, dtype: str = "float32", format: str = DEFAULT_FORMAT
    ) -> Tensor:
        """An extent is a number, the name of a symbol, or -1 for a symbol without a name."""
        name = self._claim(name)
        tensor = Tensor(
            name, self._shape(shape, name) or (1,), dtype_named(dtype), format, rank0=not shape
        )
        self._inputs.append(tensor)
        return tensor

    def _shape(self, extents: Extents, name: str) -> Shape:
        def extent(given: Extent | str | None) -> Extent:
            if isinstance(given, str):
                return self._symbols.named(given)
            if given is None or always_equal(given, -1):
                return self._symbols.unnamed()
            if always_equal(given, -2):
                raise UnsupportedError(f"the rank of {name} is unknown (-2); only extents may be")
            require(not at_least(-1, given), f"the shape of {name} has the extent {given}")
            return given

        return tuple(map(extent, extents))

    def constant(self, value: float | Size, dtype: str = "float32") -> Tensor:
        return Tensor(self._names.fresh("const"), (1,), dtype_named(dtype), value=value)

    def op(self, operator: str, /, *operands: Tensor | float | Size, **options: Any) -> Tensor:
        """Add an operator with one result; see `ops`."""
        result, *others = self.ops(operator, *operands, **options)
        if others:
            self._ops.pop()
            raise InvalidError(f"{operator} has {len(others) + 1} results; use Builder.ops")
        return result

    def ops(
        self,
        operator: str,
        /,
        *operands: Tensor | float | Size,
        name: str | Sequence[str] = (),
        out_shape: Extents | None = None,
        out_dtype: str | None = None,
        **attrs: Any,
    ) -> tuple[Tensor, ...]:
        """Add an operator. A number becomes a constant of the last tensor operand's dtype.

        `out_shape` and `out_dtype` declare a result that the operands and attrs leave open.
        """
        tensors = [operand for operand in operands if isinstance(operand, Tensor)]
        dtype = tensors[-1].dtype.name if tensors else out_dtype or "float32"
        inputs = tuple(x if isinstance(x, Tensor) else self.constant(x, dtype) for x in operands)
        declared = attrs.get("shape", ()) if out_shape is None else out_shape
        result_dtype = dtype_named(
            out_dtype or attrs.get("dst_type") or attrs.get("dtype") or inputs[0].dtype.name
        )
        feature = self._kernel.target_info.get("feature") or PRODUCT_FEATURE
        with located(operator), self._symbols.naming_errors():
            declared = self._shape(declared, "its result")
            if out_shape is None and is_symbolic(declared):
                attrs["shape"] = list(declared)
            op = Op(operator, inputs, (Tensor("", declared, result_dtype),), attrs, feature)
            results = self._symbols.settle(lambda: ops.infer(self._symbols.resolved(op)))
        names = [name] if isinstance(name, str) else list(name)
        names += [f"t{len(self._ops) + 1}"] * (len(results) - len(names))
        outputs = []
        for stem, (shape, inferred) in zip(names, results, strict=True):
            alike = [t.format for t in tensors if len(t.shape) == len(shape)]
            format = attrs.get("dst_format") if operator == "TransData" else next(iter(alike), None)
            element = result_dtype if out_dtype else inferred
            outputs.append(
                Tensor(self._names.fresh(stem), shape, element, format or DEFAULT_FORMAT)
            )
        self._ops.append(replace(op, outputs=tuple(outputs)))
        return tuple(outputs)

    def named(self, tensor: Tensor, name: str) -> Tensor:
        """`tensor` under a name: the last result is renamed, and anything else is copied."""
        if not self._ops or self._ops[-1].outputs != (tensor,) or tensor.name in self._named:
            self.op(
                "BroadcastTo" if tensor.is_constant else "Reshape", tensor, shape=list(tensor.shape)
            )
        result = replace(self._ops[-1].output, name=self._claim(name), rank0=tensor.rank0)
        self._ops[-1] = replace(self._ops[-1], outputs=(result,))
        self._named.add(result.name)
        return result

    def assign(self, destination: Tensor, source: Tensor, name: str = "done") -> Tensor:
        """Update an input in place. List the returned placeholder among the outputs."""
        return self.op("InplaceAssign", destination, source, source, name=name, fake_output=True)

    def build(
        self,
        *outputs: Tensor,
        segments: Sequence[Sequence[Tensor]] = (),
        stitched: Sequence[Tensor] = (),
    ) -> Kernel:
        kernel = replace(
            self._kernel,
            inputs=tuple(self._inputs),
            outputs=outputs,
            ops=tuple(self._ops),
            segments=tuple(tuple(tensor.name for tensor in group) for group in segments),
            stitched=tuple(tensor.name for tensor in stitched),
        )
        if self._symbols:  # on a copy, so that more can be built with the unnamed ones
            kernel = deepcopy(self._symbols).finished(kernel)
        validate(kernel)
        return kernel
