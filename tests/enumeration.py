"""Judge a small mapped schedule by listing every event, with no help from isl or the prover."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from akgfix.ir.index import Data, Index, constant
from akgfix.mapping import schedule
from akgfix.mapping.schedule import Allocate, Barrier, Concurrent, If, Item, Last, Loop, Unravel
from tests.support import instances


@dataclass(eq=False)
class Event:
    node: Item | Barrier
    launch: int
    block: tuple
    thread: tuple
    env: dict
    trace: tuple  # (loop, iteration) or (whether the branches are ordered, position)
    scopes: dict  # by promoted buffer: (its Allocate, the trace to it)
    leader: "Event | None" = None  # the first of its group, which writes for them all

    @cached_property
    def point(self):
        env = self.env
        for values in (*reversed(self.node.then), self.node.binding):
            env = env | {name: index.at(env) for name, index in values.items()}
        return env

    @cached_property
    def instance(self):
        statement = self.node.statement
        return statement.name, tuple(self.point[loop.name] for loop in statement.loops)

    def elements(self, access):
        return elements(access, self.env | self.point)

    def makes(self, access):
        return not access.accumulator or self.leader in (None, self)

    def allocation(self, name):
        if name not in self.scopes:
            return ()
        node, trace = self.scopes[name]
        return self.block, self.thread if node.space == "private" else (), trace


def elements(access, env):
    """The subscripts that an access may touch, for any data and any value of EACH."""
    each, found = schedule.each_of(access), []
    for values in itertools.product(*(range(atom.extent) for atom in access.data)):
        data = dict(zip(access.data, map(constant, values), strict=True))

        def at(index, env, data=data):
            return index.replace(lambda a: data[a] if isinstance(a, Data) else None).at(env)

        at = at if data else Index.at
        for n in range(each.extent if each else 1):
            full = env | {schedule.EACH: n}
            if all(at(index, full) >= 0 for index in access.guard):
                found.append(tuple(at(index, full) for index in access.point))
    return found


def walk(body, env, trace, scopes, first=0):
    for position, node in enumerate(body, first):
        here = (*trace, (True, position))
        if isinstance(node, Item | Barrier):
            yield node, env, here, scopes
        elif isinstance(node, Loop):
            for n in range(node.var.extent):
                yield from walk(node.body, env | {node.var.name: n}, (*here, (node, n)), scopes)
        elif isinstance(node, If):
            if any(all(index.at(env) >= 0 for index in case) for case in node.cases):
                yield from walk(node.body, env, here, scopes)
            else:
                yield from walk(node.otherwise, env, here, scopes, len(node.body))
        elif isinstance(node, Unravel):
            rest, point = node.number.at(env), {}
            for var in reversed(node.point):
                rest, point[var.name] = divmod(rest, var.extent)
            if rest == 0:
                yield from walk(node.body, env | point, here, scopes)
        elif isinstance(node, Last):
            group, part = divmod(env["_b0"] - node.first, node.size)
            if part == 0 and 0 <= group < node.group.extent:
                inside = env | {node.group.name: group, "waits for": node.size}
                yield from walk(node.body, inside, here, scopes)
        elif isinstance(node, Concurrent):
            for n, branch in enumerate(node.branches):
                yield from walk(branch, env, (*here, (False, n)), scopes)
        else:
            assert isinstance(node, Allocate)
            inner = scopes | {tensor.name: (node, here) for tensor in node.tensors}
            yield from walk(node.body, env, here, inner)


def points(variables):
    return itertools.product(*(range(var.extent) for var in variables))


def in_thread_order(a, b):
    for (kind, ours), (_, theirs) in zip(a.trace, b.trace, strict=False):
        if ours != theirs:
            if isinstance(kind, Loop):
                vector = any(getattr(e.node, "lane", None) == kind.var for e in (a, b))
                kind = kind.kind == "serial" or (kind.kind == "lanes" and not vector)
            return kind and ours < theirs
    return False


def in_one_group(a, b):
    """They are lanes of one group, and one of them folds."""
    steps = (ours for ours, theirs in zip(a.trace, b.trace, strict=False) if ours != theirs)
    loop = next(steps, (None,))[0]
    together = (a.launch, a.block, a.thread) == (b.launch, b.block, b.thread)
    return together and getattr(loop, "kind", "") == "lanes" and (a.node.folds or b.node.folds)


class Run:
    def __init__(self, mapped):
        self.mapped, self.program = mapped, mapped.program
        self.events, self.barriers = [], defaultdict(list)
        self.divergent = False
        for number, launch in enumerate(mapped.launches):
            for block in points(launch.blocks):
                passed = set()
                for thread in points(launch.threads):
                    names = (var.name for var in launch.blocks + launch.threads)
                    env = dict(zip(names, block + thread, strict=True))
                    found = walk(launch.body, env, (), {})
                    events = [Event(node, number, block, thread, *rest) for node, *rest in found]
                    self.events += (e for e in events if isinstance(e.node, Item))
                    self.barriers[number, block] = [
                        e for e in events if isinstance(e.node, Barrier)
                    ]
                    passed.add(tuple(e.trace for e in self.barriers[number, block]))
                self.divergent |= len(passed) > 1
        items = [i for launch in mapped.launches for i in schedule.items(launch.body)]
        self.staged = {a.tensor.name for item in items if item.transfer for a in item.accesses}
        for item in (item for item in items if not item.transfer):
            for specified, made in zip(item.statement.accesses, item.accesses, strict=True):
                self.staged |= (
                    {specified.tensor.name, made.tensor.name} if specified != made else set()
                )
        self.touches = defaultdict(list)
        for event in self.events:
            for access in (*event.node.sources, event.node.write):
                for element in event.elements(access):
                    self.touches[access.tensor.name, element].append((event, access))
        for touches in self.touches.values():
            calls = defaultdict(list)
            for event, access in touches:
                if access.is_write and event.node.update == "group":
                    calls[event.node, event.block, event.trace].append(event)
            for group in calls.values():
                first = min(group, key=lambda event: event.thread[::-1])
                for event in group:
                    event.leader = first

    def before(self, a, b):
        if a.launch != b.launch:
            return a.launch < b.launch
        if a.trace[0] < b.trace[0] and 0 <= sum(a.block) - sum(b.block) < b.env.get("waits for", 0):
            return True
        if a.block != b.block:
            return False
        if a.thread == b.thread:
            return in_thread_order(a, b)
        barriers = self.barriers[a.launch, a.block]
        return any(in_thread_order(a, x) and in_thread_order(x, b) for x in barriers)

    def status(self):
        if self.fault():
            return "refuted"
        return "unknown" if self.depends_on_layout() else "proved"

    def fault(self):
        """The name of the first obligation that fails, or None."""
        checks = (self.bounds, self.coverage, self.widths, self.alignment)
        checks += (self.order, self.races, self.values)
        return next((check.__name__ for check in checks if not check()), None)

    def depends_on_layout(self):
        """Two fillings of one shared array overlap in time, and its cells' places are unknown."""
        users = defaultdict(list)
        for (name, _), touches in self.touches.items():
            users[name] += ((x, a) for x, a in touches if name in x.scopes and x.makes(a))
        return any(
            x.scopes[name][0].space == "shared"
            and x.scopes[name][0].by_element
            and a.is_write
            and (x.block == y.block and x.thread != y.thread)
            and x.allocation(name) != y.allocation(name)
            and not (self.before(x, y) or self.before(y, x))
            for name, touches in users.items()
            for (x, a), (y, _) in itertools.permutations(touches, 2)
        )

    @cached_property
    def wanted(self):
        return {
            (s.name, tuple(point.values())): (s, point)
            for s in self.program.statements
            for point in instances(s)
        }

    def bounds(self):
        shapes = {a.tensor.name: a.tensor.shape for e in self.events for a in e.node.accesses}
        inside = all(
            0 <= i < n
            for name, cell in self.touches
            for i, n in zip(cell, shapes[name], strict=True)
        )
        return inside and all(e.node.transfer or e.instance in self.wanted for e in self.events)

    def coverage(self):
        runs = Counter(event.instance for event in self.events if not event.node.transfer)
        for name in (name for name, count in runs.items() if count > 1):
            statement, point = self.wanted[name]
            *reads, write = statement.accesses
            old = {c for a in reads if a.tensor == write.tensor for c in elements(a, point)}
            if write.tensor.name not in self.staged and old & set(elements(write, point)):
                return False
        return runs.keys() == self.wanted.keys()

    def widths(self):
        """The machine has each vector access, even one that only a full group would make."""
        for item in (i for x in self.mapped.launches for i in schedule.items(x.body)):
            for access, width in zip(item.accesses, item.widths, strict=True):
                lanes = item.lane.extent if item.lane else 1
                fits = width * access.tensor.dtype.size <= self.mapped.target.vector_bytes
                fits |= width == 1 or access.tensor.name not in self.program.buffers
                if width.bit_count() != 1 or lanes % width or not fits:
                    return False
        return True

    def alignment(self):
        groups = defaultdict(dict)
        for event in self.events:
            if lane := event.node.lane:
                others = tuple(value for name, value in event.env.items() if name != lane.name)
                groups[event.node, others][event.env[lane.name]] = event
        for (item, _), lanes in groups.items():
            for access, width in zip(item.accesses, item.widths, strict=True):
                for first in range(0, item.lane.extent, width) if width > 1 else ():
                    piece = [lanes[n] for n in range(first, first + width) if n in lanes]
                    if first in lanes and not self._is_vector(access, piece):
                        return False
        return True

    def _is_vector(self, access, piece):
        touched = [bool(event.elements(access)) for event in piece]
        if not all(touched):
            return not any(touched)
        first, *others = (access.address.at(event.env | event.point) for event in piece)
        whole = not len(piece) & (len(piece) - 1)
        skewed = self.mapped.target.aligned and whole and first % len(piece)
        return others == list(range(first + 1, first + len(piece))) and not skewed

    def time(self, name):
        statement, point = self.wanted[name]
        return [index.at(point) for index in statement.time]

    def order(self):
        for (name, _), touches in self.touches.items():
            for (x, a), (y, b) in (
                itertools.permutations(touches, 2) if name not in self.staged else ()
            ):
                conflict = (a.is_write or b.is_write) and self.time(x.instance) < self.time(
                    y.instance
                )
                if conflict and not self.before(x, y) and not self._excused(x, a, y, b, touches):
                    return False
        return True

    def _excused(self, x, a, y, b, touches):
        if not b.is_write:
            return any(z.instance == x.instance and self.before(z, y) for z, _ in touches)
        if not (a.accumulator and b.accumulator and x.node.statement is y.node.statement):
            return False
        if x.node.any_order and y.node.any_order:
            if x.node.update == y.node.update == "atomic" or self.before(y, x):
                return True
            return in_one_group(x, y)
        return in_one_group(x, y) and _lane(x) < _lane(y)

    def races(self):
        for (name, _), touches in self.touches.items():
            for (x, a), (y, b) in itertools.permutations(touches, 2) if name in self.staged else ():
                if a.is_write and x is not y and self._race(name, x, a, y, b):
                    return False
        return not self.divergent

    def _race(self, name, x, a, y, b):
        if not (x.makes(a) and y.makes(b)):
            return False
        same = x.allocation(name) == y.allocation(name)
        node = x.scopes.get(name, (None,))[0]
        reused = node and node.space == "shared" and not node.by_element and x.block == y.block
        if not (same or reused) or (b.is_write and x.node.update == y.node.update == "atomic"):
            return False
        rewrites = x.node is y.node and b.is_write and same
        if rewrites and (not a.accumulator or in_one_group(x, y)):
            return False
        if not (b.is_write or a.accumulator or x.node.transfer or node):
            twins = (z for z in self.events if z.node is x.node and z.trace == x.trace)
            if any(z.instance == x.instance and self.before(z, y) for z in twins):
                return False
        return not (self.before(x, y) or self.before(y, x))

    @cached_property
    def writers(self):
        found = defaultdict(list)
        for (name, cell), touches in self.touches.items():
            for x in (x for x, a in touches if a.is_write):
                found[name, cell, x.allocation(name)].append(x)
        return found

    def seen(self, reader, name, cell):
        """Each value that a read may get, as a count of its origins. No reader is the caller."""
        if reader:
            alike = self.writers[name, cell, reader.allocation(name)]
            writes = [x for x in alike if self.before(x.leader or x, reader)]
        else:
            writes = [x for x, a in self.touches.get((name, cell), ()) if a.is_write]
        plain = [x for x in writes if not x.node.write.accumulator]
        live = [x for x in writes if not any(self.before(x.leader or x, later) for later in plain)]
        last = [value for x in live if x in plain for value in self.stored(x)]
        added = [self.stored(x) for x in live if x not in plain]
        return _sums([last or [Counter([(name, cell)])], *added])

    def stored(self, x):
        if not x.node.transfer:
            return [Counter([x.instance])]
        return _sums(
            [self.seen(x, a.tensor.name, c) for a in x.node.sources for c in x.elements(a)]
        )

    def specified_value(self, time, name, cell):
        value = Counter([(name, cell)])
        for when, key, adds in self.written[name, cell]:
            if time is None or when < time:
                value = Counter([key]) + (value if adds else Counter())
        return value

    @cached_property
    def written(self):
        found = defaultdict(list)
        for key in sorted(self.wanted, key=self.time):
            statement, point = self.wanted[key]
            for cell in elements(statement.write, point):
                entry = self.time(key), key, statement.write.accumulator
                found[statement.write.tensor.name, cell].append(entry)
        return found

    def values(self):
        for x in (event for event in self.events if not event.node.transfer):
            for specified, made in zip(x.node.statement.accesses, x.node.sources, strict=False):
                if specified.tensor.name in self.staged:
                    for ours, theirs in zip(x.elements(made), x.elements(specified), strict=True):
                        right = self.specified_value(
                            self.time(x.instance), specified.tensor.name, theirs
                        )
                        if any(v != right for v in self.seen(x, made.tensor.name, ours)):
                            return False
        temporaries = {s.write.tensor.name for s in self.program.statements} - self.program.results
        return all(
            value == self.specified_value(None, name, cell)
            for name in self.staged & self.program.buffers.keys() - temporaries
            for cell in itertools.product(*map(range, self.program.buffers[name].shape))
            for value in self.seen(None, name, cell)
        )


def _lane(event):
    return [n for kind, n in event.trace if isinstance(kind, Loop) and kind.kind == "lanes"]


def _sums(parts):
    totals = [Counter()]
    for options in parts:
        options = list({frozenset(option.items()): option for option in options}.values())
        totals = [total + option for total in totals for option in options]
    return totals
