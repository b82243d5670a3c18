"""Graphs, their mixing weights, and which algorithms they can carry."""

from gossiplab_node.topology.build import build_graph
from gossiplab_node.topology.graph import Graph, Limits, Neighbourhood

__all__ = ["Graph", "Limits", "Neighbourhood", "build_graph"]
