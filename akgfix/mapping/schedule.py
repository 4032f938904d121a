"""The mapped schedule: which block, thread, lane or serial step does each piece of work.

It is a list of launches, each a loop nest that every thread of every block runs. This one value
is what the prover judges and what the printers print, whether it came from our plan, from AKG's
tuning attrs, from AKG's trees or from its CUDA source.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal

from akgfix.ir.graph import Tensor
from akgfix.ir.index import Guard, Index, Var, tighten
from akgfix.ir.sizes import Extent, ceil_div, known, nominal
from akgfix.ir.targets import Target
from akgfix.poly.program import Access, Program, Statement

EACH = "_each"
SHARED_BYTES = 48 << 10  # that a block may have on any GPU, without asking at its launch
LoopKind = Literal[
    "serial",  # iterations run in order
    "parallel",  # in any order, or at once
    "threads",  # the same, and a CPU's threads do share them
    "lanes",  # at once for the items that name it as their `lane`, and in order for the others
    "implied",  # it takes the values that the conditions inside it leave, in any order
]
Space = Literal["private", "shared"]
Update = Literal[
    "plain",
    "atomic",
    "group",  # threads that reach it together for one cell combine their values; the first writes
]


@dataclass(frozen=True, eq=False)
class Item:
    """One instance of a statement, or a transfer of values on its behalf.

    An instance has its statement's accesses, though some may go to a promoted buffer: a copy of
    the tensor in faster memory, or a partial result. A transfer writes the combination of all that
    it reads: one value is a copy, and none is the neutral element. A read that names the variable
    EACH is one for each of its values.
    """

    statement: Statement
    binding: Mapping[str, Index]  # the statement's loops, in terms of the mapped ones
    accesses: tuple[Access, ...]  # the reads, then the write
    widths: tuple[int, ...]  # elements that each access moves at once
    transfer: bool = False
    lane: Var | None = None  # the loop that its vectors lie along
    update: Update = "plain"
    folds: bool = False  # its lanes are combined before they reach memory
    any_order: bool = False  # it accumulates, and the order of the terms is free
    # `binding` may use further variables, which these replace in turn. Quotients that would cancel
    # do so surely only while they are of one variable.
    then: tuple[Mapping[str, Index], ...] = ()
    groups: int = 1  # of its own lanes, that lie side by side in `lane`
    # What the passes decide. The first two are about the items next to it, with no node between:
    forwarded: frozenset[int] = frozenset()  # the accesses that take their tensor's latest store
    waits: bool = False  # its store is made only with that of the next item
    streams: bool = False  # its store goes past a CPU's caches

    @property
    def lanes(self) -> int:
        return self.lane.static_extent // self.groups if self.lane else 1

    @property
    def write(self) -> Access:
        return self.accesses[-1]

    @property
    def sources(self) -> tuple[Access, ...]:
        """The reads, less that of an accumulator's old value."""
        return tuple(access for access in self.accesses[:-1] if not access.accumulator)

    def placed(self, index: Index) -> Index:
        if index not in self._placed:
            self._placed[index] = reduce(
                Index.substitute, self.then, index.substitute(self.binding)
            )
        return self._placed[index]

    @cached_property
    def _placed(self) -> dict[Index, Index]:
        return {}

    def placed_guard(self, guard: Guard) -> Guard:
        return tighten(map(self.placed, guard))


@dataclass(frozen=True, eq=False)
class Loop:
    var: Var
    kind: LoopKind
    body: Body
    unroll: int = 1  # copies of the body in the code
    # What the passes decide:
    register: int = 0  # the lanes that one register holds; 0 for all
    in_order: bool = False  # a compiler is kept from vectorizing it
    exits: bool = False  # it ends once the test on data fails that all of its items have
    shuffles: bool = False  # it transposes a square block, and does so in registers


@dataclass(frozen=True, eq=False)
class If:
    cases: tuple[Guard, ...]  # `body` runs where any of them holds
    body: Body
    otherwise: Body = ()
    remark: str = ""  # for a reader of the printed code


@dataclass(frozen=True, eq=False)
class Unravel:
    """`body` runs for the point of a box that has this row-major number, if there is one."""

    number: Index
    point: tuple[Var, ...]
    body: Body


@dataclass(frozen=True, eq=False)
class Allocate:
    """Promoted buffers, empty at first: one for each thread, or one that a block shares."""

    tensors: tuple[Tensor, ...]
    space: Space
    body: Body
    # They are subscripted like the tensors that they hold, as their layout is not known.
    by_element: bool = False


@dataclass(frozen=True, eq=False)
class Concurrent:
    """Branches that may run in any order, or at once."""

    branches: tuple[Body, ...]


@dataclass(frozen=True, eq=False)
class Barrier:
    """Every thread of the block waits here for the others."""

    line: int = 0  # in the source, if it was read from one
    # In source, a thread with nothing to do may leave without it, unless it is in these cases.
    needs: tuple[Guard, ...] = ()


