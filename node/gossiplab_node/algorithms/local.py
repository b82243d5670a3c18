"""No exchange: the control that shows what talking is worth."""

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round
from gossiplab_node.config.algorithm import ALGORITHMS


class Local(Algorithm):
    """Nodes never exchange anything."""

    spec = ALGORITHMS["local"]

    async def communicate(self, peers: Peers, round: Round) -> None:
        """Each node keeps its own weights."""
