"""Print the items of a mapped schedule. A subclass says what a vector is in its language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from akgfix.codegen import scalars
from akgfix.codegen.lines import Lines, Piece, Value, Values, element, guarded_line
from akgfix.codegen.stores import NAN_AT_ZERO, positions_of, store_of, stored_value, widened_terms
from akgfix.ir.conditions import multiples_in
from akgfix.ir.dtypes import DType
from akgfix.ir.expr import Call, Const, Coordinate, Expr, Load, data_values, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Data, Guard, Index, Var, constant, ravel, tighten
from akgfix.ir.sizes import nominal
from akgfix.ir.store import Store
from akgfix.mapping.schedule import Item, Loop, Space
from akgfix.ops.base import identity
from akgfix.support.errors import UnsupportedError

UNPRINTABLE = "the mapped schedule holds work that cannot be printed"


@dataclass
class _Run:
    """Items with no other node between them. Each value is computed once, and has one name."""

    lane: str = ""
    lanes: int = 1
    known: dict[tuple[object, ...], Values] = field(default_factory=dict)  # by what they are
    stores: Counter[str] = field(default_factory=Counter)  # each outdates its tensor's loads
    latest: dict[str, Values] = field(default_factory=dict)  # what was stored last, by tensor


class BodyPrinter(ABC):
    def __init__(self, out: Lines, names: Mapping[str, str]) -> None:
        self.out, self.names = out, names
        self.lanes = 1  # of one vector of the language
        self._count, self._run = 0, _Run()
        self._values: dict[Expr, Values] = {}  # of the item at hand

    @abstractmethod
    def vector_calls(self, node: Call, registers: Sequence[Sequence[Value]]) -> Values:
        """The call on each register's arguments."""

    @abstractmethod
    def vector_of(self, lanes: Sequence[str], dtype: DType) -> Value: ...

    @abstractmethod
    def vector_load(self, tensor: Tensor, pieces: Sequence[Piece]) -> Values:
        """The pieces fill one vector, or else one piece fills several."""

    @abstractmethod
    def vector_store(self, item: Item, pieces: Sequence[Piece], values: Values) -> None:
        """The pieces hold one vector, or else one piece holds several."""

    @abstractmethod
    def add_widened(self, sums: Piece, terms: Value) -> None:
        """Add a vector of floats to as many float64 accumulators."""

    def atomic(self, store: Store, piece: Piece, value: str) -> None:
        """Combine one value with a cell that other threads update too."""
        raise UnsupportedError(UNPRINTABLE)

    def declare(self, tensor: Tensor, space: Space) -> None:
        if space != "private":
            raise UnsupportedError(UNPRINTABLE)
        ctype, name = scalars.memory_type(tensor.dtype), self.names[tensor.name]
        self.out.add(f"{ctype} {name}[{tensor.size}] __attribute__((aligned(64)));")

    def barrier(self) -> None:
        raise UnsupportedError(UNPRINTABLE)

    def shuffled(self, loop: Loop) -> None:
        """Print a loop that transposes a square block in registers."""
        raise UnsupportedError(UNPRINTABLE)

    def extreme_lane(self, step: Call, value: Value) -> Value | None:
        """The greatest or least of the lanes, if there is a quicker way than one by one."""
        return None

    def offset_lanes(self, first: str, offsets: Sequence[int], dtype: DType) -> Value | None:
        """An integer plus each offset, if there is a quicker way than one by one."""
        return None

    def lane(self, value: Value, number: int | str) -> str:
        return f"{value.text}[{number}]" if value.vector else value.text

    def fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def scalar(self, text: str, dtype: DType) -> Value:
        name = self.fresh()
        self.out.add(f"const {scalars.value_type(dtype)} {name} = {text};")
        return Value(name, dtype)

    def print_items(self, items: Sequence[Item], loop: Loop | None) -> None:
        """Each item in turn, on all the lanes of the loop at once."""
        self._run = _Run(loop.var.name, loop.var.static_extent) if loop else _Run()
        self.lanes = (loop and loop.register) or self._run.lanes
        self.out.add(f"/* {', '.join(dict.fromkeys(item.statement.name for item in items))} */")
        stores = [(item, store_of(item)) for item in items]
        (item, store), *others = stores
        tests = self._evaluated(store.when, item, {}) if store.when and not others else ()
        if len(set(tests)) == 1 and not tests[0].vector:  # it drops the whole group, or none of it
            with self.out.block(f"if ({tests[0].text})"):
                self._straight([(item, replace(store, when=None))])
        else:
            self._straight(stores)

    def condition(self, item: Item) -> Value:
        """Whether data lets the item happen. That must not depend on its lane."""
        when = store_of(item).when
        assert when
        self.lanes, self._run = 1, _Run()
        return self._evaluated(when, item, {})[0]

    @property
    def _firsts(self) -> range:
        """The first lane of each register."""
        return range(0, self._run.lanes, self.lanes)

    def _in_all(self, value: Value) -> Values:
        return (value,) * len(self._firsts)

    def _lane_of(self, values: Values, number: int) -> str:
        return self.lane(values[number // self.lanes], number % self.lanes)

    def _evaluated(self, root: Expr, item: Item, given: dict[Expr, Values]) -> Values:
        self._values = given
        for node in walk([root]):
            if node not in given:
                given[node] = self._value(node, item)
        return given[root]

    def _straight(self, stores: Sequence[tuple[Item, Store]]) -> None:
        run = self._run
        pending: list[tuple[Item, Store, dict[Expr, Values], Values]] = []
        for item, store in stores:
            given: dict[Expr, Values] = {}
            if terms := widened_terms(item, store, self.lanes):
                values = self._evaluated(terms, item, given)
                sums = self._pieces("PUT", Load(store.tensor, store.point), item, self.lanes)
                for piece, value in zip(sums, values, strict=True):
                    self.add_widened(piece, value)
                run.latest.pop(store.tensor.name, None)
            else:
                for root in store.roots:
                    self._evaluated(root, item, given)
                if item.folds and run.lanes > 1:
                    given[store.value] = (self._fold(store),)
                values = self._evaluated(stored_value(item, store), item, given)
                pending.append((item, store, given, values))
                run.latest[store.tensor.name] = values
            run.stores[store.tensor.name] += 1
            if not item.waits:
                for waiting in pending:
                    self._store(*waiting)
                pending.clear()

    def _fold(self, store: Store) -> Value:
        (value,), dtype = self._values[store.value], store.value.dtype
        assert store.combine
        step = Call(store.combine, (store.value, store.value), dtype)
        if not store.when and (extreme := self.extreme_lane(step, value)):
            return extreme
        total = Value(scalars.literal(identity(store.combine, dtype), dtype), dtype)
        for lane in range(self.lanes):
            combined = scalars.primitive(step, [total.text, self.lane(value, lane)])
            if store.when:
                test = self._lane_of(self._values[store.when], lane)
                combined = f"{test} ? ({combined}) : {total.text}"
            total = self.scalar(combined, dtype)
        return total

    def _key(self, node: Load | Call | Coordinate, item: Item) -> tuple[object, ...]:
        if isinstance(node, Call):
            return node.function, node.dtype, *(self._values[arg] for arg in node.args)
        if isinstance(node, Coordinate):
            return "index", node.dtype, item.placed(node.index), item
        name, address = node.tensor.name, item.placed(ravel(node.point, node.tensor.shape))
        # Data subscripts are told apart by the item that computed them.
        computed_by = item if data_values([address]) else None
        guard = item.placed_guard(node.guard)
        return "load", name, self._run.stores[name], address, guard, computed_by

    def _value(self, node: Expr, item: Item) -> Values:
        if isinstance(node, Const):
            return self._in_all(Value(scalars.literal(node.value, node.dtype), node.dtype))
        key, known = self._key(node, item), self._run.known
        if key not in known:
            known[key] = self._compute(node, item)
        return known[key]

    def _compute(self, node: Load | Call | Coordinate, item: Item) -> Values:
        if isinstance(node, Load):
            return self._load(node, item)
        if isinstance(node, Coordinate):
            index, ctype = item.placed(node.index), scalars.value_type(node.dtype)
            if not self._varies([index]):
                return self._in_all(self.scalar(self.text(index, 0), node.dtype))
            lanes = [f"({ctype})({self.text(index, n)})" for n in range(self._run.lanes)]
            if node.dtype.is_integer and isinstance(step := index.step(self._run.lane), int):
                offsets = [step * n for n in range(self.lanes)]
                quick = [self.offset_lanes(lanes[n], offsets, node.dtype) for n in self._firsts]
                if all(quick):
                    return tuple(filter(None, quick))
            return self._vectors_of(lanes, node.dtype)
        if node.function == NAN_AT_ZERO:
            return self._nan_at_zero(node, item)
        registers = list(zip(*(self._values[arg] for arg in node.args), strict=True))
        vectors = [args for args in dict.fromkeys(registers) if any(arg.vector for arg in args)]
        made = dict(zip(vectors, self.vector_calls(node, vectors) if vectors else (), strict=True))
        for args in (args for args in dict.fromkeys(registers) if args not in made):
            made[args] = self.scalar(scalars.primitive(node, [a.text for a in args]), node.dtype)
        return tuple(made[args] for args in registers)

    def _vectors_of(self, lanes: Sequence[str], dtype: DType) -> Values:
        return tuple(self.vector_of(lanes[n : n + self.lanes], dtype) for n in self._firsts)

    def _load(self, node: Load, item: Item) -> Values:
        position = positions_of(item).get((node.tensor.name, node.point, node.guard))
        if position in item.forwarded and (stored := self._run.latest.get(node.tensor.name)):
            return stored
        pieces = self._pieces("AT", node, item, 1 if position is None else item.widths[position])
        values = Values()
        for own in self._by_register(pieces):
            if own[0].width > 1 or len({(piece.pointer, piece.condition) for piece in own}) > 1:
                values += self.vector_load(node.tensor, own)
            else:
                values += (
                    self.scalar(scalars.from_memory(element(own[0]), node.dtype), node.dtype),
                )
        return self._in_all(values[0]) if len(values) == 1 else values

    def _by_register(self, pieces: Sequence[Piece]) -> list[list[Piece]]:
        """Each counts its lanes from the first of its register."""
        count = max(self.lanes // pieces[0].width, 1)
        rebased = [replace(piece, lane=piece.lane % self.lanes) for piece in pieces]
        return [rebased[n : n + count] for n in range(0, len(pieces), count)]

    def _nan_at_zero(self, node: Call, item: Item) -> Values:
        """Most lanes are known not to be at zero, so the index never becomes a vector."""
        position, elsewhere = node.args[0], self._values[node.args[1]][0].text
        assert isinstance(position, Coordinate)
        index = item.placed(position.index)

        def at(lane: int) -> str:
            if (0 - self._on_lane(index, lane)).is_negative:
                return elsewhere
            return f"({self.text(index, lane)} == 0 ? NAN : {elsewhere})"

        if not self._varies([index]):
            return self._in_all(self.scalar(at(0), node.dtype))
        return self._vectors_of([at(lane) for lane in range(self._run.lanes)], node.dtype)

    def _store(self, item: Item, store: Store, given: dict[Expr, Values], values: Values) -> None:
        self._values = given
        folded = item.folds and self.lanes > 1  # `when` has been applied lane by lane
        when = given[store.when] if store.when and not folded else ()
        spread = any(len(set(one)) > 1 or one[0].vector for one in (values, when) if one)
        cell = Load(store.tensor, store.point)
        if item.update == "atomic":
            for piece in self._pieces("SHARED", cell, item, 1, when, spread=True):
                self.atomic(store, piece, self._lane_of(values, piece.lane))
            return
        first, *others = pieces = self._pieces("PUT", cell, item, item.widths[-1], when, spread)
        if not others and first.width == 1:
            stored = scalars.to_memory(values[0].text, store.tensor.dtype)
            self.out.add(guarded_line(first, f"*{first.pointer} = {stored};"))
            return
        count = max(first.width // self.lanes, 1)
        for n, own in enumerate(self._by_register(pieces)):
            self.vector_store(item, own, values[n * count : (n + 1) * count])

    def _pieces(
        self,
        macro: str,
        cell: Load,
        item: Item,
        width: int,
        when: Values = (),
        spread: bool = False,
    ) -> list[Piece]:
        address = item.placed(ravel(cell.point, cell.tensor.shape))
        guard = item.placed_guard(cell.guard)
        count = self._run.lanes if width > 1 or spread or self._varies([address, *guard]) else 1
        pieces = []
        for lane in range(0, count, width):
            tests = [self.test(guard, lane), self._lane_of(when, lane) if when else ""]
            pointer = (
                f"{macro}({self.names[cell.tensor.name]}, {self.text(address, lane)}, {width})"
            )
            pieces.append(Piece(lane, width, pointer, " && ".join(filter(None, tests))))
        return pieces

    def _varies(self, indices: Iterable[Index]) -> bool:
        return any(self._run.lane in index.loops for index in indices)

    def _on_lane(self, index: Index, lane: int | None) -> Index:
        return index if lane is None else index.substitute({self._run.lane: constant(lane)})

    def text(self, index: Index, lane: int | None = None) -> str:
        def leaf(atom: Var | Data) -> str:
            if isinstance(atom, Var):
                return atom.name
            value = self._lane_of(self._values[atom.value], lane or 0)
            return f"clamp({value}, {scalars.size_in_c(atom.extent)})"

        return scalars.index_text(self._on_lane(index, lane), leaf)

    def test(self, guard: Guard, lane: int | None = None) -> str:
        kept = tighten(self._on_lane(index, lane) for index in guard)
        return " && ".join(self._not_negative(index, lane) for index in kept)

    def _not_negative(self, index: Index, lane: int | None) -> str:
        """As a person would write it: `i <= 3`, for `3 - i >= 0`."""
        above = Index(tuple(term for term in index.terms if nominal(term[1]) > 0))
        if multiples := multiples_in((index,)):
            return f"({scalars.size_in_c(multiples[0][0])}) % {multiples[0][1]} == 0"
        if not index.terms:
            return f"{self.text(index)} >= 0"
        if not above.terms:
            return f"{self.text(index.const - index, lane)} <= {self.text(constant(index.const))}"
        return f"{self.text(above, lane)} >= {self.text(above - index, lane)}"
