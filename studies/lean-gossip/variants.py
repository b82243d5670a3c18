"""lean_gossip with one part taken out."""

from torch import Tensor

from gossiplab_node.algorithms.lean_gossip import LeanGossip
from gossiplab_node.compression import Update


class PlainBasis:
    def analyse(self, vector: Tensor) -> Tensor:
        return vector.clone()

    def add_to(self, target: Tensor, coefficients: Tensor) -> None:
        target += coefficients


class NoBasis(LeanGossip):
    def choose_basis(self):
        return PlainBasis()


class NoCorrection(LeanGossip):
    def gain(self, j: int) -> float:
        return 0


class Neither(NoBasis, NoCorrection):
    pass


class NoWaits(LeanGossip):
    def speed(self, q: Update, last_sent: Tensor, now: int) -> Update:
        return q
