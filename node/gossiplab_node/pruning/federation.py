"""One node's traffic in one cell of a pruning study. It goes over the topology's links, and is counted apart.

The cell takes the run's algorithm if that sends whole models, and otherwise plain averaging with the neighbours.
All nodes are present, and no link is slowed: a cell reports bytes, and not the time that they take.
"""

import dataclasses
from collections import deque
from dataclasses import dataclass
from typing import Self

from torch import Tensor

from gossiplab_node.algorithms import Round, Setting, algorithm_class
from gossiplab_node.algorithms.guard import GuardedAlgorithm
from gossiplab_node.compression.sparse import pack_support, read_support
from gossiplab_node.compression.streams import Flags, Reader
from gossiplab_node.errors import InputError
from gossiplab_node.pruning.finetuning import Federation
from gossiplab_node.tasks import Task
from gossiplab_node.topology.outage import NO_OUTAGE
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.peers import LinkedPeers
from gossiplab_node.transport.router import Router

_PLAIN_AVERAGING = "consensus"


@dataclass(frozen=True)
class Tree:
    """The shortest paths from the first node that can reach all others. A selection travels along them."""

    parents: dict[int, int]

    @classmethod
    def of(cls, setting: Setting) -> Self:
        graph = setting.graph
        if not algorithm_class(str(setting.config.name)).spec.exchanges:
            return cls({})
        if not (roots := graph.heard_by_all()):
            raise InputError(
                f"pruning: `finetune` needs one mask for all, but in {graph.name} no node can reach all others"
            )
        targets: dict[int, list[int]] = {node: [] for node in range(graph.nodes)}
        for sender, receiver in graph.links():
            targets[sender].append(receiver)
        parents, waiting = {}, deque(roots[:1])
        while waiting:
            for receiver in targets[sender := waiting.popleft()]:
                if receiver != roots[0] and receiver not in parents:
                    parents[receiver] = sender
                    waiting.append(receiver)
        return cls(parents)


class LinkedFederation(Federation):
    def __init__(
        self, node: int, task: Task, setting: Setting, encoding: str, tree: Tree, router: Router
    ) -> None:
        spec = algorithm_class(str(setting.config.name)).spec
        name = setting.config.name if spec.dense or not spec.exchanges else _PLAIN_AVERAGING
        config = setting.config.model_copy(update={"name": name, "encoding": encoding})
        self._node, self._setting, self._tree = node, dataclasses.replace(setting, config=config), tree
        self._peers = LinkedPeers.apart(node, router, setting, task.reseed)
        self.counters, self.leads = self._peers.counters, node not in tree.parents

    def attach(self, model: FlatModel) -> None:
        """Single numbers in the algorithm's state, such as push-sum's mass, outlast a pruning. Vectors start anew."""
        before = self.algorithm.algorithm.state if self.algorithm else {}
        self.algorithm = GuardedAlgorithm(self._node, model.weights, model.values, self._setting)
        state = self.algorithm.algorithm.state
        for key, value in before.items():
            if isinstance(value, Tensor) and key in state and value.numel() == 1:
                state[key].copy_(value)

    async def agree(self, selection: Flags | None, size: int) -> Flags:
        self._peers.begin_round(self.counters.rounds)
        if selection is None:
            parent = self._tree.parents[self._node]
            reader = Reader(payload := (await self._peers.exchange({}, [parent]))[parent])
            selection = read_support(reader, size)
            reader.finish()
        else:
            payload, _ = pack_support(selection)
        children = [node for node, parent in self._tree.parents.items() if parent == self._node]
        await self._peers.exchange(dict.fromkeys(children, payload), [])
        return selection

    async def average(self, lr: float) -> None:
        assert self.algorithm is not None
        setting, index = self._setting, self.counters.rounds
        self._peers.begin_round(index)
        round = Round(index, setting.steps, lr, setting.graph.neighbourhood(self._node, index), NO_OUTAGE)
        await self.algorithm.communicate(self._peers, round)
        self._peers.end_round()
