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


async def mean_values(nodes: Sequence[Node], total: int, links: Router) -> Tensor | None:
    """Returns the mean over all `total` nodes on the last worker, and None on the others."""
    first, last = nodes[0].id, nodes[-1].id
    size = len(nodes[0].learner.model.values)
    mean = torch.empty(size) if last == total - 1 else None
    for start in range(0, size, _PIECE):
        running = np.zeros(min(_PIECE, size - start))
        if first > 0:
            running[:] = np.frombuffer((await links.inbox(Route(first - 1, first, CHANNEL)).take()).payload)
        for node in nodes:
            running += node.learner.model.values[start : start + _PIECE].numpy(force=True)
        if mean is not None:
            mean.numpy()[start : start + _PIECE] = running / total
        else:
            outbox = links.outbox(Route(last, last + 1, CHANNEL))
            outbox.send(make_message(start, running.data))
            await outbox.room()
    return mean


def evaluate_mean(mean: Tensor, learner: Learner, most: int | None) -> dict[str, float]:
    """The averaged model's row of average.csv. It is evaluated in the learner's model, which is then restored."""
    model, task = learner.model, learner.task
    own = model.values.clone()
    model.values.copy_(mean)
    try:
        figures = evaluate(model.module, task, most)
        figures["loss"] = measure([model.module], task, "train", most)[0]["loss"]
    finally:
        model.values.copy_(own)
    return figures
