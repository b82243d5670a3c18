"""Algorithms, codecs and metrics as their authors write them, mistakes included."""

import collections
import itertools
import os
import signal
from pathlib import Path

import numpy as np
import torch

from gossiplab_node.algorithms import Algorithm
from gossiplab_node.compression import Codec


class Averaging(Algorithm):
    async def mean(self, peers, round, x):
        links = round.neighbourhood
        received = await peers.exchange(dict.fromkeys(links.targets, self.setting.pack(x)), links.sources)
        return (x + sum(self.setting.unpack(received[j], x) for j in links.sources)) / (1 + len(received))

    async def communicate(self, peers, round):
        self.weights.copy_(await self.mean(peers, round, self.weights))


class Assigns(Averaging):
    async def communicate(self, peers, round):
        self.weights = await self.mean(peers, round, self.weights)


class AssignsData(Averaging):
    async def communicate(self, peers, round):
        self.weights.data = await self.mean(peers, round, self.weights)


class Returns(Averaging):
    async def communicate(self, peers, round):
        return await self.mean(peers, round, self.weights)


class NotAsync(Algorithm):
    def communicate(self, peers, round):
        self.weights *= 1


class ForgetsAwait(Algorithm):
    async def communicate(self, peers, round):
        peers.exchange(dict.fromkeys(round.neighbourhood.targets, b"x"), round.neighbourhood.sources)


class NeverListens(Algorithm):
    async def communicate(self, peers, round):
        await peers.exchange(dict.fromkeys(round.neighbourhood.targets, b"x"), [])


class SendsTensor(Algorithm):
    async def communicate(self, peers, round):
        await peers.exchange(
            dict.fromkeys(round.neighbourhood.targets, self.weights), round.neighbourhood.sources
        )


class WritesToMessages(Algorithm):
    """It changes an array after sending it, and writes to what it has unpacked."""

    async def communicate(self, peers, round):
        links, x = round.neighbourhood, self.weights
        for payload in x.numpy(), self.setting.pack(x):
            received = await peers.exchange(dict.fromkeys(links.targets, payload), links.sources)
            x /= 3
            for j in links.sources:
                x += self.setting.unpack(received[j], x).div_(3)


class Smoother:
    def __init__(self):
        self.total = 0


class RemembersInAttributes(Averaging):
    """With the option `marker`, its worker dies once, in round 14."""

    def initial_state(self):
        self.velocity = torch.zeros_like(self.weights)
        self.head = self.velocity[-10:]
        self.rounds, self.last, self.smoother = 0, None, Smoother()
        self.recent, self.draws = collections.deque(maxlen=3), np.random.default_rng(self.node)
        self.outer = torch.optim.SGD([self.weights], 0.1, momentum=0.5)
        return {"velocity": self.velocity}

    async def communicate(self, peers, round):
        marker = self.setting.config.options.get("marker")
        if marker and (round.index, self.node) == (14, 0) and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        self.peers, self.rounds = peers, self.rounds + 1
        mean = await self.mean(peers, round, self.weights)
        self.velocity.lerp_(mean - self.weights, 0.5)
        self.head *= 0.5
        self.recent.append(self.draws.random())
        self.smoother.total += 1e-3
        self.weights.grad = -self.velocity * sum(self.recent) * (1 + self.smoother.total + 1 / self.rounds)
        self.outer.step()
        self.weights.lerp_(mean if self.last is None else self.last, 0.1)
        self.last = mean


class NumpySample(Codec):
    def positions(self, count):
        return np.random.permutation(count)[: count // 8]

    def encode(self, values):
        positions = self.positions(len(values))
        return np.stack([positions, values.numpy()[positions]]).astype("<f4").tobytes()

    def decode(self, payload, count):
        positions, values = np.frombuffer(payload, "<f4").reshape(2, -1)
        return np.bincount(positions.astype(int), values, count)


class OverwritesItsInput(NumpySample):
    def encode(self, values):
        payload = super().encode(values)
        values.zero_()
        return payload


class ErrorFeedback(Codec):
    error = 0

    def encode(self, values):
        wanted = values + self.error
        self.error = wanted - wanted.half()
        return wanted.half().numpy().tobytes()

    def decode(self, payload, count):
        return np.frombuffer(payload, np.float16)


class KeepsTheScale(Codec):
    def encode(self, values):
        self.scale = float(values.abs().mean())
        return values.sign().char().numpy().tobytes()

    def decode(self, payload, count):
        return np.frombuffer(payload, np.int8) * self.scale


def hits(outputs, labels):
    return outputs.argmax(1) == labels


def lowest_precision(outputs, labels):
    """It divides by zero for a model that never predicts some class."""
    guesses = outputs.argmax(1)
    return min(int((labels[guesses == c] == c).sum()) / int((guesses == c).sum()) for c in range(10))


def spoils_the_outputs(outputs, labels):
    return float(outputs.zero_().sum())


def unreduced_loss(outputs, labels):
    return torch.nn.functional.cross_entropy(outputs, labels, reduction="none")


def forgets_to_return(parameters, lr):
    torch.optim.SGD(parameters, lr)


class WarmsUp(torch.optim.SGD):
    calls = 0

    def step(self):
        self.calls += 1
        self.param_groups[0]["lr"] *= min(1, self.calls / 15)
        super().step()


def with_a_scheduler(parameters, lr):
    return torch.optim.lr_scheduler.LambdaLR(torch.optim.SGD(parameters, lr), lambda t: t / 10).optimizer


class Balanced:
    counts = 1

    def __call__(self, outputs, labels):
        self.counts += labels.bincount(minlength=10)
        return torch.nn.functional.cross_entropy(outputs, labels, 1 / self.counts)


balanced_loss = Balanced()


class CountsWithAnIterator(Averaging):
    def initial_state(self):
        self.rounds = itertools.count(2)
        return {}

    async def communicate(self, peers, round):
        self.weights.lerp_(await self.mean(peers, round, self.weights), 1 / next(self.rounds))


class MakesAnOptimizerLate(Averaging):
    outer = None

    async def communicate(self, peers, round):
        self.outer = self.outer or torch.optim.SGD([self.weights], 1, momentum=0.5)
        self.weights.grad = self.weights - await self.mean(peers, round, self.weights)
        self.outer.step()


class TossesACoin(Averaging):
    def trains(self, round):
        return np.random.rand() < 0.5
