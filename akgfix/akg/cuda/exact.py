"""A dump's statements as the prover needs them: with their exact domains, on whole buffers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import islpy as isl

from akgfix.akg.cuda.conditions import cases_of
from akgfix.akg.dumps.lift import Lifted, subscripts
from akgfix.akg.dumps.scop import Reference, Scop
from akgfix.ir.graph import Tensor
from akgfix.ir.index import Guard, Point, constant, inside, point_of, ravel
from akgfix.ir.sizes import always_equal
from akgfix.poly.program import Access, Program, Statement
from akgfix.poly.relations import each
from akgfix.prove.verdict import Cause, UnknownError


@dataclass(frozen=True, eq=False)
class Exact:
    program: Program
    tensors: Mapping[str, Tensor]  # by AKG's names, with the shapes that its trees subscript
    buffers: Mapping[str, Tensor]  # the same, as the memory that each lies in
    references: Mapping[str, tuple[Reference, ...]]  # of each statement, one for each access

    def access(self, name: str, point: Point, promoted: str | None = None) -> Access:
        """A read of AKG's tensor `name`, or of a promoted buffer for it."""
        return _on_buffer(self.tensors[name], self.buffers[name], point, promoted)


def _on_buffer(view: Tensor, buffer: Tensor, point: Point, promoted: str | None = None) -> Access:
    point = point if always_equal(view.shape, buffer.shape) else (ravel(point, view.shape),)
    return Access(replace(buffer, name=promoted or buffer.name), "read", point)


def exact_program(scop: Scop, lifted: Lifted) -> Exact:
    initial = scop.tree("InitSchedule")
    domains = {d.get_tuple_name(): d for d in each(initial.get_domain().get_set_list())}
    buffers, statements, references = _buffers(lifted), [], {}
    for statement in lifted.schedule.program.statements:
        name, domain = statement.name, domains[statement.name]
        text = scop.texts.get(name, "")
        pairs = [
            (r, _access(r, statement, domain, lifted.tensors[r.tensor], buffers[r.tensor], text))
            for r in scop.references
            if r.statement == name
        ]
        *reads, (written, write) = pairs
        if not write.is_write or any(read.is_write for _, read in reads):
            raise UnknownError(Cause.UNMODELLED, f"{name} writes more than one tensor")
        if statement.combine:
            old = replace(write, mode="read", condition=None)
            reads = [(reference, read) for reference, read in reads if read != old]
            write = replace(write, accumulator=True)
            reads.append((written, replace(write, mode="read")))
        references[name] = (*(reference for reference, _ in reads), written)
        accesses = (*(read for _, read in reads), write)
        statements.append(replace(statement, where=_guard(domain, statement), accesses=accesses))
    results = (
        buffers[r.tensor].name for r in scop.references if r.is_write and r.tensor in scop.buffers
    )
    program = Program(tuple(statements), {t.name: t for t in buffers.values()}, frozenset(results))
    return Exact(program, lifted.tensors, buffers, references)


def _buffers(lifted: Lifted) -> dict[str, Tensor]:
    """A buffer that is seen in several shapes is flat."""
    views: dict[str, list[Tensor]] = {}
    for name, tensor in lifted.tensors.items():
        views.setdefault(lifted.buffers[name], []).append(tensor)
    whole = {}
    for name, tensors in views.items():
        alike = len({tensor.shape for tensor in tensors}) == 1
        shape = tensors[0].shape if alike else (max(tensor.size for tensor in tensors),)
        whole[name] = Tensor(name, shape, tensors[0].dtype)
    return {name: whole[buffer] for name, buffer in lifted.buffers.items()}


def _access(
    reference: Reference,
    statement: Statement,
    domain: isl.Set,
    view: Tensor,
    buffer: Tensor,
    text: str,
) -> Access:
    point = subscripts(reference, statement.loops, view)
    guard = _guard(reference.relation.domain().gist(domain), statement)
    access = _on_buffer(view, buffer, point)
    if reference.is_write:
        if reference.tensor.startswith("elemany"):
            # Every instance may set one flag to one value. The tree subscripts it by the loop.
            guard += inside(point, view.shape)
        decided = frozenset(statement.extents) if re.match(r"\s*if\b", text) else None
        return replace(access, mode="write", guard=guard, condition=decided)
    if re.search(r"\b(select|tvm_if_then_else|if) ?\(", text):
        # The relation leaves out the condition that keeps a pad's read inside its tensor.
        guard += inside(point, view.shape)
    return replace(access, guard=guard)


def _guard(points: isl.Set, statement: Statement) -> Guard:
    cases = cases_of(points.project_out_all_params(), point_of(statement.loops))
    if len(cases) > 1:
        raise UnknownError(
            Cause.UNMODELLED, f"the instances of {statement.name} lie in several pieces"
        )
    return cases[0] if cases else (constant(-1),)
