"""An analysis as networkx graphs."""

from __future__ import annotations

import networkx as nx

from akgfix.vectorize.analysis import Analysis


def dependence_graph(analysis: Analysis) -> nx.MultiDiGraph:
    graph = nx.MultiDiGraph(name=analysis.kernel.name)
    for part in analysis.filters:
        for statement in part.statements:
            decision = analysis.choices[statement.name].decision
            graph.add_node(
                statement.name,
                filter=part.number,
                writes=statement.write.tensor.name,
                axis=decision.axis_name or "",
                lanes=decision.lanes,
            )
    for dependence in analysis.schedule.dependences:
        graph.add_edge(
            dependence.source, dependence.sink, kind=dependence.kind, tensor=dependence.tensor
        )
    return graph
