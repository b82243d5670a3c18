"""SPARQ-SGD when neighbours can be lost and come back, as they do under planned faults.

A node keeps a copy of each neighbour's estimate, so that it can take a lost neighbour out of its sum. Updates
that were sent meanwhile are missed, so when a link returns its two ends send each other their whole estimates.
"""

import torch
from torch import Tensor

from gossiplab_node.algorithms.algorithm import Algorithm, Peers
from gossiplab_node.topology import Neighbourhood


def initial_state(algorithm: Algorithm) -> dict[str, Tensor]:
    neighbours = algorithm.setting.graph.neighbourhood(algorithm.node).sources
    copies = {f"estimate of {j}": algorithm.weights.clone() for j in neighbours}
    return copies | {"heard": torch.tensor(neighbours, dtype=torch.int64)}


async def repair(algorithm: Algorithm, peers: Peers, links: Neighbourhood) -> None:
    """Works out the pull anew if the node's neighbours are not those of the last round."""
    state, setting = algorithm.state, algorithm.setting
    heard = state["heard"].tolist()
    if heard == list(links.sources):
        return
    returned = [j for j in links.sources if j not in heard]
    if returned:
        received = await peers.exchange(dict.fromkeys(returned, setting.pack(state["estimate"])), returned)
        for j in returned:
            state[f"estimate of {j}"].copy_(setting.unpack(received[j], like=algorithm.weights))
    state["pull"].zero_()
    for j in links.sources:
        state["pull"].add_(state[f"estimate of {j}"] - state["estimate"], alpha=links.weights[j])
    state["heard"] = torch.tensor(links.sources, dtype=torch.int64)
