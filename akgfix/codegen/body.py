"""Print the items of a mapped schedule. A subclass says what a vector is in its language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from akgfix.codegen import scalars
from akgfix.codegen.stores import NAN_AT_ZERO, store_of
from akgfix.ir.conditions import multiples_in
from akgfix.ir.dtypes import FLOAT64, DType
from akgfix.ir.expr import (
    Call,
    Const,
    Coordinate,
    Expr,
    Load,
    call,
    cast,
    children,
    data_values,
    walk,
)
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Data, Guard, Index, Var, constant, ravel, tighten
from akgfix.ir.store import Store
from akgfix.mapping.schedule import Item, Loop, Space
from akgfix.ops.base import identity
from akgfix.support.errors import UnsupportedError

UNPRINTABLE = "the mapped schedule holds work that cannot be printed"


@dataclass(frozen=True, slots=True)
class Value:
    text: str
    dtype: DType
    vector: bool = False
    mask_size: int = 0  # bytes per lane, where a vector of booleans is held as masks


@dataclass(frozen=True, slots=True)
class Piece:
    """The lanes from `lane` of a reference, moved by one access of `width` elements."""

    lane: int
    width: int
    pointer: str
    condition: str  # empty for always
    aligned: bool  # its offset is known to be a multiple of its width


class Lines:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def add(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    @contextmanager
    def block(self, header: str = "") -> Iterator[None]:
        self.add(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")


class BodyPrinter(ABC):
    def __init__(self, out: Lines, names: Mapping[str, str]) -> None:
        self.out, self.names = out, names
        self.lanes, self._lane = 1, ""  # of the items at hand, and the name of their loop
        self._count = 0
        self.largest_index = 0  # a bound on every index printed, and on its partial sums
        # By what a value is, so that items share work.
        self._known: dict[tuple[object, ...], Value] = {}
        self._versions: Counter[str] = (
            Counter()
        )  # the stores to each tensor, which outdate its loads
        self._values: dict[Expr, Value] = {}  # of the item at hand

    @abstractmethod
    def vector_call(self, node: Call, args: Sequence[Value]) -> Value: ...

    @abstractmethod
    def vector_of(self, lanes: Sequence[str], dtype: DType) -> Value: ...

    @abstractmethod
    def vector_load(self, tensor: Tensor, pieces: Sequence[Piece]) -> Value: ...

    @abstractmethod
    def vector_store(self, tensor: Tensor, pieces: Sequence[Piece], value: Value) -> None: ...

    @abstractmethod
    def add_widened(self, sums: Piece, terms: Value) -> None:
        """Add a vector of floats to as many float64 accumulators."""

    def atomic(self, store: Store, piece: Piece, value: str) -> None:
        """Combine one value with a cell that other threads update too."""
        raise AssertionError("only a GPU has atomic items")

    def declare(self, tensor: Tensor, space: Space) -> None:
        if space != "private":
            raise UnsupportedError(UNPRINTABLE)
        ctype, name = scalars.memory_type(tensor.dtype), self.names[tensor.name]
        self.out.add(f"{ctype} {name}[{tensor.size}] __attribute__((aligned(64)));")

    def barrier(self) -> None:
        raise UnsupportedError(UNPRINTABLE)

    def extreme_lane(self, step: Call, value: Value) -> Value | None:
        """The greatest or least of the lanes, if there is a quicker way than one by one."""
        return None

    def as_one_step(self, loop: Loop) -> bool:
        """Print a whole loop without looping, if the language has a better way to do its work."""
        return False

    def lane(self, value: Value, number: int | str) -> str:
        return f"{value.text}[{number}]" if value.vector else value.text

    def fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def scalar(self, text: str, dtype: DType) -> Value:
        name = self.fresh()
        self.out.add(f"const {scalars.value_type(dtype)} {name} = {text};")
        return Value(name, dtype)

    def print_items(self, items: Sequence[Item], lane: Var | None) -> None:
        """Each item in turn, on all the lanes at once."""
        self.lanes, self._lane = (lane.extent, lane.name) if lane else (1, "")
        self.out.add(f"/* {', '.join(dict.fromkeys(item.statement.name for item in items))} */")
        self._straight([(item, store_of(item)) for item in items])

    def condition(self, item: Item) -> Value:
        """Whether data lets the item happen. That must not depend on its lane."""
        when = store_of(item).when
        assert when
        self.lanes, self._known = 1, {}
        return self._evaluated(when, item)

    def _evaluated(self, root: Expr, item: Item) -> Value:
        self._values = {}
        for node in walk([root]):
            self._values[node] = self._value(node, item)
        return self._values[root]

    def _straight(self, stores: list[tuple[Item, Store]]) -> None:
        """Stores wait until a load needs them. A lane reads what it has just produced directly."""
        self._known, lanes = {}, self.lanes
        pending: list[tuple[Item, Store, dict[Expr, Value], Value]] = []
        unstored: set[str] = set()

        def flush() -> None:
            for item, store, self._values, value in pending:
                self._store(item, store, value)
            pending.clear()
            unstored.clear()

        # Data that ends a loop, or drops a whole group, spares all the work.
        when = stores[0][1].when if len(stores) == 1 else None
        if when and not (test := self._evaluated(when, stores[0][0])).vector:
            with self.out.block(f"if ({test.text})"):
                self._straight([(stores[0][0], replace(stores[0][1], when=None))])
            return
        for item, store in stores:
            value_node = self._stored_value(item, store)
            loads = [n for n in walk([*store.roots, value_node]) if isinstance(n, Load)]
            stale = (x for x in loads if x.tensor.name in unstored)
            if any(self._key(x, item) not in self._known for x in stale):
                flush()
            self._values = {}
            widens = lanes > 1 and _adds_widened(item, store)
            for node in walk(children(store.value) if widens else store.roots):
                self._values[node] = self._value(node, item)
            if widens:
                (terms,) = children(store.value)
                (sums,) = self._pieces("PUT", Load(store.tensor, store.point), item, lanes)
                self.add_widened(sums, self._values[terms])
                continue
            if item.folds and lanes > 1:
                self._values[store.value] = self._fold(store)
            for node in walk([value_node]):
                if node not in self._values:
                    self._values[node] = self._value(node, item)
            value = self._values[value_node]
            pending.append((item, store, self._values, value))
            unstored.add(store.tensor.name)
            self._versions[store.tensor.name] += 1
            if not store.when and item.update == "plain":
                self._known[self._key(Load(store.tensor, store.point), item)] = value
        flush()

    @staticmethod
    def _stored_value(item: Item, store: Store) -> Expr:
        dtype = store.tensor.dtype
        if not store.combine or item.update == "atomic":
            return cast(store.value, dtype)
        before = cast(Load(store.tensor, store.point), store.value.dtype)
        return cast(call(store.combine, before, store.value), dtype)

    def _fold(self, store: Store) -> Value:
        value, dtype = self._values[store.value], store.value.dtype
        assert store.combine
        step = Call(store.combine, (store.value, store.value), dtype)
        if not store.when and (extreme := self.extreme_lane(step, value)):
            return extreme
        total = Value(scalars.literal(identity(store.combine, dtype), dtype), dtype)
        for lane in range(self.lanes):
            combined = scalars.primitive(step, [total.text, self.lane(value, lane)])
            if store.when:
                combined = (
                    f"{self.lane(self._values[store.when], lane)} ? ({combined}) : {total.text}"
                )
            total = self.scalar(combined, dtype)
        return total

    def _key(self, node: Expr, item: Item) -> tuple[object, ...]:
        if isinstance(node, Load):
            address = item.placed(ravel(node.point, node.tensor.shape))
            guard = item.placed_guard(node.guard)
            # Data subscripts are told apart by the item that computed them.
            computed_by = item if data_values([address]) else None
            return (
                "load",
                node.tensor.name,
                self._versions[node.tensor.name],
                address,
                guard,
                computed_by,
            )
        if isinstance(node, Call):
            return node.function, node.dtype, *(self._values[arg] for arg in node.args)
        assert isinstance(node, Coordinate)
        return "index", node.dtype, item.placed(node.index), item

    def _value(self, node: Expr, item: Item) -> Value:
        if isinstance(node, Const):
            return Value(scalars.literal(node.value, node.dtype), node.dtype)
        key = self._key(node, item)
        if key not in self._known:
            self._known[key] = self._compute(node, item)
        return self._known[key]

    def _compute(self, node: Load | Call | Coordinate, item: Item) -> Value:
        if isinstance(node, Call) and node.function == NAN_AT_ZERO:
            return self._nan_at_zero(node, item)
        if isinstance(node, Call):
            args = [self._values[arg] for arg in node.args]
            if any(arg.vector for arg in args):
                return self.vector_call(node, args)
            return self.scalar(scalars.primitive(node, [arg.text for arg in args]), node.dtype)
        if isinstance(node, Coordinate):
            index, ctype = item.placed(node.index), scalars.value_type(node.dtype)
            if not self._varies([index]):
                return self.scalar(self.text(index, 0), node.dtype)
            lanes = [f"({ctype})({self.text(index, lane)})" for lane in range(self.lanes)]
            return self.vector_of(lanes, node.dtype)
        pieces = self._pieces("AT", node, item, _width(item, node))
        if len(pieces) * pieces[0].width > 1:
            return self.vector_load(node.tensor, pieces)
        return self.scalar(scalars.from_memory(element(pieces[0]), node.dtype), node.dtype)

    def _nan_at_zero(self, node: Call, item: Item) -> Value:
        """Most lanes are known not to be at zero, so the index never becomes a vector."""
        position, elsewhere = node.args[0], self._values[node.args[1]].text
        assert isinstance(position, Coordinate)
        index = item.placed(position.index)

        def at(lane: int) -> str:
            if (0 - self._on_lane(index, lane)).is_negative:
                return elsewhere
            return f"({self.text(index, lane)} == 0 ? NAN : {elsewhere})"

        if not self._varies([index]):
            return self.scalar(at(0), node.dtype)
        return self.vector_of([at(lane) for lane in range(self.lanes)], node.dtype)

    def _store(self, item: Item, store: Store, value: Value) -> None:
        folded = item.folds and self.lanes > 1  # `when` has been applied lane by lane
        when = self._values[store.when] if store.when and not folded else None
        spread = value.vector or bool(when and when.vector)
        cell = Load(store.tensor, store.point)
        if item.update == "atomic":
            for piece in self._pieces("SHARED", cell, item, 1, when, spread=True):
                self.atomic(store, piece, self.lane(value, piece.lane))
            return
        pieces = self._pieces("PUT", cell, item, item.widths[-1], when, spread)
        if len(pieces) * pieces[0].width > 1:
            self.vector_store(store.tensor, pieces, value)
        else:
            stored = scalars.to_memory(value.text, store.tensor.dtype)
            self.out.add(guarded_line(pieces[0], f"*{pieces[0].pointer} = {stored};"))

    def _pieces(
        self,
        macro: str,
        cell: Load,
        item: Item,
        width: int,
        when: Value | None = None,
        spread: bool = False,
    ) -> list[Piece]:
        address = item.placed(ravel(cell.point, cell.tensor.shape))
        guard = item.placed_guard(cell.guard)
        count = self.lanes if width > 1 or spread or self._varies([address, *guard]) else 1
        pieces = []
        for lane in range(0, count, width):
            tests = [self.test(guard, lane), self.lane(when, lane) if when else ""]
            offset = self.text(address, lane)
            pointer = f"{macro}({self.names[cell.tensor.name]}, {offset}, {width})"
            aligned = self._on_lane(address, lane) % width == Index()
            pieces.append(Piece(lane, width, pointer, " && ".join(filter(None, tests)), aligned))
        return pieces

    def _varies(self, indices: Iterable[Index]) -> bool:
        return self.lanes > 1 and any(self._lane in index.loops for index in indices)

    def _on_lane(self, index: Index, lane: int | None) -> Index:
        return (
            index
            if lane is None or self.lanes == 1
            else index.substitute({self._lane: constant(lane)})
        )

    def text(self, index: Index, lane: int | None = None) -> str:
        def leaf(atom: Var | Data) -> str:
            if isinstance(atom, Var):
                return atom.name
            value = self.lane(self._values[atom.value], lane or 0)
            return f"clamp({value}, {scalars.size_in_c(atom.extent)})"

        self.largest_index = max(self.largest_index, index.magnitude)
        return scalars.index_text(self._on_lane(index, lane), leaf)

    def test(self, guard: Guard, lane: int | None = None) -> str:
        kept = tighten(self._on_lane(index, lane) for index in guard)
        return " && ".join(self._not_negative(index, lane) for index in kept)

    def _not_negative(self, index: Index, lane: int | None) -> str:
        """As a person would write it: `i <= 3`, for `3 - i >= 0`."""
        above = Index(tuple(term for term in index.terms if term[1] > 0))
        if multiples := multiples_in((index,)):
            return f"({scalars.size_in_c(multiples[0][0])}) % {multiples[0][1]} == 0"
        if not index.terms:
            return f"{self.text(index)} >= 0"
        if not above.terms:
            return f"{self.text(index.const - index, lane)} <= {self.text(constant(index.const))}"
        return f"{self.text(above, lane)} >= {self.text(above - index, lane)}"


def element(piece: Piece) -> str:
    """The stored element under a piece of width 1, or zero outside its guard."""
    return f"({piece.condition} ? *{piece.pointer} : 0)" if piece.condition else f"*{piece.pointer}"


def guarded_line(piece: Piece, line: str) -> str:
    return f"if ({piece.condition}) {line}" if piece.condition else line


def _width(item: Item, load: Load) -> int:
    return item.read_widths.get((load.tensor.name, load.point, load.guard), 1)


def _adds_widened(item: Item, store: Store) -> bool:
    """It adds a vector of narrower floats to as many float64 accumulators."""
    value = store.value
    if store.combine != "add" or store.when or store.tensor == item.statement.write.tensor:
        return False
    if store.tensor.dtype != FLOAT64 or item.widths[-1] != (item.lane.extent if item.lane else 0):
        return False
    is_cast = isinstance(value, Call) and value.function == "cast" and value.dtype == FLOAT64
    return is_cast and all(
        term.dtype.is_float and term.dtype != FLOAT64 for term in children(value)
    )
