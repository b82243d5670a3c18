"""The `link` section: how fast messages travel."""

from typing import Annotated

from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.units import BitRate, Seconds


class LinkShape(Section):
    """One directed link. A key left out takes the experiment's value, and by default sets no limit."""

    rate: BitRate | None = None
    """Bits a second, such as `100kbit`."""
    delay: Seconds | None = None
    """One-way delay, such as `20ms`."""
    jitter: Seconds | None = None
    """Each message's delay varies uniformly by up to this much either way. Order is kept."""


class LinkConfig(LinkShape):
    """Every directed link. A topology file can set single links and nodes apart."""

    uplink: BitRate | None = None
    """A rate that all of a node's outgoing links share."""
    clock: Annotated[str, one_of("real", "virtual", plugin=True)] = "real"
    """With `virtual`, messages do not wait, and training time is what the run would have taken."""
