"""One short file for each algorithm."""

from gossiplab_node.algorithms.algorithm import SILENCE, Algorithm, Peers, Round, Setting
from gossiplab_node.algorithms.dpsgd import NeighbourAveraging
from gossiplab_node.algorithms.fedavg import FedAvg
from gossiplab_node.algorithms.lean_gossip import LeanGossip
from gossiplab_node.algorithms.local import Local
from gossiplab_node.algorithms.push_sum import PushSum
from gossiplab_node.algorithms.ring_allreduce import RingAllReduce
from gossiplab_node.algorithms.sparq import Sparq
from gossiplab_node.algorithms.sparq_rejoining import RejoiningSparq
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin, load_plugin

__all__ = ["ALGORITHMS", "SILENCE", "Algorithm", "Peers", "Round", "Setting", "algorithm_class"]

ALGORITHMS: dict[str, type[Algorithm]] = {
    "local": Local,
    "dpsgd": NeighbourAveraging,
    "consensus": NeighbourAveraging,
    "choco": Sparq,
    "sparq": Sparq,
    "lean_gossip": LeanGossip,
    "ring_allreduce": RingAllReduce,
    "fedavg": FedAvg,
    "push_sum": PushSum,
}


def algorithm_class(name: str, outages: bool) -> type[Algorithm]:
    found = load_plugin(name) if is_plugin(name) else ALGORITHMS[name]
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"algorithm: {name} must be a subclass of gossiplab_node.algorithms.Algorithm")
    return RejoiningSparq if found is Sparq and outages else found
