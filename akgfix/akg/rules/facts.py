"""The facts that AKG's rule goes by, from a dump or, as a model of its front end, from a kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from akgfix.akg.rules.order import filter_places
from akgfix.akg.rules.templates import (
    HEAVY_FUNCTIONS,
    LIGHT_FUNCTIONS,
    Template,
    functions,
    source_template,
)
from akgfix.akg.rules.vectorization import Band
from akgfix.ir.expr import Load, children
from akgfix.ir.graph import Kernel, Op
from akgfix.ir.index import Div, Mod
from akgfix.ir.sizes import known
from akgfix.mapping.cost.demand import compiled_statements
from akgfix.ops import OPERATORS
from akgfix.ops.base import ints
from akgfix.poly import tree
from akgfix.poly.dataflow import split
from akgfix.poly.program import Access, Statement
from akgfix.poly.schedule import Schedule
from akgfix.vectorize.access import AXIS, walk_of
from akgfix.vectorize.analysis import Analysis

if TYPE_CHECKING:  # a prediction should not wait for the readers of dumps to load
    from akgfix.akg.dumps.lift import Lifted
    from akgfix.akg.dumps.scop import Scop

Segments = tuple[tuple[Band, ...], ...]
# The findings, the estimate and the advice all ask for them.
_PREDICTED: WeakKeyDictionary[Schedule, Segments] = WeakKeyDictionary()
_FOLDING_FAMILIES = ("elementwise", "broadcast", "reshape", "transpose", "reduction", "assignment")


def _outermost(node: tree.Node) -> Iterator[tree.Node]:
    """The outermost bands, and the statements outside any."""
    if isinstance(node, tree.Branch):
        for child in node.children:
            yield from _outermost(child)
    else:
        yield node


def _band(
    number: int,
    node: tree.Node,
    statements: Sequence[Statement],
    calls: set[str],
    templates: Sequence[Template],
    candidates: Sequence[int],
    last_extents: set[tuple[int, bool]],
    reads: int,
) -> Band:
    light = [Template.BROADCAST_OP] * bool(calls & LIGHT_FUNCTIONS)
    members = node.members if isinstance(node, tree.Band) else ()
    return Band(
        number,
        tuple(statements),
        min([*templates, *light], default=Template.PURE_ELEM),
        scalar=not members,
        coincident=bool(members) and members[0].coincident,
        permutable=isinstance(node, tree.Band) and node.permutable,
        candidate=max(candidates, default=0),
        last_extents=frozenset(last_extents),
        heavy=bool(calls & HEAVY_FUNCTIONS),
        reads=reads,
    )


def _last_axis(statement: Statement) -> int:
    """The extent of a loop that is alone in the last index of the result and of a source."""
    loop, reads = statement.write.point[-1].variable, statement.accesses[:-1]
    if loop and (not reads or any(read.point[-1].loops == {loop.name} for read in reads)):
        return loop.static_extent
    return 0


def _shapes(statements: Sequence[Statement]) -> set[tuple[int, bool]]:
    return {
        (a.tensor.static_shape[-1], len(a.tensor.shape) == 1)
        for s in statements
        for a in s.accesses
    }


def from_dump(scop: Scop, lifted: Lifted) -> list[Band]:
    """In AKG's order, with its own merged axes."""
    by_name, bands = lifted.schedule.program.by_name, []
    for number, part in zip(lifted.numbers, tree.filters(lifted.tree), strict=True):
        for node in _outermost(part):
            statements = [by_name[name] for name in node.statements]
            text = " ".join(scop.texts.get(s.name, "") for s in statements)
            templates = [
                source_template(s.write, read) for s in statements for read in s.accesses[:-1]
            ]
            templates += [
                Template.PAD_OP
                for s in statements
                if re.match(r"\w*[Pp]ad", scop.texts.get(s.name, ""))
            ]
            reads = sum(
                not r.is_write and r.statement in node.statements and r.tensor in scop.buffers
                for r in scop.references
            )
            calls = set(re.findall(r"\b([a-z0-9]+)\(", text))
            candidates = [_last_axis(s) for s in statements if not _reshapes(s)]
            bands.append(
                _band(
                    number,
                    node,
                    statements,
                    calls,
                    templates,
                    candidates,
                    _shapes(statements),
                    reads,
                )
            )
    return bands


def _reshapes(statement: Statement) -> bool:
    atoms = (atom for a in statement.accesses for index in a.point for atom in index.atoms())
    return any(isinstance(atom, Div | Mod) for atom in atoms)


def from_kernel(analysis: Analysis) -> Segments:
    """The bands of each `parallel_fusion` segment, in the order that AKG gives them."""
    if analysis.schedule not in _PREDICTED:
        _PREDICTED[analysis.schedule] = _segments(analysis)
    return _PREDICTED[analysis.schedule]


