"""One node: local steps, and a round of its algorithm after every `local_steps` of them."""

from collections import Counter
from typing import Any

from torch import nn

from gossiplab_node.algorithms import Round, Setting, algorithm_class
from gossiplab_node.compression import NonFiniteError
from gossiplab_node.service.peers import LinkedPeers
from gossiplab_node.service.tally import Tally
from gossiplab_node.training.divergence import check_convergence, divergence_error
from gossiplab_node.training.evaluation import evaluate
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.task import Task
from gossiplab_node.transport.shaping import Shaper
from gossiplab_node.transport.switchboard import Switchboard


class Node:
    def __init__(self, id: int, module: nn.Module, task: Task, setting: Setting, links: Switchboard) -> None:
        self.id, self._task, self._setting = id, task, setting
        self.tally = Tally()
        self.learner = Learner(id, module, task)
        task.reseed("algorithm", id)
        model = self.learner.model
        self._algorithm = algorithm_class(str(setting.config.name))(id, model.weights, model.values, setting)
        link = task.experiment.link
        self._peers = LinkedPeers(
            id,
            links,
            Shaper(id, setting.graph, link, setting.seed),
            link.clock == "virtual",
            self.tally,
            on_resume=lambda round, exchanges: task.reseed("round", id, round, exchanges),
        )

    async def train(self, until: int) -> None:
        tally, peers, period = self.tally, self._peers, self._setting.config.local_steps
        peers.lap()
        while tally.step < until:
            stop = min(until, (tally.step // period + 1) * period) if period else until
            self.learner.train(range(tally.step, stop))
            tally.compute_seconds += peers.lap()
            tally.step = stop
            if period and stop % period == 0:
                await self._communicate(stop // period - 1, stop - 1)
        check_convergence(self.learner, tally.step)

    async def _communicate(self, index: int, step: int) -> None:
        round = Round(index, step, self._task.lr(step), self._setting.graph.neighbourhood(self.id, index))
        self._peers.begin_round(index)
        try:
            await self._algorithm.communicate(self._peers, round)
        except NonFiniteError:
            raise divergence_error(self.learner, step + 1, "its weights are not finite") from None
        self._peers.end_round()

    def evaluate(self) -> dict[str, float]:
        """The node's row of metrics.csv."""
        tally = self.tally
        tally.latest = tally.latest | {"loss": self.learner.mean_loss}
        tally.latest |= (figures := evaluate(self.learner.model.module, self._task))
        self.learner.forget_loss()
        counters = (
            "payload_bytes",
            "rounds",
            "silent_rounds",
            "compute_seconds",
            "encode_seconds",
            "wait_seconds",
        )
        return {
            **figures,
            "loss": tally.latest["loss"],
            "bytes_sent": tally.bytes_sent,
            "bytes_received": tally.received.total(),
            **{name: getattr(tally, name) for name in counters},
        }

    def state_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner.state_dict(),
            "algorithm": self._algorithm.state,
            "tally": vars(self.tally),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self._algorithm.state = state["algorithm"]
        for name, value in state["tally"].items():
            setattr(self.tally, name, Counter(value) if name in ("sent", "received") else value)
