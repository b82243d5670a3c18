"""One node: local steps, and a round of its algorithm after every `local_steps` of them."""

from collections import Counter
from typing import Any

from torch import nn

from gossiplab_node.algorithms import Round, Setting, algorithm_class
from gossiplab_node.compression import NonFiniteError
from gossiplab_node.service.peers import LinkedPeers
from gossiplab_node.service.tally import Tally
from gossiplab_node.topology.outage import NO_OUTAGE, Outage
from gossiplab_node.training.divergence import check_convergence, divergence_error
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.task import Task
from gossiplab_node.transport.shaping import Shaper
from gossiplab_node.transport.switchboard import Switchboard


class Node:
    def __init__(self, id: int, module: nn.Module, task: Task, setting: Setting, links: Switchboard) -> None:
        self.id, self._task, self._setting = id, task, setting
        self.tally = Tally()
        self._faults = [fault for fault in task.experiment.faults if fault.node == id]
        self.learner = Learner(id, module, task)
        task.reseed("algorithm", id)
        model = self.learner.model
        kind = algorithm_class(str(setting.config.name), task.experiment.has_outages)
        self._algorithm = kind(id, model.weights, model.values, setting)
        link = task.experiment.link
        self._shaper = Shaper(id, setting.graph, link, setting.seed)
        self._peers = LinkedPeers(
            id,
            links,
            self._shaper,
            link.clock == "virtual",
            self.tally,
            on_resume=lambda round, exchanges: task.reseed("round", id, round, exchanges),
        )

    async def train(self, until: int) -> None:
        tally, period, rounds = self.tally, self._setting.config.local_steps, self._setting.config.rounds
        self._peers.lap()
        while tally.step < until:
            stop = min(until, (tally.step // period + 1) * period) if period else until
            steps = range(tally.step, stop)
            if self._faults:
                await self._train_with_faults(steps)
            else:
                self.learner.train(steps, self._algorithm.lr_factor())
            tally.compute_seconds += self._peers.lap()
            tally.step = stop
            if period and stop % period == 0 and not (rounds and stop > rounds * period):
                await self._communicate(stop // period - 1, stop - 1)
        check_convergence(self.learner, tally.step)

    async def _train_with_faults(self, steps: range) -> None:
        for step in steps:
            holding = [fault for fault in self._faults if fault.holds(step)]
            self.tally.away = any(fault.name == "leave" for fault in holding)
            if not self.tally.away:
                self.learner.train(range(step, step + 1), self._algorithm.lr_factor())
                if delay := sum(fault.delay or 0 for fault in holding):
                    await self._peers.linger(delay)

    async def _communicate(self, index: int, step: int) -> None:
        graph = self._setting.graph
        round = Round(index, step, self._task.lr(step), graph.neighbourhood(self.id, index), NO_OUTAGE)
        if faults := self._task.experiment.faults:
            round.outage = Outage.at(faults, step)
            round.neighbourhood = round.outage.repair(self.id, round.neighbourhood, graph.directed)
        self._peers.begin_round(index)
        try:
            await self._algorithm.communicate(self._peers, round)
        except NonFiniteError:
            raise divergence_error(self.learner, step + 1, "its weights are not finite") from None
        self._peers.end_round()

    def report(self, evaluation: dict[str, float]) -> dict[str, float]:
        """The node's row of metrics.csv."""
        tally = self.tally
        figures = evaluation | {"loss": self.learner.mean_loss}
        tally.latest = tally.latest | figures  # a new dict, since other threads read it
        self.learner.close_loss_window()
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
            "bytes_sent": tally.bytes_sent,
            "bytes_received": tally.received.total(),
            **{name: getattr(tally, name) for name in counters},
        }

    def state_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner.state_dict(),
            "algorithm": self._algorithm.state,
            "tally": vars(self.tally),
            "links": self._shaper.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self._algorithm.state = state["algorithm"]
        self._shaper.load_state_dict(state["links"])
        for name, value in state["tally"].items():
            setattr(self.tally, name, Counter(value) if name in ("sent", "received") else value)
