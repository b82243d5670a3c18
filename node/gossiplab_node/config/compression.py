"""The `algorithm.compressor` section."""

from typing import Annotated, ClassVar

from pydantic import Field

from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.units import Count, Share

# Which entries each operator keeps, and how it writes their values.
COMPOSED = {
    "identity": ("all", "floats"),
    "topk": ("topk", "floats"),
    "randk": ("randk", "floats"),
    "sign": ("all", "sign"),
    "qsgd": ("all", "qsgd"),
    "sign_topk": ("topk", "sign"),
    "sign_randk": ("randk", "sign"),
    "qsgd_topk": ("topk", "qsgd"),
    "qsgd_randk": ("randk", "qsgd"),
}
COMPRESSORS = (*COMPOSED, "low_rank")


class CompressorConfig(Section):
    """How an update is cut down before it is sent."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of(*COMPRESSORS, plugin=True)] = "sign_topk"
    """The operator."""
    ratio: Annotated[Share, Field(gt=0)] = 0.01
    """The share of entries that top-k and random-k keep, rounded down but never to none."""
    levels: Annotated[Count, Field(le=2**16)] = 16
    """s, the levels above zero that QSGD rounds to."""
    rank: Count = 1
    """The rank that `low_rank` keeps of each matrix."""
    scope: Annotated[str, one_of("model", "tensor")] = "model"
    """Whether the operator sees the whole model as one vector, or each tensor (as `low_rank` always does)."""
