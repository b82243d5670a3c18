"""The `faults` section: what goes wrong on purpose, as part of the experiment."""

from typing import Annotated, Self

from pydantic import model_validator

from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.topology import Edge, NodeId
from gossiplab_node.config.units import Count, Seconds

_KEYS = {"leave": {"node"}, "straggle": {"node", "delay"}, "cut": {"link"}}


class Fault(Section):
    """It holds for the steps from `start` up to, but not including, `end`. Steps count from 0."""

    name: Annotated[str, one_of(*_KEYS)]
    """With `leave` a node neither trains nor talks; with `straggle` it is slow; `cut` takes a link away."""
    node: NodeId | None = None
    """For `leave` and `straggle`."""
    link: Edge | None = None
    """For `cut`: the two nodes, in either order. Both directions are lost."""
    delay: Seconds | None = None
    """For `straggle`: the time added to each step."""
    start: Count = 1
    """The first step of the fault. Step 0 is always made."""
    end: Count | None = None
    """The first step after it. By default it lasts to the end of the run."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {key for key in ("node", "link", "delay") if getattr(self, key) is not None} != _KEYS[self.name]:
            keys = " and ".join(f"`{key}`" for key in sorted(_KEYS[self.name]))
            raise ValueError(f"`{self.name}` takes {keys}, beside `start` and `end`")
        if self.end is not None and self.end <= self.start:
            raise ValueError("`end` must come after `start`")
        return self

    def holds(self, step: int) -> bool:
        return self.start <= step and (self.end is None or step < self.end)
