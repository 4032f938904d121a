"""The places in a mapped schedule where work happens, and symbolic runs of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from akgfix.ir.conditions import multiples_in
from akgfix.ir.index import Data, Guard, Index, Point, Var, point_of, ravel
from akgfix.ir.sizes import Extent, always_equal, at_least, is_symbolic, may_differ, product
from akgfix.mapping.magnitudes import indices_in
from akgfix.mapping.schedule import (
    Allocate,
    Barrier,
    Body,
    Concurrent,
    If,
    Item,
    Last,
    Launch,
    Loop,
    MappedSchedule,
    Unravel,
    each_of,
    instance,
)
from akgfix.poly.program import Access, Statement
from akgfix.poly.relations import Notation, conjunction
from akgfix.prove.formula import Formula, disjunction, equal, formula
from akgfix.prove.verdict import Cause, UnknownError


@dataclass(frozen=True, slots=True)
class Turn:
    """The way into one of several nodes."""

    position: int
    ordered: bool = True


@dataclass(frozen=True, slots=True)
class Scope:
    """Where a promoted buffer is allocated."""

    node: Allocate
    loops: tuple[Var, ...]  # around it; it is new in each of their iterations
    owner: tuple[Var, ...]  # with equal values for these, two events see the same one


@dataclass(frozen=True, eq=False)
class Site:
    """An item or a barrier, with all that the nodes above it establish."""

    launch: Launch
    number: int  # of the launch
    node: Item | Barrier = field(default_factory=Barrier)
    route: tuple[Loop | Turn, ...] = ()
    tests: tuple[tuple[bool, tuple[Guard, ...]], ...] = ()  # whether some case holds, or none
    unravelled: tuple[Unravel, ...] = ()
    scopes: Mapping[str, Scope] = field(default_factory=dict)
    last: Last | None = None  # around it. It counts as run by the first block of its group
    # Loops that stand for a span of blocks. See `_on_many_blocks`.
    in_blocks: tuple[Var, ...] = ()
    span: tuple[Extent, Extent] | None = None

    @property
    def item(self) -> Item:
        assert isinstance(self.node, Item)
        return self.node

    @property
    def statement(self) -> Statement:
        return self.item.statement

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        return tuple(step for step in self.route if isinstance(step, Loop))

    @property
    def workers(self) -> tuple[Var, ...]:
        return self.launch.blocks + self.launch.threads

    @cached_property
    def variables(self) -> tuple[Var, ...]:
        """Their values tell one run from another."""
        points = (var for node in self.unravelled for var in node.point)
        return (*self.workers, *points, *(loop.var for loop in self.loops))

    @cached_property
    def multiples(self) -> list[tuple[Extent, int]]:
        """Sizes, each with a number that divides it wherever this runs."""
        guards = (cases[0] for holds, cases in self.tests if holds and len(cases) == 1)
        return [pair for guard in guards for pair in multiples_in(guard)]

    @cached_property
    def conditions(self) -> dict[str, Formula]:
        """When it runs, by the tag of the event. Each is asked for again and again."""
        return {}

    def excludes(self, other: Site) -> bool:
        """They lie on the two sides of one test on the sizes."""
        on_sizes = (t for t in self.tests if not any(i.terms for case in t[1] for i in case))
        return any((not holds, cases) in other.tests for holds, cases in on_sizes)

    def placed(self, index: Index) -> Index:
        return self.node.placed(index) if isinstance(self.node, Item) else index


def sites_of(mapped: MappedSchedule) -> Iterator[Site]:
    for number, launch in enumerate(mapped.launches):
        yield from _sites(launch.body, Site(launch, number))


def _sites(body: Body, above: Site, first: int = 0) -> Iterator[Site]:
    for position, node in enumerate(body, first):
        at = replace(above, route=(*above.route, Turn(position)))
        if isinstance(node, Item | Barrier):
            yield replace(at, node=node)
        elif isinstance(node, Loop):
            yield from _sites(node.body, replace(at, route=(*at.route, node)))
        elif isinstance(node, If):
            yield from _sites(node.body, replace(at, tests=(*at.tests, (True, node.cases))))
            failed = replace(at, tests=(*at.tests, (False, node.cases)))
            yield from _sites(node.otherwise, failed, len(node.body))
        elif isinstance(node, Unravel) and not above.route and (many := _on_many_blocks(node, at)):
            yield from _sites(node.body, many)
        elif isinstance(node, Unravel):
            yield from _sites(node.body, replace(at, unravelled=(*at.unravelled, node)))
        elif isinstance(node, Last):
            part = Var(f"_part{position}", node.size)
            group = Unravel(at.launch.blocks[0].index - node.first, (node.group, part), ())
            is_first = (True, ((part.index * -1,),))
            inside = replace(at, unravelled=(group,), tests=(is_first,), last=node)
            yield from _sites(node.body, inside)
        elif isinstance(node, Concurrent):
            for n, branch in enumerate(node.branches):
                yield from _sites(branch, replace(at, route=(*at.route, Turn(n, ordered=False))))
        else:
            loops = tuple(loop.var for loop in at.loops)
            owner = at.variables if node.space == "private" else (*at.launch.blocks, *loops)
            scope = Scope(node, loops, owner)
            scopes = {**at.scopes, **{tensor.name: scope for tensor in node.tensors}}
            yield from _sites(node.body, replace(at, scopes=scopes))


def require_own_names(site: Site) -> None:
    """In the code an inner variable hides an outer one, where isl would take the two for one."""
    moving = {var.name for var in site.variables if may_differ(var.extent, 1)}
    for name, count in Counter(var.name for var in site.variables).items():
        if count > 1 and name in moving:
            raise UnknownError(Cause.UNMODELLED, f"two nested loops are named {name.lstrip('_')}")


def _on_many_blocks(node: Unravel, at: Site) -> Site | None:
    """isl cannot read the numbers of a box with several symbolic extents.

    But if a run of the launch's blocks takes the whole box, each point runs once, in no order.
    So do parallel loops in one block, where each iteration has shared memory of its own.
    """
    shape = [var.extent for var in node.point]
    if len(at.launch.blocks) != 1 or not is_symbolic(shape[1:]):
        return None
    (block,) = at.launch.blocks
    first = block.index - node.number
    end = first.const + product(shape)
    if first.terms or not at_least(first.const, 0) or not at_least(block.extent, end):
        return None
    if any(block.name in index.loops for index in indices_in(node.body)):
        return None
    (turn,) = at.route
    assert isinstance(turn, Turn)
    loops = tuple(Loop(var, "parallel", ()) for var in node.point)
    route: tuple[Loop | Turn, ...] = (replace(turn, ordered=False), *loops)
    launch = replace(at.launch, blocks=(Var(block.name, 1),))
    return replace(at, launch=launch, route=route, span=(first.const, end), in_blocks=node.point)


def as_written(statement: Statement) -> Site:
    """A statement in the loops of the program."""
    route = tuple(Loop(var, "serial", ()) for var in statement.loops)
    return Site(Launch(()), 0, instance(statement, {}), route, ((True, (statement.where,)),))


class _Tagged(Notation):
    def name(self, atom: Var | Data) -> str:
        if isinstance(atom, Var):
            return f"_{self._suffix}_{atom.name}"
        # Substitution remakes the atom, but keeps the value that it stands for.
        known = next(
            (d for d in self.data if d.value is atom.value and always_equal(d.extent, atom.extent)),
            atom,
        )
        return self.data.setdefault(known, f"_{self._suffix}__data{len(self.data)}")


class Event:
    """One run of a site: any block, thread and iteration. `tag` keeps its variables apart."""

    def __init__(self, site: Site, tag: str) -> None:
        self.site, self.tag, self._say = site, tag, _Tagged(tag)
        self._free: list[Var | Data] = []
        if isinstance(site.node, Item):
            self._free += dict.fromkeys(atom for a in site.node.accesses for atom in a.data)
            for atom in self._free:
                self._say.name(atom)

    @property
    def item(self) -> Item:
        return self.site.item

    def name(self, atom: Var | Data) -> str:
        return self._say.name(atom)

    def names(self, variables: Iterable[Var]) -> list[str]:
        return [self.name(var) for var in variables]

    def say(self, index: Index) -> str:
        """An index of the item, in isl's notation."""
        return self.say_placed(self.site.placed(index))

    def say_placed(self, index: Index) -> str:
        return f"({self._say(index)})"

    @property
    def blocks(self) -> list[str]:
        return self.names(self.site.launch.blocks)

    @property
    def threads(self) -> list[str]:
        return self.names(self.site.launch.threads)

    @cached_property
    def position(self) -> list[str]:
        return self.names(self.site.variables)

    @property
    def variables(self) -> list[str]:
        each = (each_of(a) for a in self.item.sources) if isinstance(self.site.node, Item) else ()
        return [*self.position, *map(self.name, self._free), *self.names(filter(None, each))]

    @cached_property
    def instance(self) -> list[str]:
        return [self.say(loop.index) for loop in self.site.statement.loops]

    @cached_property
    def in_range(self) -> Formula:
        return formula(*self._say.bounds(self.site.variables))

    @cached_property
    def happens(self) -> Formula:
        known = self.site.conditions
        if self.tag not in known:
            known[self.tag] = self._happens()
        return known[self.tag]

    def _happens(self) -> Formula:
        found = self.in_range
        for node in self.site.unravelled:
            # An equation is far easier for isl than the quotients that solve it.
            number = ravel(point_of(node.point), [var.extent for var in node.point])
            found &= formula(f"{self._say(number)} = {self._say(node.number)}")
        for holds, cases in self.site.tests:
            if cases != ((),) or not holds:
                test = formula(disjunction(conjunction(self._say.bounds((), c)) for c in cases))
                found = found & test if holds else found - test
        return found

    def touches(self, access: Access) -> Formula:
        """It happens, and so may the access."""
        each = each_of(access)
        conditions = self._say.bounds([*access.data, *([each] if each else [])])
        conditions += [f"{self.say(index)} >= 0" for index in access.guard]
        return self.happens & formula(*conditions) if conditions else self.happens

    def holds(self, guard: Guard) -> str:
        return conjunction([f"{self.say(index)} >= 0" for index in guard])


