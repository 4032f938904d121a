"""What a kernel's page shows of one tree: whole pictures, or folding ones if it is large."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
from markupsafe import Markup

from akgfix.akg.audit.lifting import our_schedule
from akgfix.akg.audit.result import Audit, Part
from akgfix.poly import tree
from akgfix.poly.program import Statement
from akgfix.render import graphs
from akgfix.render.drawing import inline_svg
from akgfix.render.graphs import View
from akgfix.render.words import listed, short_name
from akgfix.vectorize.analysis import Filter
from akgfix.vectorize.decision import Choice, Decision

_MOST_WHOLE, _MOST_ARROWS = 12, 16  # statements, and labelled arrows, that can be read at a glance
_MOST_NODES, _MOST_PICTURES = 48, 24  # of a folded kernel. Past these, the tables say it all
_KINDS = {"sequence": "in this order", "set": "in any order"}


@dataclass(frozen=True, slots=True)
class Outline:
    """A node of a tree, as nested lists."""

    text: str
    children: tuple[Outline, ...] = ()
    statement: str = ""
    kind: str = ""  # of a statement's decision


@dataclass(frozen=True, slots=True)
class Step:
    """Statements that share a table, and a picture if the kernel is large."""

    title: str
    statements: Sequence[Statement]
    picture: Markup | None = None


@dataclass(frozen=True, eq=False)
class Panel:
    view: View
    trees: Sequence[tuple[str, Markup | Outline]]  # with their titles
    dependences: Markup | None
    steps: Mapping[Filter, Sequence[Step]]
    waits: Mapping[str, Sequence[str]]  # by statement, if it is large: its dependences in words
    theirs: Mapping[str, Choice]  # AKG's vectors, where they are known for each access

    @property
    def is_large(self) -> bool:
        return isinstance(self.trees[0][1], Outline)


def kernel_panel(view: View) -> Panel:
    return _panel(view, [("akgfix's tree and lanes", view)], {})


def dump_panel(audit: Audit, part: Part) -> Panel:
    filters, choices = [one.ours for one in part.filters], part.filters[0].choices
    ours = View(audit.name, our_schedule(part.lifted), filters, choices, audit.findings)
    known = audit.process == "cuda" and not audit.error
    theirs = dict(_their_choices(part)) if known else {}
    captions = dict(_captions(audit, part, theirs))
    akg = replace(ours, schedule=part.lifted.schedule, captions=captions)
    trees = [
        ("AKG's tree and lanes", akg),
        ("akgfix's tree and lanes, for the same statements", ours),
    ]
    return _panel(ours, trees, theirs)


def _their_choices(part: Part) -> Iterator[tuple[str, Choice]]:
    """AKG's vectors lie along the innermost loop."""
    schedule, widths = part.lifted.schedule, dict[tuple[str, str], int]()
    for copy in part.copies:
        widths |= {(name, copy.tensor.name): copy.lanes for name in copy.statements}
    for name, members in tree.paths(schedule.root):
        loop = members[-1].values[name].variable if members else None
        accesses = schedule.program.by_name[name].accesses
        moved = tuple(widths.get((name, a.tensor.name), 1) if loop else 1 for a in accesses)
        axis = (loop.name,) if loop and max(moved) > 1 else ()
        yield name, Choice(Decision(axis, max(moved), moved), (), "")


def _captions(
    audit: Audit, part: Part, theirs: Mapping[str, Choice]
) -> Iterator[tuple[str, tuple[str, str]]]:
    for audited in part.filters:
        for name in (statement.name for statement in audited.ours.statements):
            if name not in theirs:  # the dump tells only of the filter as a whole
                text = f"its filter: {audited.nest}" if audited.nest else "no code: AKG aborted"
                yield name, ("vector" if audited.lanes > 1 else "scalar", text)
            elif (decision := theirs[name].decision).axis:
                yield name, ("vector", f"{decision.lanes} lanes along {decision.axis_name}")
            else:
                yield name, ("scalar", "scalar")


def _svg(graph: nx.DiGraph) -> Markup:
    return Markup(inline_svg(graph))  # Graphviz has escaped the text


