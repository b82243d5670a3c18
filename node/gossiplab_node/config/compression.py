"""The `algorithm.compressor` section."""

from typing import Annotated, ClassVar

from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.units import Share


class CompressorConfig(Section):
    """How an update is cut down before it is sent."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of("identity", "topk", "sign_topk", plugin=True)] = "sign_topk"
    """The operator."""
    ratio: Share = 0.01
    """The share of entries that a sparsifier keeps."""
    scope: Annotated[str, one_of("model", "tensor")] = "model"
    """Whether the operator sees the whole model as one vector, or each tensor by itself."""
