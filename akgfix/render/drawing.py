"""Graphs as SVG, PNG, DOT and GraphML. Graphviz does all layout.

Each decision has its own words and its own outline, so that no meaning rests on colour.
"""

from __future__ import annotations

import io
import os
import re
import sys
import tempfile
import textwrap
from html import escape
from pathlib import Path
from typing import Any

import networkx as nx

from akgfix.render.words import printable, short_name
from akgfix.support.errors import InvalidError, UnsupportedError
from akgfix.support.processes import run_child

FORMATS = ("svg", "png", "dot", "graphml")
_FONT = {"fontname": "Helvetica,Arial,sans-serif", "fontsize": 12}
_ALARM = "#b3261e"
_MOST_PIXELS = 12000
_SMALL, _SECONDS = 100, 20  # nodes or edges, and the time to lay out more
_LOOKS: dict[str, dict[str, Any]] = {
    "vector": {"fillcolor": "#d3ecdc", "style": "filled,rounded"},
    "reduction": {"fillcolor": "#d6e6fa", "style": "filled,rounded", "peripheries": 2},
    "scalar": {"fillcolor": "#eeeeee", "style": "filled,dashed"},
    "blocked": {"fillcolor": "#fbdedb", "style": "filled", "penwidth": 2.5, "color": _ALARM},
    "input": {"fillcolor": "#eeeeee", "style": "filled,dashed"},
    "output": {"fillcolor": "#d3ecdc", "style": "filled", "peripheries": 2},
    "operator": {"fillcolor": "#ffffff", "style": "filled,rounded"},
}


def _label(text: str, end: str = "\\n") -> str:
    """Text that Graphviz takes for nothing else: no escape, no entity, and no HTML label."""
    lines = (
        printable(line).replace("\\", "\\\\").replace("&", "&amp;") for line in text.split("\n")
    )
    return "".join(line + end for line in lines)


def _merged_edges(graph: nx.DiGraph) -> list[tuple[str, str, dict[str, Any]]]:
    """One arrow for all the dependences of two statements through one tensor."""
    merged: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for source, sink, data in graph.edges(data=True):
        merged.setdefault((source, sink, data.get("tensor", "")), []).append(data)
    edges = []
    for (source, sink, tensor), parallel in merged.items():
        look: dict[str, Any] = {"label": parallel[0].get("label", "")}
        if loops := parallel[0].get("orders"):
            look = {
                "label": f" orders {loops}",
                "color": _ALARM,
                "fontcolor": _ALARM,
                "penwidth": 2,
                "class": "blocks",
            }
        if "kind" in parallel[0]:
            kinds, far, blocks = (
                ", ".join(dict.fromkeys(filter(None, (data[key] for data in parallel))))
                for key in ("kind", "distance", "blocks")
            )
            distance = f"distance {far}" if far.startswith(("(", "unknown")) else far
            look["label"] = f"{kinds}: {short_name(tensor, 32)}\n{distance}"
            look["style"] = "solid" if "flow" in kinds else "dashed"
            if blocks:
                warning = f"BLOCKS lanes along {blocks}:\niterations wait\nfor each other"
                look["label"] = f"{warning}\n{look['label']}"
                look |= {"color": _ALARM, "fontcolor": _ALARM, "penwidth": 3.5, "class": "blocks"}
            look["label"] = textwrap.indent(look["label"], "   ")  # clear of the arrow
        edges.append(
            (source, sink, look | {"label": look["label"] and _label(look["label"], "\\l")})
        )
    return edges


