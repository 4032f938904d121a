"""A Plan, and the stages that it is made of. The planner fills them in, and the lowering obeys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from akgfix.ir.expr import Call, walk
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Guard, Index, Var
from akgfix.ir.sizes import Extent, product
from akgfix.ir.targets import Target
from akgfix.plan.pins import Pins
from akgfix.poly.program import Access, Program, Statement
from akgfix.vectorize.decision import Decision, Vectorization

Machine = Literal["cpu", "gpu"]
Role = Literal["parallel", "reduction", "serial"]  # of a loop, from the least bound to the most
BLOCK_THREADS = 256  # on a GPU
ONCE = Var("_once", 1)
Reads = tuple[tuple[Statement, Access], ...]  # of the same elements


@dataclass(frozen=True, eq=False)
class Placement:
    """A statement in the loops of a fused nest."""

    statement: Statement
    # Substitutions that, made in turn, give its own loops in terms of the nest's.
    binding: tuple[Mapping[str, Index], ...]
    inside: Guard = ()  # holds for the iterations that run it

    def placed(self, index: Index) -> Index:
        for values in self.binding:
            index = index.substitute(values)
        return index


@dataclass(frozen=True, eq=False)
class FusedNest:
    """Statements that run in one perfect nest of loops."""

    loops: Mapping[Var, Role]  # outermost first
    placements: tuple[Placement, ...]
    axis: Var | None  # the loop that vectors lie along, if any statement has lanes
    inits: tuple[Placement, ...] = ()  # of its reductions. They lie in the parallel loops alone
    # How its innermost loop runs:
    groups: int = 1  # of lanes, that go through the statements side by side
    steps: int = 1  # of a CPU's short sum, or those that a GPU's thread takes
    unroll: int = 1
    overlaps: bool = False  # the tail is one more vector, which repeats some iterations

    def with_role(self, wanted: Role) -> tuple[Var, ...]:
        return tuple(var for var, role in self.loops.items() if role == wanted)

    @property
    def innermost(self) -> Var:
        """Without loops, one of a single iteration stands for it."""
        return next(reversed(list(self.loops)), ONCE)

    def extent(self, role: Role) -> Extent:
        return product(var.extent for var in self.with_role(role))

    @property
    def size(self) -> Extent:
        return product(var.extent for var in self.loops)

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        stores = (p.statement.store for p in self.placements)
        roots = [root for store in stores if store for root in store.roots]
        return tuple(node for node in walk(roots) if isinstance(node, Call))

    def addresses(self) -> Iterator[tuple[Placement, Access, Index]]:
        """Each access, with its address in terms of the nest's loops."""
        for placement in self.placements:
            for access in placement.statement.accesses:
                yield placement, access, placement.placed(access.address)

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(placement.statement for placement in (*self.inits, *self.placements))

    @cached_property
    def reductions(self) -> tuple[Statement, ...]:
        """The statements that accumulate into one cell throughout the reduction loops."""
        reduced = {var.name for var in self.with_role("reduction")}
        return tuple(
            p.statement
            for p in self.placements
            if reduced and p.statement.combine
            if all(p.placed(index).loops.isdisjoint(reduced) for index in p.statement.write.point)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Stage:
    why: str = ""
    threads: bool = False  # a CPU's threads share it


@dataclass(frozen=True, eq=False)
class Elementwise(_Stage):
    """Iterations in any order."""

    nest: FusedNest
    atomic: bool = False  # it is a scatter, whose updates may collide


@dataclass(frozen=True, eq=False)
class Transpose(_Stage):
    """An elementwise nest with reads that cross its innermost loop. These go through tiles."""

    nest: FusedNest
    across: Var  # the loop that those reads are contiguous along
    crossed: tuple[Reads, ...]
    rows: int = 1  # of a tile: iterations of `across`
    columns: int = 1  # and of the innermost loop
    read_lanes: int = 1  # with which a tile is filled


@dataclass(frozen=True, eq=False)
class Reduction(_Stage):
    """Nests that a worker takes a tile of rows through, one after the other.

    A row is one result of the first reduction, with all of its terms. A nest with no reduction
    loops runs once for each row.
    """

    nests: tuple[FusedNest, ...]
    promoted: tuple[Tensor, ...] = ()  # temporaries of which only the tile's rows are kept
    atomic: bool = False  # parts add to results that the caller has cleared
    rows: int = 1  # of a tile
    team: int = 1  # the threads of a GPU's block that share a row
    parts: int = 1  # the workers that share a tile, each with some of its terms

    @cached_property
    def lead(self) -> FusedNest:
        return next(nest for nest in self.nests if nest.with_role("reduction"))

    @property
    def is_across(self) -> bool:
        """Neighbouring iterations belong to different rows, as in a sum of columns."""
        return self.lead.loops[self.lead.innermost] == "parallel"

    @property
    def row_loop(self) -> Var:
        """The innermost loop over rows, which is the one that is cut into tiles."""
        return next(reversed(self.lead.with_role("parallel")), ONCE)

    @property
    def can_split(self) -> bool:
        """Workers can share a row, as later nests need only its results."""
        return not any(nest.with_role("reduction") for nest in self.nests[1:])


@dataclass(frozen=True, eq=False)
class Serial(_Stage):
    """A nest whose loops keep the order that the tree gives them."""

    nest: FusedNest


@dataclass(frozen=True, eq=False)
class Around(_Stage):
    """One loop around several stages. One thread runs all that is in an iteration."""

    loop: Var
    role: Role
    stages: tuple[Stage, ...]


Stage = Elementwise | Transpose | Reduction | Serial | Around


def kind_of(stage: Stage) -> str:
    return type(stage).__name__.lower()


def nests_of(stage: Stage) -> Iterator[FusedNest]:
    if isinstance(stage, Around):
        for inner in stage.stages:
            yield from nests_of(inner)
    elif isinstance(stage, Reduction):
        yield from stage.nests
    else:
        yield stage.nest


def statements_of(stage: Stage) -> list[Statement]:
    return [statement for nest in nests_of(stage) for statement in nest.statements]


@dataclass(frozen=True, slots=True)
class Override:
    """The axis and lanes that a statement gets in place of those of its decision."""

    axis: tuple[str, ...]
    lanes: int
    wins: str
    costs: str = ""

    @property
    def axis_name(self) -> str | None:
        return "*".join(self.axis) or None

    @property
    def why(self) -> str:
        return f"{self.wins}; it costs {self.costs}" if self.costs else self.wins


@dataclass(frozen=True, slots=True)
class Convention:
    """What the caller of a GPU's code promises, and needs."""

    zeroed: frozenset[str] = frozenset()  # tensors that it clears before each run
    # One launch that keeps no count of finished blocks, so that runs may overlap.
    is_stateless: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    vectorization: Vectorization  # of the kernel's own statements
    machine: Machine
    program: Program  # those statements, after late inlining
    inlined: Mapping[str, tuple[str, ...]]  # into each reader
    fused: frozenset[str]  # the statements that are nested beyond the tree
    stages: tuple[Stage, ...]  # in an order in which they can run
    overrides: Mapping[str, Override]
    decisions: Mapping[str, Decision]  # for `program`, with the overrides applied
    streamed: frozenset[str] = frozenset()  # results that may be written past a CPU's caches
    # Blocks' worth of dependent work that a GPU's last block takes on, in place of a launch.
    last_block_work: int = 0
    convention: Convention = field(default_factory=Convention)
    pins: Pins  # what was given, and not chosen
    # Other loops for the same kernel, which run in place of these. See `lazy_nms`.
    variant: Plan | None = None

    @property
    def target(self) -> Target:
        return self.vectorization.target

    @property
    def followed(self) -> Plan:
        """The plan that the code is made from."""
        return self.variant or self


def lanes_in(nest: FusedNest, decisions: Mapping[str, Decision]) -> int:
    """The most that any of its statements has."""
    return max(decisions[placement.statement.name].lanes for placement in nest.placements)


def is_cut(nest: FusedNest, decisions: Mapping[str, Decision]) -> bool:
    """A condition cuts its iterations, so each group has to be tested by itself."""
    own = (decisions[placement.statement.name] for placement in nest.placements)
    return any(p.inside for p in nest.placements) or any(d.start or not d.runs_tail for d in own)


def with_nests(stage: Stage, change: Callable[[FusedNest], FusedNest]) -> Stage:
    if isinstance(stage, Around):
        return replace(stage, stages=tuple(with_nests(inner, change) for inner in stage.stages))
    if isinstance(stage, Reduction):
        return replace(stage, nests=tuple(map(change, stage.nests)))
    return replace(stage, nest=change(stage.nest))