@dataclass(frozen=True, eq=False)
class Last:
    """From block `first` on, each `size` blocks are a block group. The last one here runs `body`.

    It sees all that its group has done, and no block waits for another. These nodes end a launch.
    """

    first: Extent
    group: Var
    size: Extent
    body: Body

    @property
    def end(self) -> Extent:
        return self.first + self.group.extent * self.size


Node = Item | Loop | If | Unravel | Allocate | Concurrent | Barrier | Last
Body = tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Launch:
    """It starts when the launches before it are done. Without blocks, it runs on the host."""

    body: Body
    blocks: tuple[Var, ...] = ()  # x first
    threads: tuple[Var, ...] = ()
    remark: str = ""
    by_caller: bool = False  # it only clears accumulators that the caller has promised to clear
    wakes_threads: tuple[Guard, ...] = ()  # a CPU's, at the sizes where any of these holds


@dataclass(frozen=True, eq=False)
class MappedSchedule:
    program: Program
    target: Target
    launches: tuple[Launch, ...]
    filters: Mapping[str, int]  # the number of each statement's filter
    workspace: tuple[Tensor, ...] = ()  # partial results in global memory
    index_bits: int = 64


def instance(statement: Statement, binding: Mapping[str, Index]) -> Item:
    """The statement as it is, one element at a time."""
    return Item(statement, binding, statement.accesses, (1,) * len(statement.accesses))


def transfer(
    statement: Statement,
    binding: Mapping[str, Index],
    sources: Iterable[Access],
    to: Access,
    accumulates: bool = False,
) -> Item:
    reads = [Access(source.tensor, "read", source.point) for source in sources]
    accesses = (*reads, *updating(to, accumulates))
    return Item(statement, binding, accesses, (1,) * len(accesses), transfer=True)


def updating(cell: Access, accumulates: bool) -> tuple[Access, ...]:
    """The write of a cell, after the read of its old value if it accumulates."""
    read, write = (
        Access(cell.tensor, mode, cell.point, (), cell.condition, accumulates)
        for mode in ("read", "write")
    )
    return (read, write) if accumulates else (write,)


def each_of(source: Access) -> Var | None:
    """The variable EACH, if a transfer's read has it."""
    variables = (atom for atom in source.address.atoms() if isinstance(atom, Var))
    return next((var for var in variables if var.name == EACH), None)


def guarded(guard: Guard, body: Iterable[Node]) -> Body:
    """`body` where `guard` holds."""
    guard, body = tighten(guard), tuple(body)
    if not body or any(condition.is_negative for condition in guard):
        return ()
    return (If((guard,), body),) if guard else body


def either(guard: Guard, body: Body, otherwise: Body) -> Body:
    guard = tighten(guard)
    if not guard or not otherwise:
        return guarded(guard, body)
    if any(condition.is_negative for condition in guard):
        return otherwise
    return (If((guard,), body, otherwise),)


def children(node: Node) -> Body:
    if isinstance(node, Item | Barrier):
        return ()
    if isinstance(node, Concurrent):
        return tuple(child for branch in node.branches for child in branch)
    return node.body + node.otherwise if isinstance(node, If) else node.body


def nodes(body: Body) -> Iterator[Node]:
    """Every node, in the order of the text."""
    for node in body:
        yield node
        yield from nodes(children(node))


def items(body: Body) -> Iterator[Item]:
    return (node for node in nodes(body) if isinstance(node, Item))


def variables(body: Body) -> Iterator[Var]:
    """Those that its nodes set."""
    for node in nodes(body):
        if isinstance(node, Loop | Unravel):
            yield from [node.var] if isinstance(node, Loop) else node.point


def allocated(body: Body) -> Iterator[Tensor]:
    return (t for node in nodes(body) if isinstance(node, Allocate) for t in node.tensors)


def room_for(tensor: Tensor) -> int:
    """The bytes of a shared array, each of which starts where a vector may."""
    return ceil_div(known(tensor.nbytes), 16) * 16


def shared_bytes(body: Body) -> int:
    scopes = (node for node in nodes(body) if isinstance(node, Allocate) and node.space == "shared")
    return sum(room_for(tensor) for node in scopes for tensor in node.tensors)


def global_tensors(body: Body) -> dict[str, Tensor]:
    """Those that it touches, by name."""
    local = set(allocated(body))
    touched = (access.tensor for item in items(body) for access in item.accesses)
    return {tensor.name: tensor for tensor in touched if tensor not in local}


def written(body: Body) -> frozenset[str]:
    """The global tensors that it writes."""
    return frozenset(item.write.tensor.name for item in items(body)) & global_tensors(body).keys()


def work(body: Body) -> int:
    """A bound on the number of items that one thread runs, at nominal sizes."""
    total = 0
    for node in body:
        if isinstance(node, If):
            total += max(work(node.body), work(node.otherwise))
        elif isinstance(node, Loop):
            total += nominal(node.var.extent) * work(node.body)
        else:
            total += 1 if isinstance(node, Item) else work(children(node))
    return total


def filters_in(body: Body, filters: Mapping[str, int]) -> str:
    """For a comment."""
    numbers = sorted({filters[item.statement.name] for item in items(body)})
    return f"{'filters' if numbers[1:] else 'filter'} {', '.join(map(str, numbers))}"
