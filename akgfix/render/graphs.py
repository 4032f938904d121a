"""An analysis as networkx graphs. Nodes and edges carry plain attributes, and a `label`."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import islpy as isl
import networkx as nx

from akgfix import ops
from akgfix.ir.findings import Finding
from akgfix.ir.graph import Kernel, Tensor
from akgfix.ir.sizes import nominal
from akgfix.poly import tree
from akgfix.poly.carried import distances, shared_members
from akgfix.poly.dependences import Dependence
from akgfix.poly.relations import bounded
from akgfix.poly.schedule import Schedule
from akgfix.render import summary
from akgfix.render.words import listed, short_name
from akgfix.support.deadlines import DeadlineError
from akgfix.support.units import counted
from akgfix.vectorize.analysis import Analysis, Filter
from akgfix.vectorize.decision import UNSAFE, Choice


@dataclass(frozen=True, eq=False)
class View:
    """What is drawn: an analysis, or one part of an audit."""

    name: str
    schedule: Schedule
    filters: Sequence[Filter]
    choices: Mapping[str, Choice]
    findings: Sequence[Finding]
    # By statement, in place of its choice: what to colour it by, and its vectors in words.
    captions: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, analysis: Analysis) -> View:
        name, schedule = analysis.kernel.name, analysis.schedule
        return cls(name, schedule, analysis.filters, analysis.choices, analysis.findings)


def verdict(choice: Choice) -> str:
    """vector, reduction, blocked or scalar: what a node is coloured by."""
    if choice.decision.axis:
        return "reduction" if choice.decision.reassociates else "vector"
    return "blocked" if any(r.cause in UNSAFE for r in choice.rejected) else "scalar"


def statement_node(view: View, name: str) -> dict[str, object]:
    statement, choice = view.schedule.program.by_name[name], view.choices[name]
    decision, kind = choice.decision, verdict(choice)
    what = {"blocked": "no vector axis: blocked", "scalar": "scalar"}.get(kind)
    what = what or f"{summary.vector(statement, decision)} along {decision.axis_name}"
    if kind == "reduction":
        what += ", reduction"
    kind, what = view.captions.get(name, (kind, what))
    size = f"{summary.loops(statement)} iterations" if statement.loops else "runs once"
    verb = {"init": "clears", "copy": "copies to"}.get(statement.role, "writes")
    written = statement.write.tensor.name
    lines = [
        f"{name} {verb} {short_name(written, 32)}",
        size,
        what,
    ]
    return {
        "statement": name,
        "writes": written,
        "axis": decision.axis_name or "",
        "lanes": decision.lanes,
        "decision": kind,
        "label": "\n".join(lines),
    }


def _filter_label(view: View, filter: Filter) -> str:
    lines = [
        f"filter {filter.number}: "
        + (f"{filter.lanes} lanes" if filter.lanes > 1 else "no vector axis")
    ]
    if filter.conditions:
        lines += textwrap.wrap("if " + " and ".join(map(str, filter.conditions)), 40)
    for finding in view.findings:
        if finding.filter == filter.number and finding.severity != "note":
            gist = finding.message.removeprefix("predicted: ").partition(": ")[0]
            lines += textwrap.wrap(f"! {gist}{' (predicted)' if finding.predicted else ''}", 40)
    return "\n".join(lines)


def _distance(dependence: Dependence, members: Sequence[tree.Member], view: View) -> str:
    if not members:
        return "no shared loop"
    if dependence.relation is None:
        return "unknown"

    def described() -> str:
        deltas = distances(dependence, members, view.schedule.program.by_name)
        ranges = [
            (deltas.dim_min_val(n), deltas.dim_max_val(n))
            for n in range(deltas.dim(isl.dim_type.set))
        ]
        # An end that grows with a symbol is left open.
        ends = ([str(end) * end.is_int() for end in pair] for pair in ranges)
        return "(" + ", ".join(a if a and a == b else f"{a}..{b}" for a, b in ends) + ")"

    try:
        return bounded(described)
    except DeadlineError:
        return "unknown"


def dependence_graph(view: View) -> nx.MultiDiGraph:
    """A node for each statement, and an edge for each dependence."""
    graph = nx.MultiDiGraph(name=view.name)
    for filter in view.filters:
        graph.graph[f"filter {filter.number}"] = _filter_label(view, filter)
        for statement in filter.statements:
            graph.add_node(
                statement.name, filter=filter.number, **statement_node(view, statement.name)
            )
    around, seen = dict(tree.paths(view.schedule.root)), set()
    for d in view.schedule.dependences:
        members = shared_members(around[d.source], around[d.sink])
        carriers = (m for m in members if not d.reduction and d in view.schedule.carried.get(m, ()))
        blocks = ", ".join(
            str(max((m.values[d.sink], m.values[d.source]), key=lambda i: i.size)) for m in carriers
        )
        key = (d.source, d.sink, d.kind, d.tensor, _distance(d, members, view), blocks)
        if key not in seen:
            seen.add(key)
            graph.add_edge(
                *key[:2],
                **dict(zip(("kind", "tensor", "distance", "blocks"), key[2:], strict=True)),
            )
    return graph


def loop_lines(node: tree.Node, view: View) -> list[str]:
    """Each loop of a band, and what keeps its iterations in order."""
    lines = []
    for member in node.members if isinstance(node, tree.Band) else ():
        carried = view.schedule.carried.get(member, ())
        loop = max(member.values.values(), key=lambda index: nominal(index.high))
        blocking = next((d for d in carried if not d.reduction), None)
        what = f"carries {blocking.source} -> {blocking.sink}" if blocking else "reduction"
        lines.append(f"{loop} < {loop.high + 1}: {what if carried else 'coincident'}")
    return lines


def tree_graph(view: View) -> nx.DiGraph:
    graph = nx.DiGraph(name=view.name)
    numbers = {filter.statements[0].name: filter.number for filter in view.filters}

    def visit(node: tree.Node) -> str:
        if isinstance(node, tree.Leaf):
            graph.add_node(node.statement, **statement_node(view, node.statement))
            return node.statement
        name, lines = f"node{len(graph)}", [tree.kind(node), *loop_lines(node, view)]
        graph.add_node(name, type=tree.kind(node), label="\n".join(lines))
        for position, child in enumerate(
            [node.child] if isinstance(node, tree.Band) else node.children, 1
        ):
            label = f"step {position}" if tree.kind(node) == "sequence" else ""
            if node is view.schedule.root and tree.kind(node) == "set":
                label = f"filter {next(numbers[s] for s in child.statements if s in numbers)}"
            graph.add_edge(name, visit(child), label=label)
        return name

    visit(view.schedule.root)
    return graph


def operator_graph(kernel: Kernel) -> nx.DiGraph:
    """A node for each input and each operator. Constants are in the labels."""
    graph, source = nx.DiGraph(name=kernel.name), {}
    results = {tensor.name for tensor in kernel.real_outputs}

    def typed(tensor: Tensor) -> str:
        return f"{short_name(tensor.name, 32)}\n{tensor.dtype}{list(tensor.shape)}"

    for number, tensor in enumerate(kernel.inputs):
        source[tensor.name] = f"input{number}"
        graph.add_node(source[tensor.name], type="input", tensor=tensor.name, label=typed(tensor))
    for number, op in enumerate(kernel.ops):
        name, changed = f"op{number}", ops.overwritten(op)
        constants = listed([f"{t.value:.6g}" for t in op.inputs if t.is_constant])
        lines = [op.name + (f" ({constants})" if constants else ""), *map(typed, op.outputs[:1])]
        if len(op.outputs) > 1:
            lines.append(f"and {counted(len(op.outputs) - 1, 'more result')}")
        lines += [f"overwrites {short_name(tensor.name, 32)}" for tensor in changed]
        is_result = changed or any(tensor.name in results for tensor in op.outputs)
        kind = "output" if is_result else "operator"
        graph.add_node(name, type=kind, op=op.name, tensor=op.output.name, label="\n".join(lines))
        graph.add_edges_from((source[t.name], name) for t in op.inputs if not t.is_constant)
        source.update(dict.fromkeys((t.name for t in (*op.outputs, *changed)), name))
    return graph