def over(loops: Sequence[Var], tag: str) -> Event:
    """Any point of a box."""
    return Event(as_written(Statement("", tuple(loops), (), (), ())), tag)


def same_element(x: Event, a: Access, y: Event, b: Access) -> list[str]:
    """Two accesses name one element of their tensor."""
    return equal(_coordinates(x, a.point, y, b.point, a.tensor.shape))


def same_instance(x: Event, y: Event) -> Formula:
    return formula(*equal(_instances(x, y)))


def is_run_by(x: Event, y: Event, given: Formula, free: Sequence[str]) -> Formula:
    """Where x's instance is y's too, for some values of the `free` variables that meet `given`."""
    pairs = _instances(x, y)
    names = [f"_place{n}" for n in range(len(pairs))]
    # isl solves for y's variables far sooner if it does not see how x's make up its coordinates.
    ours, theirs = (
        formula(*equal(zip(names, side, strict=True)))
        for side in ([a for a, _ in pairs], [b for _, b in pairs])
    )
    return ((given & theirs).for_some(free).solved() & ours).for_some(names)


def _instances(x: Event, y: Event) -> list[tuple[str, str]]:
    loops = x.site.statement.loops
    point, shape = point_of(loops), [loop.extent for loop in loops]
    return _coordinates(x, point, y, point, shape)


