"""SPARQ-SGD (Singh, Data, George and Diggavi, IEEE TAC 2023), Algorithm 1.

Node i holds weights x and a public estimate x̂_i that its neighbours track too. After the local steps:

    q_i = C(x − x̂_i) if ‖x − x̂_i‖² > c_t·η_t², else 0       (lines 6 to 9)
    x̂_j += q_j, for i and each neighbour j                    (line 13)
    x += γ · Σ_j w_ij · (x̂_j − x̂_i)                           (line 15)

C is `compressor`, c is `trigger` and γ is `consensus_step`. Without a trigger it is CHOCO-SGD (Koloskova, Stich
and Jaggi, ICML 2019), and with Nesterov momentum in the local steps it is SQuARM-SGD.

Two departures. The estimates start at the initial weights, which all nodes share, and not at 0. And a node
stores no neighbour's estimate, only the sum in line 15, which each q changes by a known amount.
"""

import torch
from torch import Tensor

from gossiplab_node.algorithms import sparq_rejoining as rejoining
from gossiplab_node.algorithms.algorithm import SILENCE, Algorithm, Peers, Round
from gossiplab_node.algorithms.trigger import should_send
from gossiplab_node.compression import Payload
from gossiplab_node.config.algorithm import ALGORITHMS


class Sparq(Algorithm):
    """Sends a compressed update when the trigger fires, and moves towards the neighbours' estimates."""

    spec = ALGORITHMS["sparq"]

    def initial_state(self) -> dict[str, Tensor]:
        state = {"estimate": self.weights.clone(), "pull": torch.zeros_like(self.weights)}
        return state | rejoining.initial_state(self) if self.setting.has_outages else state

    async def communicate(self, peers: Peers, round: Round) -> None:
        if self.setting.has_outages:
            await rejoining.repair(self, peers, round.neighbourhood)
        x, estimate, pull = self.weights, self.state["estimate"], self.state["pull"]
        links, compressor = round.neighbourhood, self.setting.compressor

        payload: Payload = SILENCE
        drift = x - estimate
        if self._triggered(drift, round):
            payload, q = compressor.compress(drift)
            q.add_to(estimate)
            q.add_to(pull, links.weights[self.node] - 1)
        del drift  # or each waiting node of a worker would hold one

        received = await peers.exchange(dict.fromkeys(links.targets, payload), links.sources)
        for j in links.sources:
            if received[j]:
                q = compressor.decode(received[j])
                q.add_to(pull, links.weights[j])
                if self.setting.has_outages:
                    q.add_to(self.state[f"estimate of {j}"])
        x.add_(pull, alpha=self.setting.consensus_step)

    def _triggered(self, drift: Tensor, round: Round) -> bool:
        trigger = self.setting.config.trigger
        if trigger is None:
            return True
        threshold = trigger.at(round.step, self.setting.steps, self.setting.steps_per_epoch)
        return should_send(trigger, self.state, float(drift.dot(drift)), threshold, round.lr)


class Choco(Sparq):
    """CHOCO-SGD: the same with no trigger."""

    spec = ALGORITHMS["choco"]