def _segments(analysis: Analysis) -> Segments:
    kernel, program = analysis.kernel, analysis.schedule.program
    parts = split(kernel) or [kernel]
    folds = [folds_axes(part) for part in parts]
    arguments = {tensor.name for tensor in kernel.inputs} | program.results
    turned = {op.output.name for op in kernel.ops if _moves_last_axis(op)}
    segments: list[list[Band]] = [[] for _ in parts]
    for number, part in enumerate(tree.filters(analysis.schedule.root)):
        for node in _outermost(part):
            statements = [program.by_name[name] for name in node.statements]
            segment = statements[0].segment
            band = _predicted(number, node, statements, folds[segment], arguments)
            is_turned = any(s.write.tensor.name in turned for s in statements)
            segments[segment].append(replace(band, candidate=0) if is_turned else band)

    compiled = set(compiled_statements(kernel, program))
    ordered = map(partial(_in_akgs_order, compiled), parts, folds, segments)
    return tuple(bands for bands in ordered if bands)


def _in_akgs_order(
    compiled: set[Statement], kernel: Kernel, folds: bool, bands: Sequence[Band]
) -> tuple[Band, ...]:
    filters: dict[int, list[Statement]] = {band.filter: [] for band in bands}
    for band in bands:
        filters[band.filter] += (s for s in band.statements if s in compiled)
    places = filter_places(kernel, filters, folds) if len(filters) > 1 else {}
    later_first = bands[::-1]  # within a filter
    return tuple(sorted(later_first, key=lambda band: places.get(band.filter, (0, 0))))


def _moves_last_axis(op: Op) -> bool:
    """Such a Transpose offers no axis for vectors, even where its source is a broadcast."""
    if op.name != "Transpose":
        return False
    shape = op.inputs[0].static_shape
    long = [axis % len(shape) for axis in ints(op, "perm") if shape[axis] > 1]
    return bool(long) and long[-1] != max(long)


def folds_axes(kernel: Kernel) -> bool:
    """AKG merges neighbouring axes unless one operator stands in the way."""
    inputs, outputs = ({t.name for t in tensors} for tensors in (kernel.inputs, kernel.outputs))

    def blocks(op: Op) -> bool:
        family = OPERATORS[op.name].family
        stays = family == "reshape" and op.inputs[0].name in inputs and op.output.name in outputs
        rank = len(op.output.shape)
        stays = stays or (family == "transpose" and (0, *ints(op, "perm"))[-1] % rank != rank - 1)
        return stays or family not in _FOLDING_FAMILIES or op.name in ("CReal", "CImag", "Complex")

    return not any(map(blocks, kernel.ops))


def _predicted(
    number: int, node: tree.Node, statements: Sequence[Statement], folds: bool, arguments: set[str]
) -> Band:
    templates, candidates = [], []
    last_extents = _shapes(statements)
    if folds:
        # The last merged axis is the longest run that every access is contiguous or constant on.
        runs = {(s, a): _run(s, a) for s in statements for a in s.accesses}
        last = min((length for length, _ in runs.values() if length > 1), default=1)
        flat = all(length == s.static_box_size for (s, _), (length, _) in runs.items())
        last_extents = {(last, flat)}
    for statement in statements:
        write, reads = statement.write, statement.accesses[:-1]
        for read in reads:
            kind = source_template(write, read)
            if folds and kind != Template.REDUCTION:
                kind = _folded_template(statement, read, runs[statement, read])
            templates.append(kind)
        if not folds:
            candidates.append(0 if _reshapes(statement) else _last_axis(statement))
        elif write.tensor.static_shape[-1] == 1 and not all(
            runs[statement, read][1] for read in reads
        ):
            continue  # a last axis of extent 1 does not merge with a broadcast one
        elif not reads or any(runs[statement, read][1] for read in reads):
            candidates.append(last)
    calls = set().union(*map(functions, statements))
    reads_count = sum(_count_reads(statement, arguments) for statement in statements)
    return _band(number, node, statements, calls, templates, candidates, last_extents, reads_count)


def _run(statement: Statement, access: Access) -> tuple[int, bool]:
    """How many consecutive instances an access treats alike, and whether it moves along them."""
    walk = walk_of(statement, access, tuple(loop.name for loop in statement.loops))
    cuts = [
        a.divisor for a in walk.address.atoms() if isinstance(a, Div | Mod) and a.inner.variable
    ]
    return known(min(cuts, default=walk.extent)), walk.address.at({AXIS: 1}) == walk.address.at(
        {}
    ) + 1


def _folded_template(statement: Statement, read: Access, run: tuple[int, bool]) -> Template:
    if run == (statement.static_box_size, True):
        return Template.PURE_ELEM
    return (
        Template.TRANSPOSE_OP
        if read.tensor.static_size == statement.static_box_size > 1
        else Template.BROADCAST_OP
    )


def _count_reads(statement: Statement, arguments: set[str]) -> int:
    """AKG inlines without sharing, so a value that is used twice is read twice."""
    assert statement.store
    counts: dict[object, int] = {}
    for node in statement.store.nodes:
        is_read = isinstance(node, Load) and node.tensor.name in arguments
        counts[node] = min(is_read + sum(counts[child] for child in children(node)), 1000)
    return counts[statement.store.value]
