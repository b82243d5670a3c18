"""The `data` section."""

from typing import Annotated, ClassVar

from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.units import Share


class PartitionConfig(Section):
    """How the training set is split over the nodes."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of("iid")] = "iid"


class DataConfig(Section):
    """The data set."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of("digits", plugin=True)] = "digits"
    partition: PartitionConfig = PartitionConfig()
    validation: Share = 0