def _laid_out(graph: nx.DiGraph, title: bool) -> Any:
    from pygraphviz import AGraph

    drawn = AGraph(directed=True, strict=False, name="akgfix")
    # A wide graph reads better as a tall one, which a page can scroll.
    roots = sum(not degree for _, degree in graph.in_degree())
    leaves = sum(not degree for _, degree in graph.out_degree())
    drawn.graph_attr.update(_FONT, rankdir="LR" if max(roots, leaves) > 5 else "TB", pad=0.15)
    drawn.graph_attr.update(
        bgcolor="white", labelloc="t", labeljust="l", nodesep=0.25, ranksep=0.35
    )
    if title:
        drawn.graph_attr["label"] = _label(short_name(graph.name, 80), "\\l")
    drawn.node_attr.update(_FONT, shape="box", margin="0.18,0.08", color="#444444")
    drawn.edge_attr.update(_FONT, color="#444444", fontsize=11)
    clusters: dict[int, list[str]] = {}
    for name, data in graph.nodes(data=True):
        kind = data.get("decision") or data["type"]
        classes = kind + (f" statement s-{data['statement']}" if "statement" in data else "")
        look = {**_LOOKS.get(kind, _LOOKS["operator"]), "class": classes}
        drawn.add_node(name, label=_label(data["label"]), **look)
        if "filter" in data:
            clusters.setdefault(data["filter"], []).append(name)
    for number, names in clusters.items():
        label = _label(graph.graph[f"filter {number}"], "\\l")
        drawn.add_subgraph(names, name=f"cluster{number}", label=label, color="#888888", margin=14)
    for source, sink, look in _merged_edges(graph):
        drawn.add_edge(source, sink, **look)
    return drawn


def draw(graph: nx.DiGraph, format: str, title: bool = True) -> bytes:
    if format not in FORMATS:
        raise InvalidError(f"the name of the picture must end in one of .{', .'.join(FORMATS)}")
    if format == "graphml":
        return _graphml(graph)
    drawn = _laid_out(graph, title)
    if format == "dot":
        return bytes(drawn.to_string().encode())
    if format == "png":
        drawn.graph_attr.update(dpi=144, size=_MOST_PIXELS / 144)
    is_large = max(len(graph), drawn.number_of_edges()) > _SMALL
    if is_large:
        drawn.graph_attr.update(nslimit=2, mclimit=0.3)  # a rougher layout, sooner
    if is_large or format == "png":  # the pixels of even a small graph can take seconds
        return _drawn_apart(drawn, format)
    # The Fontconfig inside Graphviz complains about newer system files, straight to descriptor 2.
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as errors:
        os.dup2(nowhere.fileno(), 2)
        try:
            return bytes(drawn.draw(format=format, prog="dot"))
        finally:
            os.dup2(errors.fileno(), 2)


def _drawn_apart(drawn: Any, format: str) -> bytes:
    """In a child: Graphviz can take hours on a large graph, and cannot be interrupted."""
    script = "import sys, pygraphviz; pygraphviz.AGraph(sys.argv[1]).draw(sys.argv[2], prog='dot')"
    with tempfile.TemporaryDirectory(prefix="akgfix-") as folder:
        source, picture = Path(folder, "graph.dot"), Path(folder, f"graph.{format}")
        source.write_bytes(drawn.to_string().encode())
        done = run_child([sys.executable, "-P", "-c", script, str(source), str(picture)], _SECONDS)
        if done.status == 0:
            return picture.read_bytes()
    why = f"the limit is {_SECONDS} s" if done.status is None else done.last_error
    raise UnsupportedError(
        f"Graphviz did not lay out {len(drawn):,} nodes and {drawn.number_of_edges():,} edges "
        f"({why}); a .dot or .graphml file needs no layout"
    )


def inline_svg(graph: nx.DiGraph, title: bool = False) -> str:
    """An <svg> element that can stand beside others in a page, or a note on why there is none."""
    try:
        text = draw(graph, "svg", title).decode()
    except UnsupportedError as error:
        note = f'<text y="16" fill="currentColor">{escape(str(error))}</text>'
        return f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="24">{note}</svg>'
    return re.sub(
        r'<!--.*?-->\n|<title>.*?</title>\n|(?<=<g) id="[^"]*"', "", text[text.index("<svg") :]
    )


def _graphml(graph: nx.DiGraph) -> bytes:
    clean, out = graph.copy(), io.BytesIO()
    nodes, edges = clean.nodes(data=True), clean.edges(data=True)
    for data in (clean.graph, *(item[-1] for item in (*nodes, *edges))):
        for key, value in data.items():  # XML has no spelling for most control characters
            if isinstance(value, str):
                data[key] = "\n".join(map(printable, value.split("\n")))
    nx.write_graphml(clean, out)
    return out.getvalue()
