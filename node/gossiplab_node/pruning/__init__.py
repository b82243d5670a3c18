"""Masks, channel removal, recovery and compact files."""

from gossiplab_node.pruning.compact import load_model

__all__ = ["load_model"]
