"""A user's class for each seam."""

import asyncio

import torch

from gossiplab_node.algorithms import Algorithm, AlgorithmSpec
from gossiplab_node.algorithms.collectives import gossip
from gossiplab_node.algorithms.dpsgd import Dpsgd
from gossiplab_node.algorithms.fedavg import FedAvg
from gossiplab_node.tasks import Classification, Objective
from gossiplab_node.training import Stepper, VirtualClock


class SameTask(Classification):
    pass


class NamedBatches(Classification):
    def batch(self, node, step):
        return dict(zip(("x", "y"), super().batch(node, step), strict=True))

    def loss(self, model, batch):
        return super().loss(model, (batch["x"], batch["y"]))


class ForgetsItsObjective(Classification):
    objective = Objective(column="f1", higher_is_better=True)


class Decay(Algorithm):
    """Weight decay, as a change to the gradient."""

    spec = AlgorithmSpec(options={"strength": 0.5})

    def adjust(self, gradient):
        gradient.add_(self.weights, alpha=self.setting.config.options["strength"])

    async def communicate(self, peers, round):
        await gossip(self.values, self, peers, round.neighbourhood)

    def figures(self):
        return {"norm": self.weights.norm()}


class OnlyTheHubTrains(FedAvg):
    def trains(self, round):
        return self.node == 0


class Median(Algorithm):
    async def communicate(self, peers, round):
        def median(vectors, out):
            out.copy_(torch.stack([vector for vector, _ in vectors]).median(0).values)

        await gossip(self.values, self, peers, round.neighbourhood, median)


class Frozen(Stepper):
    def backward(self, learner, step):
        loss = super().backward(learner, step)
        learner.model.parameters[-1].grad = None
        return loss


class Together(Stepper):
    """It waits until both nodes of its worker have asked, as a stepper that batches them would."""

    def __init__(self, task):
        super().__init__(task)
        self.barrier = asyncio.Barrier(2)

    async def train(self, learner, steps, algorithm=None):
        if algorithm:
            await self.barrier.wait()
        await super().train(learner, steps, algorithm)


class Stated(VirtualClock):
    def count_steps(self, steps):
        self.counters.compute_seconds += 0.25 * steps

    def count_encoding(self):
        pass


def scaled_loss(outputs, labels, scale):
    return scale * torch.nn.functional.cross_entropy(outputs, labels)


def scaled_sgd(parameters, lr, scale):
    return torch.optim.SGD(parameters, scale * lr)


class Anchored(Dpsgd):
    """It is drawn back to where it began, by more at a higher rate."""

    def initial_state(self):
        return {"anchor": self.weights.clone()}

    async def communicate(self, peers, round):
        await super().communicate(peers, round)
        self.weights.lerp_(self.state["anchor"], round.lr / (round.lr + round.lr**0.5))
