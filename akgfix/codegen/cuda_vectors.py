"""Vectors in CUDA: a thread holds its lanes in registers, and moves up to 16 bytes at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from akgfix.codegen import scalars
from akgfix.codegen.body import BodyPrinter
from akgfix.codegen.lines import Lines, Piece, Value, Values, element, guarded_line
from akgfix.ir.dtypes import BOOL, FLOAT16, DType
from akgfix.ir.expr import Call
from akgfix.ir.graph import Tensor
from akgfix.ir.store import Store
from akgfix.mapping.schedule import Item, Space, room_for

_WIDEST = 16  # bytes
_INTEGERS = {"int32": "int", "uint32": "unsigned", "uint64": "unsigned long long"}
# CUDA's own atomics, with the type that each takes. A sum has the same bits signed or unsigned.
_NATIVE = {
    "add": (
        "atomicAdd",
        {**_INTEGERS, "int64": _INTEGERS["uint64"], "float32": "float", "float64": "double"},
    ),
    "max": ("atomicMax", {**_INTEGERS, "int64": "long long"}),
    "min": ("atomicMin", {**_INTEGERS, "int64": "long long"}),
}


class CudaPrinter(BodyPrinter):
    def __init__(self, out: Lines, names: Mapping[str, str]) -> None:
        super().__init__(out, names)
        self.private: set[str] = set()  # accumulators, which stay in registers if used one by one
        self.shared_offset = 0
        # A vector of float16 also exists as words that hold two each. nvcc drops the unused form.
        self._pairs: dict[str, str] = {}

    def declare(self, tensor: Tensor, space: Space) -> None:
        if space == "private":
            self.private.add(tensor.name)
            return super().declare(tensor, space)
        ctype, name = scalars.memory_type(tensor.dtype), self.names[tensor.name]
        self.out.add(f"{ctype} *const {name} = ({ctype} *)(shared + {self.shared_offset});")
        self.shared_offset += room_for(tensor)

    def barrier(self) -> None:
        self.out.add("__syncthreads();")

    def _words(self, text: str) -> str:
        name, count = self.fresh(), self.lanes // 2
        self.out.add(f"uint32_t {name}[{count}]; EACH(l, {count}) {name}[l] = {text};")
        return name

    def _packed(self, value: Value) -> str:
        """It rounds, if the value is not yet a float16."""
        pair = ", ".join(self.lane(value, lane) for lane in ("2 * l", "2 * l + 1"))
        return self._pairs.get(value.text) or self._words(f"to_pair({pair})")

    def _unpacked(self, words: str) -> Value:
        name = self._each("float", f"from_pair({words}[l / 2], l % 2)")
        self._pairs[name] = words
        return Value(name, FLOAT16, True)

    def _each(self, ctype: str, text: str) -> str:
        name = self.fresh()
        self.out.add(f"{ctype} {name}[{self.lanes}]; EACH(l, {self.lanes}) {name}[l] = {text};")
        return name

    def _piece_width(self, tensor: Tensor, piece: Piece) -> int:
        whole = min(piece.width, _WIDEST // tensor.dtype.size)
        return 1 if tensor.name in self.private else whole

    def vector_of(self, lanes: Sequence[str], dtype: DType) -> Value:
        name, ctype = self.fresh(), scalars.value_type(dtype)
        self.out.add(f"const {ctype} {name}[{self.lanes}] = {{{', '.join(lanes)}}};")
        return Value(name, dtype, True)

    def vector_calls(self, node: Call, registers: Sequence[Sequence[Value]]) -> Values:
        return tuple(self._call(node, args) for args in registers)

    def _call(self, node: Call, args: Sequence[Value]) -> Value:
        lanes, dtype = [self.lane(arg, "l") for arg in args], node.dtype
        if dtype != FLOAT16:
            return Value(
                self._each(scalars.value_type(dtype), scalars.primitive(node, lanes)), dtype, True
            )
        if node.function in scalars.ARITHMETIC:  # which rounds as float32 and then float16 would
            a, b = map(self._packed, args)
            return self._unpacked(self._words(f"{node.function}_pair({a}[l], {b}[l])"))
        value = Value(self._each("float", scalars.unrounded(node, lanes)), dtype, True)
        return value if scalars.is_exact(node) else self._unpacked(self._packed(value))

    def vector_load(self, tensor: Tensor, pieces: Sequence[Piece]) -> Values:
        dtype, name = tensor.dtype, self.fresh()
        zeroed = " = {0}" if any(piece.condition and piece.width > 1 for piece in pieces) else ""
        self.out.add(f"{scalars.memory_type(dtype)} {name}[{self.lanes}]{zeroed};")
        for piece in pieces:
            if piece.width == 1:
                self.out.add(f"{name}[{piece.lane}] = {element(piece)};")
            else:
                self._move("load", tensor, piece, name)
        if dtype == FLOAT16:
            return (self._unpacked(self._words(f"pair_at({name} + 2 * l)")),)
        if dtype == BOOL or scalars.is_half(dtype):
            name = self._each(scalars.value_type(dtype), scalars.from_memory(f"{name}[l]", dtype))
        return (Value(name, dtype, True),)

    def vector_store(self, item: Item, pieces: Sequence[Piece], values: Values) -> None:
        tensor, (value,) = item.write.tensor, values
        dtype, name = tensor.dtype, value.text
        if dtype == FLOAT16:
            words, name = self._packed(value), self.fresh()
            self.out.add(f"uint16_t {name}[{self.lanes}]; memcpy({name}, {words}, sizeof {name});")
        elif scalars.is_half(dtype) or not value.vector:
            stored = scalars.to_memory(self.lane(value, "l"), dtype)
            name = self._each(scalars.memory_type(dtype), stored)
        for piece in pieces:
            if piece.width == 1:
                self.out.add(guarded_line(piece, f"*{piece.pointer} = {name}[{piece.lane}];"))
            else:
                self._move("store", tensor, piece, name)

    def _move(self, verb: str, tensor: Tensor, piece: Piece, lanes: str) -> None:
        """Move a piece between memory and the array `lanes`."""
        width = self._piece_width(tensor, piece)
        ends = [f"{lanes} + {piece.lane}" if piece.lane else lanes, piece.pointer]
        if verb == "store":
            ends.reverse()
        count, function = piece.width // width, f"{verb}{width * tensor.dtype.size}"
        if width == 1:
            line = f"EACH(l, {count}) ({ends[0]})[l] = ({ends[1]})[l];"
        elif count == 1:
            line = f"{function}({', '.join(ends)});"
        else:  # wider than a register: partial sums in float64, or a plan file's wish
            line = f"EACH(l, {count}) {function}({', '.join(f'{e} + {width} * l' for e in ends)});"
        self.out.add(guarded_line(piece, line))

    def add_widened(self, sums: Piece, terms: Value) -> None:
        self.out.add(f"EACH(l, {self.lanes}) {sums.pointer}[l] += {self.lane(terms, 'l')};")

    def atomic(self, store: Store, piece: Piece, value: str) -> None:
        dtype, combine = store.tensor.dtype, store.combine or ""
        function, types = _NATIVE.get(combine, ("", {}))
        if ctype := types.get(dtype.name):
            line = f"{function}(({ctype} *){piece.pointer}, ({ctype}){value});"
        else:
            step = Call(combine, (store.value, store.value), dtype)
            new = scalars.primitive(step, [scalars.from_memory("old", dtype), value])
            word = "unsigned long long" if dtype.size == 8 else "unsigned"
            arguments = (scalars.memory_type(dtype), word, piece.pointer)
            line = f"UPDATE({', '.join(arguments)}, {scalars.to_memory(new, dtype)});"
        self.out.add(guarded_line(piece, line))