def _coordinates(
    x: Event, a: Point, y: Event, b: Point, shape: Sequence[Extent]
) -> list[tuple[str, str]]:
    """What must be equal for two points of a box to be one.

    Axes count as one where that cancels quotients, which are what makes isl slow. That is exact
    inside the box, and the obligation of bounds keeps points there.
    """
    pairs = _paired(x.site, a, y.site, b, tuple(shape))
    return [(x.say_placed(ours), y.say_placed(theirs)) for ours, theirs in pairs]


@lru_cache(maxsize=1024)
def _paired(
    x: Site, a: Point, y: Site, b: Point, shape: tuple[Extent, ...]
) -> list[tuple[Index, Index]]:
    def merged(axes: Sequence[int]) -> tuple[Index, Index]:
        extents = [shape[n] for n in axes]
        ours, theirs = (ravel([point[n] for n in axes], extents) for point in (a, b))
        return x.placed(ours), y.placed(theirs)

    def quotients(pairs: Sequence[tuple[Index, Index]]) -> int:
        return sum(index.size - len(index.terms) for pair in pairs for index in pair)

    axes = sorted(range(len(shape)), key=lambda n: quotients([merged([n])]) > 0)
    best: list[list[tuple[Index, Index]]] = [[]]  # for the first n axes
    for end in range(1, len(shape) + 1):
        apart = [*best[-1], merged(axes[end - 1 : end])]
        starts = list(range(end - 1)) if quotients(apart) else []
        starts = [n for n in starts if not is_symbolic(shape[axis] for axis in axes[n + 1 : end])]
        joined = ([*best[n], merged(axes[n:end])] for n in starts)
        best.append(min([apart, *joined], key=lambda pairs: (quotients(pairs), -len(pairs))))
    return best[-1]


@dataclass(frozen=True, slots=True)
class Touch:
    """One access of a site."""

    site: Site
    access: Access


def conflicting(touches: Sequence[Touch]) -> Iterator[tuple[Touch, Touch]]:
    """Each write with each read, and each pair of writes once."""
    for n, write in enumerate(touches):
        if write.access.is_write:
            others = (t for m, t in enumerate(touches) if m >= n or not t.access.is_write)
            yield from ((write, t) for t in others if not write.site.excludes(t.site))


def touches_by_tensor(sites: Iterable[Site]) -> dict[str, list[Touch]]:
    found: dict[str, list[Touch]] = {}
    for site in sites:
        # An accumulator's write covers its read.
        for access in (*site.item.sources, site.item.write):
            found.setdefault(access.tensor.name, []).append(Touch(site, access))
    return found
