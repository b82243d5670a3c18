"""What lean_gossip promises beyond its equations. A drift of each node's own stands in for training."""

import asyncio
from collections import defaultdict

import pytest
import torch

from gossiplab_node.algorithms import Round, Setting
from gossiplab_node.algorithms.lean_gossip import LeanGossip
from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.topology import build_graph
from gossiplab_node.topology.outage import NO_OUTAGE, Outage

SHAPES = [torch.Size(shape) for shape in [(2, 36), (2,), (2, 1, 3, 3)]]


class Wires:
    def __init__(self, node, queues):
        self.node, self.queues = node, queues

    async def exchange(self, send, receive):
        for j, payload in send.items():
            self.queues[self.node, j].put_nowait(payload)
        return {j: await self.queues[j, self.node].get() for j in receive}


class Network:
    def __init__(self, kind, nodes, share=0.1, algorithm=LeanGossip, device="cpu", shapes=SHAPES, steps=1000):
        self.graph = build_graph(TopologyConfig(kind=kind), nodes, 0)
        config = AlgorithmConfig(name="lean_gossip", density=share).resolved(directed=False)
        setting = Setting(config, self.graph, 0, [1] * nodes, shapes, (1, 6, 6), steps, 1)
        size = sum(shape.numel() for shape in shapes)
        self.x = torch.zeros(nodes, size, device=device)
        self.nodes = [algorithm(i, row, row, setting) for i, row in enumerate(self.x)]
        drift = torch.randn(nodes, size, generator=torch.Generator().manual_seed(0))
        self.drift, self.index = (drift - drift.mean(0)).to(device), 0

    def run(self, rounds, lr=1.0, outage=NO_OUTAGE):
        """Returns how far the nodes are from their mean, which the drifts alone would leave at 0."""

        async def one(node, queues):
            for index in range(self.index, self.index + rounds):
                if node.node not in outage.away:
                    node.weights += lr * self.drift[node.node]
                round = Round(index, index, lr, self.graph.neighbourhood(node.node), outage)
                await node.communicate(Wires(node.node, queues), round)

        async def everyone():
            queues = defaultdict(asyncio.Queue)
            await asyncio.gather(*(one(node, queues) for node in self.nodes))

        asyncio.run(everyone())
        self.index += rounds
        return float(self.x.std(0).mean())


@pytest.mark.parametrize(("kind", "nodes"), [("ring", 2), ("ring", 5), ("star", 7), ("complete", 6)])
def test_nodes_that_pull_apart_in_every_round_come_to_agree_and_keep_their_mean(kind, nodes):
    network = Network(kind, nodes, share=0.2)
    early = network.run(10)
    assert network.run(200) < early / 10
    assert float(network.x.mean(0).abs().max()) < 1e-3


def test_without_the_correction_they_do_not():
    class Uncorrected(LeanGossip):
        def gain(self, j):
            return 0

    network = Network("ring", 5, share=0.2, algorithm=Uncorrected)
    early = network.run(10)
    assert network.run(100) > early / 2


def test_messages_of_a_few_entries_are_stable_and_would_not_be_without_the_waits():
    class Impatient(LeanGossip):
        def speed(self, q, last_sent, now):
            return q

    network, impatient = (Network("ring", 4, 0.03, algorithm) for algorithm in (LeanGossip, Impatient))
    early = network.run(100)
    assert network.run(400) < early / 2
    assert impatient.run(500) > 10 * early


def test_a_learning_rate_that_falls_and_rises_again_does_not_throw_the_nodes_apart():
    network = Network("ring", 4)
    first = network.run(5)
    assert network.run(5, lr=0) < first
    assert network.run(10, lr=1e-6) < first
    assert network.run(5) < 2 * first


def test_a_node_that_is_away_stands_still_and_catches_up_later():
    network = Network("ring", 5, share=0.2)
    network.run(40)
    before = network.x[2].clone()
    apart = network.run(40, outage=Outage(away=frozenset({2})))
    assert torch.equal(network.x[2], before)
    mean = network.x.mean(0)
    assert network.run(150) < apart / 10
    torch.testing.assert_close(network.x.mean(0), mean, atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_both_ends_of_a_link_hold_the_same_state_bit_for_bit(device):
    network = Network("ring", 3, device=device)
    network.run(30)
    one, other = network.nodes[0].state, network.nodes[2].state
    assert one["correction 2"].any()
    assert torch.equal(one["correction 2"], -other["correction 0"])
    assert torch.equal(one["reference 2"], other["reference 0"])
    assert torch.equal(one["last sent 2"], other["last sent 0"])


def entries_sent(steps, size):
    """Counts the weights that one message changes at a node that has nothing to say itself."""
    network = Network("ring", 2, share=None, shapes=[torch.Size([size])], steps=steps)
    network.drift[1] = 0
    network.run(1)
    return int(network.x[1].count_nonzero())


def test_by_default_a_longer_run_sends_emptier_messages_down_to_a_floor():
    short, longer, long, endless = (entries_sent(steps, 20_000) for steps in (100, 400, 10**6, 10**9))
    assert 20_000 > short == 2 * longer > long == endless > entries_sent(10**9, 10_000)


def test_by_default_a_small_model_still_fills_a_message():
    assert entries_sent(10**9, 100) == entries_sent(10**9, 1000) > 10
    assert entries_sent(10**9, 3) == 3
