"""Evaluates the mean of all nodes' models. This traffic is the testbed's own, so it is not counted.

A running sum passes from each worker to the next. Nodes are thus added in id order, and the mean is the same
for any number of workers.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gossiplab_node.tasks.evaluation import evaluate, measure
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.node import Node
from gossiplab_node.transport.message import make_message
from gossiplab_node.transport.router import Route, Router

CHANNEL = "average"
_PIECE = 1 << 17  # values in a message, whose round is its first position


async def mean_values(nodes: Sequence[Node], total: int, links: Router) -> list[Tensor]:
    """Returns the means of `float_tensors` over all `total` nodes on the last worker, and nothing on the others."""
    first, last = nodes[0].id, nodes[-1].id
    means = []
    for tensors in zip(*(node.learner.model.float_tensors() for node in nodes), strict=True):
        vectors, size = [tensor.reshape(-1) for tensor in tensors], tensors[0].numel()
        if last == total - 1:
            means.append(torch.empty(size))
        for start in range(0, size, _PIECE):
            running = np.zeros(min(_PIECE, size - start))
            if first > 0:
                running[:] = np.frombuffer(
                    (await links.inbox(Route(first - 1, first, CHANNEL)).take()).payload
                )
            for vector in vectors:
                running += vector[start : start + _PIECE].numpy(force=True)
            if means:
                means[-1].numpy()[start : start + _PIECE] = running / total
            else:
                outbox = links.outbox(Route(last, last + 1, CHANNEL))
                outbox.send(make_message(start, running.data))
                await outbox.room()
    return means


def evaluate_mean(means: list[Tensor], learner: Learner, most: int | None) -> dict[str, float]:
    """The averaged model's row of average.csv. It is evaluated in the learner's model, which is then restored."""
    module, task, tensors = learner.model.module, learner.task, learner.model.float_tensors()
    own = [tensor.clone() for tensor in tensors]
    try:
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view(tensor.shape))
        return evaluate(module, task, most) | {"loss": measure([module], task, "train", most)[0]["loss"]}
    finally:
        for tensor, values in zip(tensors, own, strict=True):
            tensor.copy_(values)
