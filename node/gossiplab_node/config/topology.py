"""A topology file."""

from gossiplab_node.config.section import Section


class TopologyConfig(Section):
    """Who talks to whom."""

    name: str = "ring"

    @property
    def is_directed(self) -> bool:
        return False

    @property
    def fixed_nodes(self) -> int | None:
        return None