def _panel(view: View, trees: Sequence[tuple[str, View]], theirs: Mapping[str, Choice]) -> Panel:
    graph = graphs.dependence_graph(view)
    arrows = {(source, sink, tensor) for source, sink, tensor in graph.edges(data="tensor")}
    if len(graph) <= _MOST_WHOLE and len(arrows) <= _MOST_ARROWS:
        drawn = [(title, _svg(graphs.tree_graph(one))) for title, one in trees]
        whole = {part: [Step("", part.statements)] for part in view.filters}
        return Panel(view, drawn, _svg(graph), whole, {}, theirs)
    steps, pictures = _steps(view), 0
    for its_steps in steps.values():
        for n, step in enumerate(its_steps):
            if 1 < len(step.statements) <= _MOST_NODES and pictures < _MOST_PICTURES:
                own = _plain(graph, {s.name: s.name for s in step.statements}, dict(graph.nodes))
                its_steps[n], pictures = replace(step, picture=_svg(own)), pictures + 1
    outlines = [(title, _outline(one.schedule.root, one)) for title, one in trees]
    return Panel(view, outlines, _overview(graph, steps), steps, _waits(graph), theirs)


def _steps(view: View) -> dict[Filter, list[Step]]:
    """The loop nests that follow each other in each filter."""
    statements, root = view.schedule.program.by_name, view.schedule.root
    owner = {s.name: part for part in view.filters for s in part.statements}
    found: dict[Filter, list[Step]] = {part: [] for part in view.filters}
    for top in tree.filters(root):
        for nest in top.children if isinstance(top, tree.Branch) else (top,):
            group, steps = (
                [statements[name] for name in nest.statements],
                found[owner[nest.statements[0]]],
            )
            steps.append(Step(f"step {len(steps) + 1}: {_writes(group)}", group))
    return found


def _writes(statements: Sequence[Statement]) -> str:
    names = dict.fromkeys(short_name(s.write.tensor.name, 32) for s in statements)
    return f"{listed([s.name for s in statements], 6)} for {listed(list(names))}"


def _overview(graph: nx.MultiDiGraph, steps: Mapping[Filter, Sequence[Step]]) -> Markup | None:
    """A node for each step."""
    numbered = {
        f"f{part.number}_{n}": (part, step) for part in steps for n, step in enumerate(steps[part])
    }
    if not 1 < len(numbered) <= _MOST_NODES:
        return None
    nodes = {
        key: {
            "type": "operator",
            "label": f"filter {part.number}, " * (len(steps) > 1)
            + step.title.replace(" for ", "\nfor ", 1),
        }
        for key, (part, step) in numbered.items()
    }
    owners = {s.name: key for key, (_, step) in numbered.items() for s in step.statements}
    overview = _plain(graph, owners, nodes)
    overview.remove_edges_from(list(nx.selfloop_edges(overview)))
    return _svg(overview)


def _plain(
    graph: nx.MultiDiGraph, owners: Mapping[str, str], nodes: Mapping[str, Mapping[str, object]]
) -> nx.DiGraph:
    """One arrow for each pair of owners, with words only where it keeps a loop in order."""
    plain = nx.DiGraph(name=graph.name)
    for owner in owners.values():
        plain.add_node(owner, **{k: v for k, v in nodes[owner].items() if k != "filter"})
    for source, sink, data in graph.out_edges(owners, data=True):
        if sink in owners and (source != sink or data["blocks"]):
            plain.add_edge(
                owners[source],
                owners[sink],
                **({"orders": data["blocks"]} if data["blocks"] else {}),
            )
    return plain


def _waits(graph: nx.MultiDiGraph) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for source, sink, data in graph.edges(data=True):
        order = f", in an earlier iteration of {data['blocks']}" * bool(data["blocks"])
        if source != sink or order:
            found.setdefault(sink, {})[f"{source} ({short_name(data['tensor'], 32)}{order})"] = None
    return {name: list(texts) for name, texts in found.items()}


def _outline(node: tree.Node, view: View) -> Outline:
    if isinstance(node, tree.Leaf):
        data = graphs.statement_node(view, node.statement)
        text = str(data["label"]).removeprefix(node.statement).replace("\n", " · ")
        return Outline(text, (), node.statement, str(data["decision"]))
    if isinstance(node, tree.Band):
        return Outline(
            "for " + "; ".join(graphs.loop_lines(node, view)), (_outline(node.child, view),)
        )
    children = tuple(_outline(child, view) for child in node.children)
    return Outline(f"{len(children)} parts, {_KINDS[tree.kind(node)]}", children)
