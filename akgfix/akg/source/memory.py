"""Pointers into the kernel's arguments and arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from tree_sitter import Node

from akgfix.akg.source.c_types import VECTORS, Vector, holds, scalar_named, type_name
from akgfix.akg.source.indices import Integers
from akgfix.akg.source.syntax import bare, field, operator_of, refuse, subscript, text_of
from akgfix.ir.dtypes import FLOAT32
from akgfix.ir.expr import Load
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Guard, Index
from akgfix.poly.program import Access

Space = Literal["global", "shared", "private"]


@dataclass(frozen=True, slots=True)
class Pointer:
    tensor: Tensor
    space: Space
    offset: Index = ZERO  # in the tensor's elements
    # What it points to: the tensor's elements, or vectors of them. "void" must be cast first.
    # "bytes" take the type that they are cast to. "opaque" is memory that the reader cannot follow.
    to: Literal["elements", "void", "bytes", "opaque"] | Vector = "elements"

    @property
    def lanes(self) -> int:
        return self.to.size // self.tensor.dtype.size if isinstance(self.to, Vector) else 1

    def plus(self, count: Index) -> Pointer:
        return replace(self, offset=self.offset + count * self.lanes)

    @property
    def load(self) -> Load:
        # What is opaque is never judged, and a float goes with any other type.
        tensor = replace(self.tensor, dtype=FLOAT32) if self.to == "opaque" else self.tensor
        return Load(tensor, (self.offset,))

    def access(self, mode: Literal["read", "write"], guard: Guard = ()) -> Access:
        return Access(self.tensor, mode, (self.offset,), guard)


@dataclass(frozen=True, slots=True)
class SymbolTable:
    """What the names mean at one place in the code."""

    integers: Integers
    pointers: Mapping[str, Pointer]

    def pointer(self, node: Node) -> Pointer:
        node = bare(node)
        if node.type == "identifier" and text_of(node) in self.pointers:
            return self.pointers[text_of(node)]
        if node.type == "binary_expression" and operator_of(node) == "+":
            return self._moved(node, field(node, "left"), field(node, "right"))
        if node.type == "pointer_expression" and operator_of(node) == "&":
            return self.element(field(node, "argument"))
        if node.type == "cast_expression":
            name = type_name(field(node, "type"))
            if name.endswith(" *"):
                return _cast(node, self.pointer(field(node, "value")), name.removesuffix(" *"))
        refuse(node, "this pointer")

    def element(self, node: Node) -> Pointer:
        """The address of `pointer[index]`."""
        return self._moved(node, *subscript(bare(node)))

    def scalar(self, node: Node, pointer: Pointer) -> Pointer:
        if pointer.to not in ("elements", "opaque"):
            refuse(node, "a value that is no scalar")
        return pointer

    def _moved(self, node: Node, base: Node, count: Node) -> Pointer:
        pointer = self.pointer(base)
        if pointer.to == "void":
            refuse(node, "an element of void")
        return pointer.plus(self.integers.index(count))


def overlay_name(array: str, dtype: object) -> str:
    return f"{array} as {dtype}"


def _cast(node: Node, pointer: Pointer, name: str) -> Pointer:
    tensor, dtype, vector = pointer.tensor, scalar_named(name), VECTORS.get(name)
    if pointer.to == "opaque":
        return pointer
    if pointer.to == "bytes":
        if dtype and pointer.offset % dtype.size == ZERO:
            view = Tensor(overlay_name(tensor.name, dtype), (tensor.size // dtype.size,), dtype)
            return Pointer(view, pointer.space, pointer.offset // dtype.size)
    elif dtype and holds(dtype, tensor.dtype):
        return replace(pointer, tensor=replace(tensor, dtype=dtype), to="elements")
    elif vector and not vector.size % tensor.dtype.size:
        return replace(pointer, to=vector)
    refuse(node, f"a view of {tensor.dtype} as another type")
