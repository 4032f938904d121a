"""Terms: expressions in which equal parts are one object, so that `is` compares them.

A *fold* is a call that stands for one element of a reduction. Its first operand is its body, in the
loops of a `Partition`. Its second is a load of that partition, which says which element it is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeGuard, TypeVar, cast

from akgfix.ir.arrays import np
from akgfix.ir.dtypes import BOOL, INT32, DType
from akgfix.ir.expr import PREDICATES, Call, Const, Coordinate, Expr, Load, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import ZERO, Index, Var
from akgfix.prove.arithmetic.primitives import rounded

# Each fold, to the operation that it combines with. A half_sum adds in float16, and its further
# operands are the lengths of its chains of additions, the innermost first.
FOLDS = {
    **{"sum": "add", "kahan_sum": "add", "half_sum": "add"},
    **{"product": "mul", "maximum": "max", "minimum": "min"},
}
PLAIN_FOLDS = {"add": "sum", "mul": "product", "max": "maximum", "min": "minimum"}
TESTS = PREDICATES | {"apart"}
STORED = "stored"  # its first operand, which the line numbered by the second has computed
_COMMUTATIVE = frozenset(["add", "mul", "max", "min", "fmax", "fmin", "and", "or", "eq", "apart"])
_STEPS = frozenset(["floor", "ceil", "trunc", "round", "rint", "mod", "rest", "floor_rest"])
Leaf = Load | Coordinate
Node = TypeVar("Node", bound=Expr)


@dataclass(frozen=True, slots=True)
class Partition:
    """Each point of the loops is a term of the element at `address`."""

    tensor: Tensor
    loops: tuple[Var, ...]
    address: Index

    @property
    def reduced(self) -> tuple[Var, ...]:
        return tuple(loop for loop in self.loops if loop.name not in self.address.loops)


class Terms:
    """Makes each term once."""

    def __init__(self) -> None:
        self.partitions: dict[str, Partition] = {}
        self._made: dict[object, Expr] = {}
        self._numbers: dict[Expr, int] = {}

    @property
    def count(self) -> int:
        return len(self._numbers)

    def _shared(self, key: object, node: Node) -> Node:
        shared = self._made.setdefault(key, node)
        self._numbers.setdefault(shared, len(self._numbers))
        return cast(Node, shared)

    def const(self, value: float, dtype: DType) -> Expr:
        if known := self._made.get((repr(value), dtype)):
            return known
        exact = rounded(np.array(value), dtype).item()
        return self._shared((repr(exact), dtype), Const(exact, dtype))  # -0.0 is not 0.0

    def load(self, tensor: Tensor, address: Index) -> Load:
        return self._shared((tensor.name, tensor.dtype, address), Load(tensor, (address,)))

    def coordinate(self, index: Index, dtype: DType) -> Coordinate:
        return self._shared((index, dtype), Coordinate(index, dtype))

    def call(self, function: str, *args: Expr, dtype: DType | None = None) -> Expr:
        dtype = dtype or (BOOL if function in TESTS else args[function == "select"].dtype)
        if function == "cast" and args[0].dtype == dtype:
            return args[0]
        if function in _COMMUTATIVE:
            args = tuple(sorted(args, key=lambda x: (isinstance(x, Const), self._numbers[x])))
        return self._shared((function, args, dtype), Call(function, args, dtype))

    def stored(self, value: Expr, line: int) -> Expr:
        return self.call(STORED, value, self.const(line, INT32))

    def repeated(self, combine: str, term: Expr, count: int) -> Call:
        """A fold of so many copies of a term."""
        tensor = Tensor(f"the copies, {count}", (1,), INT32)
        self.partitions[tensor.name] = Partition(tensor, (Var("copy", count),), ZERO)
        return cast(Call, self.call(PLAIN_FOLDS[combine], term, self.load(tensor, ZERO)))

    def partition_of(self, fold: Call) -> Partition:
        element = fold.args[1]
        assert isinstance(element, Load)
        return self.partitions[element.tensor.name]

    def moved(self, leaf: Leaf, index: Index) -> Leaf:
        """The same leaf at another address."""
        if isinstance(leaf, Load):
            return self.load(leaf.tensor, index)
        return self.coordinate(index, leaf.dtype)

    def rebuilt(self, root: Expr, new: Callable[[Expr], Expr | None] = lambda node: None) -> Expr:
        """With the parts replaced for which `new` gives a term. `root` may be any expression."""
        made: dict[Expr, Expr] = {}
        for node in walk([root]):
            if replacement := new(node):
                made[node] = replacement
            elif isinstance(node, Call):
                args = (made[arg] for arg in node.args)
                made[node] = self.call(node.function, *args, dtype=node.dtype)
            elif isinstance(node, Const):
                made[node] = self.const(node.value, node.dtype)
            else:
                made[node] = self.moved(node, address_of(node))
        return made[root]

    def substituted(self, root: Expr, values: Mapping[str, Index]) -> Expr:
        """With loop variables replaced. Those of a partition have names of their own."""

        def new(node: Expr) -> Expr | None:
            if isinstance(node, Leaf):
                return self.moved(node, address_of(node).substitute(values))
            return None

        return self.rebuilt(root, new)


def address_of(leaf: Leaf) -> Index:
    return leaf.point[0] if isinstance(leaf, Load) else leaf.index


def is_fold(node: Expr) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in FOLDS


def is_step(node: Expr) -> bool:
    """The least change of an operand may change it by any amount."""
    if not isinstance(node, Call):
        return False
    return not node.dtype.is_float or node.function in _STEPS or node.function == "atan2"


def outside_folds(root: Expr) -> Iterator[Expr]:
    """Each node once, from the top down, but for the bodies of folds."""
    seen, pending = {root}, [root]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Call):
            new = [arg for arg in dict.fromkeys(node.args[is_fold(node) :]) if arg not in seen]
            seen.update(new)
            pending += new[::-1]


def leaves_in(root: Expr) -> list[Leaf]:
    return [node for node in outside_folds(root) if isinstance(node, Leaf)]
