"""Vectors in C: GCC's and Clang's vector types, with the plan's own lanes and widths."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from akgfix.codegen import scalars
from akgfix.codegen.body import BodyPrinter
from akgfix.codegen.lines import Lines, Piece, Value, Values, element, guarded_line
from akgfix.codegen.shuffles import transposition
from akgfix.ir.dtypes import BOOL, FLOAT32, DType
from akgfix.ir.expr import Call
from akgfix.ir.graph import Tensor
from akgfix.ir.index import constant
from akgfix.mapping.schedule import Item, Loop, items
from akgfix.poly.program import Access

# Past this size compilers take comparisons apart into one line of code per lane.
_LARGEST_MASK = 64
_LIBRARY = frozenset("exp expm1 log erf sin cos tanh asin acos atan asinh acosh pow atan2".split())  # noqa: SIM905

_STEPS = {"expf": 6, "tanhf": 9}  # of our own, in include/functions.h


class CPrinter(BodyPrinter):
    def __init__(self, out: Lines, names: Mapping[str, str]) -> None:
        super().__init__(out, names)
        self.definitions: dict[str, str] = {}
        self._encodings: dict[str, str] = {}  # of halves: the variable that each was decoded from

    def shuffled(self, loop: Loop) -> None:
        (copy,), side = items(loop.body), loop.var.static_extent
        source, target = copy.accesses
        ctype = self.type(scalars.memory_type(source.tensor.dtype), source.tensor.dtype.size, side)

        def vector(macro: str, access: Access, step: int, lane: int) -> str:
            assert copy.lane
            at = {loop.var.name: constant(step), copy.lane.name: constant(lane)}
            offset = self.text(copy.placed(access.address).substitute(at))
            return f"*({ctype} *){macro}({self.names[access.tensor.name]}, {offset}, {side})"

        mask = self.type(f"int{8 * source.tensor.dtype.size}_t", source.tensor.dtype.size, side)
        rows = [self._named(ctype, vector("AT", source, n, 0)) for n in range(side)]
        for shuffles in transposition(side, source.tensor.dtype.size):
            rows = [
                self._named(
                    ctype, f"SHUFFLE({mask}, {rows[a]}, {rows[b]}, {', '.join(map(str, picks))})"
                )
                for a, b, picks in shuffles
            ]
        for n, row in enumerate(rows):
            self.out.add(f"{vector('PUT', target, 0, n)} = {row};")

    def extreme_lane(self, step: Call, value: Value) -> Value | None:
        if step.function not in ("max", "min") or not value.vector or value.mask_size:
            return None
        mask = self._mask_type(_size(value.dtype))
        for bit in range(self.lanes.bit_length() - 1):
            swapped = ", ".join(str(lane ^ 1 << bit) for lane in range(self.lanes))
            other = self._define(
                f"SHUFFLE({mask}, {value.text}, {value.text}, {swapped})", value.dtype
            )
            value = self._call(step, [value, other])
        return self.scalar(self.lane(value, 0), value.dtype)

    def type(self, ctype: str, size: int, lanes: int = 0) -> str:
        lanes = lanes or self.lanes
        name = f"{ctype.removesuffix('_t')}x{lanes}"
        self.definitions[name] = f"VECTOR({ctype}, {name}, {size * lanes})"
        return name

    def _values_type(self, dtype: DType) -> str:
        return self.type(scalars.value_type(dtype), _size(dtype))

    def _mask_type(self, size: int) -> str:
        return self.type(f"int{8 * size}_t", size)

    def _define(self, text: str, dtype: DType, mask_size: int = 0) -> Value:
        name = self.fresh()
        ctype = self._mask_type(mask_size) if mask_size else self._values_type(dtype)
        self.out.add(f"const {ctype} {name} = {text};")
        return Value(name, dtype, True, mask_size)

    def lane(self, value: Value, number: int | str) -> str:
        if value.mask_size:
            return f"({value.text}[{number}] & 1)"
        return f"{value.text}[{number}]" if value.vector else value.text

    def vector_of(self, lanes: Sequence[str], dtype: DType) -> Value:
        return self._define(f"{{{', '.join(lanes)}}}", dtype)

    def offset_lanes(self, first: str, offsets: Sequence[int], dtype: DType) -> Value:
        steps = f"({self._values_type(dtype)}){{{', '.join(map(str, offsets))}}}"
        return self._define(f"{first} + {steps}", dtype)

    def _spread(self, value: Value) -> str:
        """A number on every lane. Subtracting zero changes nothing, not even -0.0."""
        return (
            value.text
            if value.vector
            else f"({value.text} - ({self._values_type(value.dtype)}){{0}})"
        )

    def _mask(self, value: Value, size: int) -> str:
        if not value.vector:
            return f"(({self._mask_type(size)}){{0}} - (int{8 * size}_t){value.text})"
        text, now = value.text, value.mask_size
        while now != size:  # GCC takes a conversion of several steps apart into lanes
            now = now * 2 if now < size else now // 2
            text = f"CONVERT({text}, {self._mask_type(now)})"
        return text

    def vector_calls(self, node: Call, registers: Sequence[Sequence[Value]]) -> Values:
        dtype = node.dtype
        if node.function in _LIBRARY and dtype.is_float and self.lanes * _size(dtype) >= 16:
            return self._library_calls(node, registers)
        return tuple(self._call(node, args) for args in registers)

    def _library_calls(self, node: Call, registers: Sequence[Sequence[Value]]) -> Values:
        """The registers take turns at each step of our own functions, so that they overlap."""
        dtype, operands = node.dtype, {}
        routine = node.function if dtype.size == 8 else f"{node.function}f"
        for args in registers:
            name = self.fresh()
            vectors = [a if a.vector else self._define(self._spread(a), dtype) for a in args]
            operands[name] = ", ".join([name, *(vector.text for vector in vectors)])
            self.out.add(f"{self._values_type(dtype)} {name};")
        if routine in _STEPS:
            lines = [f"BEGIN({name});" for name in operands]
            steps = range(_STEPS[routine])
            lines += (f"STEP({routine}, {n}, {text});" for n in steps for text in operands.values())
            lines += (f"END({routine}, {text});" for text in operands.values())
        else:
            macro = f"MATH{len(node.args)}"
            lines = [f"{macro}({routine}, {_size(dtype)}, {text});" for text in operands.values()]
        for line in lines:
            self.out.add(line)
        return tuple(self._rounded(Value(name, dtype, True)) for name in operands)

    def _call(self, node: Call, args: Sequence[Value]) -> Value:
        dtype = node.dtype
        if result := self._whole(node, args):
            return result if scalars.is_exact(node) else self._rounded(result)
        name, size = self.fresh(), 1 if dtype == BOOL else 0
        self.out.add(f"{self._mask_type(1) if size else self._values_type(dtype)} {name};")
        text = scalars.primitive(node, [self.lane(arg, "l") for arg in args])
        self.out.add(f"EACH(l, {self.lanes}) {name}[l] = {f'-({text})' if size else text};")
        return Value(name, dtype, True, size)

    def _whole(self, node: Call, args: Sequence[Value]) -> Value | None:
        """The call as operations on whole vectors, where C has them."""
        function, dtype, source = node.function, node.dtype, args[-1].dtype
        size = _size(source)
        if source == BOOL:
            return self._on_masks(node, args)
        a, b, ctype = self._spread(args[0]), self._spread(args[-1]), self._values_type(source)
        if function == "cast" and dtype != BOOL:
            if (source.is_float and dtype.name == "uint64") or scalars.rounds_twice(node):
                return None
            if step := scalars.signed_step(node):
                a = f"CONVERT({a}, {self._values_type(step)})"
            return self._define(f"CONVERT({a}, {self._values_type(dtype)})", dtype)
        if function in scalars.ARITHMETIC or (function == "div" and dtype.is_float):
            return self._define(f"{a} {scalars.ARITHMETIC.get(function, '/')} {b}", dtype)
        if function == "neg":
            return self._define(f"-{a}", dtype)
        bits = self._mask_type(size)
        if function == "abs" and dtype.is_float:
            return self._define(f"({ctype})(({bits}){a} & INT{8 * size}_MAX)", dtype)
        if size * self.lanes > _LARGEST_MASK:
            return None
        if function == "cast":
            return self._define(f"({bits})({a} != 0)", BOOL, size)
        if function in scalars.COMPARISONS:
            return self._define(f"({bits})({a} {scalars.COMPARISONS[function]} {b})", BOOL, size)
        if function in ("max", "min"):
            test = f"({a} {'>' if function == 'max' else '<'} {b})"
            if dtype.is_float:
                test += f" | ({a} != {a})"
            return self._define(f"BLEND({ctype}, {bits}, {test}, {a}, {b})", dtype)
        if function in scalars.CHOICES:
            test = f"{a} {scalars.CHOICES[function]} {b}"
            return self._define(f"BLEND({ctype}, {bits}, {test}, {a}, {b})", dtype)
        if function == "quotient":
            least = self._spread(Value(scalars.literal(dtype.lowest, dtype), dtype))
            test, quotient = f"({b} == 0) & ({a} != {a})", f"{a} / ({b} + 0)"
            text = f"BLEND({ctype}, {bits}, {test}, {least}, {quotient})"
            if not args[1].vector:  # one branch then spares all lanes the test
                text = f"{args[1].text} != 0 ? ({ctype})({a} / {b}) : {text}"
            return self._define(text, dtype)
        if function == "select":
            test, then = self._mask(args[0], size), self._spread(args[1])
            return self._define(f"BLEND({ctype}, {bits}, {test}, {then}, {b})", dtype)
        return None

    def _on_masks(self, node: Call, args: Sequence[Value]) -> Value | None:
        size = max(arg.mask_size for arg in args)
        if node.function == "cast":
            ones = f"-{self._mask(args[0], _size(node.dtype))}"
            return self._define(f"CONVERT({ones}, {self._values_type(node.dtype)})", node.dtype)
        if node.function == "not":
            return self._define(f"~{args[0].text}", BOOL, size)
        if node.function in ("and", "or"):
            symbol = " & " if node.function == "and" else " | "
            return self._define(symbol.join(self._mask(arg, size) for arg in args), BOOL, size)
        return None

    def _rounded(self, value: Value) -> Value:
        if not scalars.is_half(value.dtype):
            return value
        return self._decoded(self._encoded(value), value.dtype)

    def _encoded(self, value: Value) -> str:
        """A variable with the lanes as memory holds them."""
        if value.vector and value.text in self._encodings:
            return self._encodings[value.text]
        dtype, name = value.dtype, self.fresh()
        ctype = self.type(scalars.memory_type(dtype), dtype.size)
        if scalars.is_half(dtype):
            source = value if value.vector else self._define(self._spread(value), FLOAT32)
            self.out.add(f"{ctype} {name}; encode_{dtype}(&{name}, &{source.text}, {self.lanes});")
        else:
            text = f"({ctype})-{self._mask(value, 1)}" if dtype == BOOL else self._spread(value)
            self.out.add(f"const {ctype} {name} = {text};")
        return name

    def _decoded(self, stored: str, dtype: DType) -> Value:
        if dtype == BOOL:
            return self._define(f"({self._mask_type(1)})({stored} != 0)", BOOL, 1)
        if not scalars.is_half(dtype):
            return Value(stored, dtype, True)
        name = self.fresh()
        self._encodings[name] = stored
        self.out.add(
            f"{self._values_type(dtype)} {name}; decode_{dtype}(&{name}, &{stored}, {self.lanes});"
        )
        return Value(name, dtype, True)

    def vector_load(self, tensor: Tensor, pieces: Sequence[Piece]) -> Values:
        dtype, name, width = tensor.dtype, self.fresh(), pieces[0].width
        whole, part = (
            self._memory_type(dtype, max(self.lanes, width)),
            self._memory_type(dtype, width),
        )
        if width == 1:
            self.out.add(f"const {whole} {name} = {{{', '.join(map(element, pieces))}}};")
        elif len(pieces) == 1 and not pieces[0].condition:
            self.out.add(f"const {whole} {name} = *(const {part} *){pieces[0].pointer};")
        else:
            self.out.add(f"{whole} {name} = {{0}};")
            for n, piece in enumerate(pieces):
                move = f"(({part} *)&{name})[{n}] = *(const {part} *){piece.pointer};"
                self.out.add(guarded_line(piece, move))
        if width <= self.lanes:
            return (self._decoded(name, dtype),)
        ctype = self._memory_type(dtype, self.lanes)
        parts = (f"((const {ctype} *)&{name})[{n}]" for n in range(width // self.lanes))
        return tuple(self._decoded(self._named(ctype, text), dtype) for text in parts)

    def _memory_type(self, dtype: DType, lanes: int) -> str:
        return self.type(scalars.memory_type(dtype), dtype.size, lanes)

    def _named(self, ctype: str, text: str) -> str:
        name = self.fresh()
        self.out.add(f"const {ctype} {name} = {text};")
        return name

    def _joined(self, parts: Sequence[str], dtype: DType) -> str:
        """One variable with the lanes of all of these registers."""
        if len(parts) == 1:
            return parts[0]
        lanes, half = len(parts) * self.lanes, len(parts) // 2
        low, high = self._joined(parts[:half], dtype), self._joined(parts[half:], dtype)
        ctype, picks = self._memory_type(dtype, lanes), ", ".join(map(str, range(lanes)))
        return self._named(ctype, f"JOIN({ctype}, {low}, {high}, {picks})")

    def add_widened(self, sums: Piece, terms: Value) -> None:
        terms = terms if terms.vector else self._define(self._spread(terms), terms.dtype)
        self.out.add(f"add_widened({sums.pointer}, &{terms.text}, {self.lanes});")

    def vector_store(self, item: Item, pieces: Sequence[Piece], values: Values) -> None:
        dtype = item.write.tensor.dtype
        parts = [self._encoded(value) for value in values]
        # Joining halves costs more than a second store, and a streamed vector must be aligned.
        if parts[1:] and (item.streams or scalars.is_half(dtype)):
            ctype = self._memory_type(dtype, self.lanes)
            for n, part in enumerate(parts):
                at = f"{pieces[0].pointer} + {n * self.lanes}"
                line = f"STREAM({ctype}, {at}, {part});"
                line = line if item.streams else f"*({ctype} *)({at}) = {part};"
                self.out.add(guarded_line(pieces[0], line))
            return
        stored = self._joined(parts, dtype)
        for n, piece in enumerate(pieces):
            part = self._memory_type(dtype, piece.width)
            source = stored if len(pieces) == 1 else f"((const {part} *)&{stored})[{n}]"
            if piece.width == 1:
                line = f"*{piece.pointer} = {stored}[{n}];"
            elif item.streams:
                line = f"STREAM({part}, {piece.pointer}, {source});"
            else:
                line = f"*({part} *){piece.pointer} = {source};"
            self.out.add(guarded_line(piece, line))


def _size(dtype: DType) -> int:
    """Bytes per lane while a value is computed."""
    return FLOAT32.size if scalars.is_half(dtype) else dtype.size
