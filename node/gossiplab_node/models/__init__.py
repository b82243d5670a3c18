"""The model zoo, and users' own models."""

from gossiplab_node.models.zoo import build_model

__all__ = ["build_model"]
