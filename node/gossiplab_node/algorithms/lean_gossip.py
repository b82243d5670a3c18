"""lean_gossip: pairs of nodes average what is new since they last spoke. docs/algorithms.md has the reasons.

All is done to y, the weights in a cosine basis. Both ends of a link ij hold a reference z, the last point on
which they agreed, and a correction c for the drift between their data, with c_ji = −c_ij. After the local steps:

    y_i += Σ_j c_ij                                           (1)

and then, for one neighbour j after the other:

    q_i = C(y_i − z_ij), which is sent, while q_j arrives     (2)
    y_i += (q_j − q_i) / 2                                    (3)
    z_ij += (q_j + q_i) / 2                                   (4)
    c_ij += β · (q_j / τ_j − q_i / τ_i)                       (5)

C is the sign of the top k. τ counts, for each entry, the rounds since that end last sent it on this link, so q/τ
is how fast it moves. β is 1 over the larger number of partners of i and j, and at most 1/2. c shrinks with η.

(3) and (4) take exactly q_i out of y_i − z_ij, so an update acts once and there is no consensus step to choose.
Whatever one end gains the other loses, so the network's mean is kept, also when links fail and return.
"""

import math

import torch
from torch import Tensor

from gossiplab_node.algorithms.algorithm import Algorithm, Peers, Round, Setting
from gossiplab_node.compression import Compressor, build_compressor
from gossiplab_node.compression.basis import CosineBasis
from gossiplab_node.compression.updates import Sparse, Update
from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.config.compression import CompressorConfig
from gossiplab_node.topology.pairing import partners

FEWEST_ENTRIES = 16
"""The fewest entries in a message. With fewer, its scale and envelope would be most of it."""


class LeanGossip(Algorithm):
    """Pairs of nodes average the largest changes since they last spoke."""

    spec = ALGORITHMS["lean_gossip"]

    def initial_state(self) -> dict[str, Tensor]:
        self.basis = self.choose_basis()
        self.partners = self.setting.shared(_partners)
        start = self.basis.analyse(self.weights)
        state = {"lr": torch.zeros((), dtype=torch.float64)}
        for j in self.partners[self.node]:
            state[f"reference {j}"] = start.clone()
            state[f"correction {j}"] = torch.zeros_like(start)
            state[f"last sent {j}"] = start.new_zeros((2, len(start)), dtype=torch.int32)
        return state

    async def communicate(self, peers: Peers, round: Round) -> None:
        state, compressor = self.state, self.setting.shared(_compressor)
        present = [j for j in self.partners[self.node] if round.outage.connects(self.node, j)]
        self._follow(round.lr)
        y = self.basis.analyse(self.weights)
        move = torch.zeros_like(y)  # kept apart from y, so that the weights never pass through the basis
        for j in present:
            move += state[f"correction {j}"]

        for j in present:
            reference = state[f"reference {j}"]
            payload, mine = compressor.compress(torch.sub(y, reference).add_(move))
            theirs = compressor.decode((await peers.exchange({j: payload}, [j]))[j])
            # In the order of the ids, so that both ends round alike.
            ends = [(mine, -1), (theirs, 1)] if self.node < j else [(theirs, 1), (mine, -1)]
            for (q, sign), last_sent in zip(ends, state[f"last sent {j}"], strict=True):
                q.add_to(move, sign / 2)
                q.add_to(reference, 1 / 2)
                self.speed(q, last_sent, round.index + 1).add_to(
                    state[f"correction {j}"], sign * self.gain(j)
                )
        self.basis.add_to(self.weights, move)

    def choose_basis(self) -> CosineBasis:
        return self.setting.shared(_basis, self.weights.device)

    def gain(self, j: int) -> float:
        """β. A node feels the corrections of all its links at once, so they share a gain of 1."""
        return 1 / max(2, len(self.partners[self.node]), len(self.partners[j]))

    def speed(self, q: Update, last_sent: Tensor, now: int) -> Update:
        """q/τ. Without τ, an entry that waits long would be corrected too much, and ever more."""
        assert isinstance(q, Sparse)
        positions = torch.from_numpy(q.positions).to(last_sent.device)
        waits = (now - last_sent.index_select(0, positions)).float().numpy(force=True)
        last_sent.index_fill_(0, positions, now)
        return Sparse(q.positions, q.values / waits)

    def _follow(self, lr: float) -> None:
        """Drift is in proportion to η. A rise is left to (5), since it would also magnify the noise in c."""
        before = float(self.state["lr"])
        if lr < before:
            for j in self.partners[self.node]:
                self.state[f"correction {j}"] *= lr / before
        self.state["lr"] = torch.tensor(lr, dtype=torch.float64)


def density(steps: int, size: int) -> float:
    """The share of `size` entries in each message. A short run has few rounds, so it needs fuller ones."""
    return min(1, max(0.5 / math.sqrt(steps), 0.005, FEWEST_ENTRIES / size))


def _compressor(setting: Setting) -> Compressor:
    ratio = setting.config.density or density(setting.steps, sum(shape.numel() for shape in setting.shapes))
    return build_compressor(CompressorConfig(name="sign_topk", ratio=ratio, scope="model"), setting.shapes)


def _basis(setting: Setting, device: torch.device) -> CosineBasis:
    return CosineBasis(setting.shapes, setting.input_shape, device)


def _partners(setting: Setting) -> list[tuple[int, ...]]:
    return partners(setting.graph, setting.seed)
