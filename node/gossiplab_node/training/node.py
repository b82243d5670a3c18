"""One node: local steps, and a round of its algorithm after every `local_steps` of them."""

from collections import Counter
from typing import Any

import torch

from gossiplab_node.algorithms import Round, Setting
from gossiplab_node.algorithms.guard import GuardedAlgorithm
from gossiplab_node.compression import NonFiniteError
from gossiplab_node.config.link import LinkConfig
from gossiplab_node.state.nested import take_apart
from gossiplab_node.topology.outage import NO_OUTAGE, Outage
from gossiplab_node.training.counters import Counters
from gossiplab_node.training.divergence import check_convergence, divergence_error
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.peers import LinkedPeers
from gossiplab_node.transport.router import Router
from gossiplab_node.transport.shaping import Shaper


class Node:
    def __init__(self, id: int, learner: Learner, setting: Setting, links: Router) -> None:
        task = learner.task
        self.id, self.learner, self._task, self._setting, self._links = id, learner, task, setting, links
        self.counters = Counters()
        self._faults = [fault for fault in task.experiment.faults if fault.node == id]
        task.reseed("algorithm", id)
        self._guard = GuardedAlgorithm(id, learner.model.weights, learner.model.values, setting)
        self._algorithm = self._guard.algorithm
        link = task.experiment.link
        self._shaper = Shaper(id, setting.graph, link, setting.seed)
        self._peers = LinkedPeers(
            id,
            links,
            self._shaper,
            link.clock == "virtual",
            self.counters,
            on_resume=lambda round, exchanges: task.reseed("round", id, round, exchanges),
        )

    async def rehearse(self) -> Counters:
        """Runs a round of a second instance of the algorithm, on a copy of the weights. Returns its traffic."""
        task, setting, model = self._task, self._setting, self.learner.model
        values, counters = model.values.clone(), Counters()
        weights = values[: len(model.weights)]
        task.reseed("algorithm", self.id)
        trial = GuardedAlgorithm(self.id, weights, values, setting)
        weights.add_(
            torch.randn_like(weights), alpha=1e-3
        )  # as local steps would, this moves the nodes apart
        shaper = Shaper(self.id, setting.graph, LinkConfig(), setting.seed)
        peers = LinkedPeers(self.id, self._links, shaper, True, counters, on_resume=lambda *_: None)
        step = min(setting.config.local_steps or 1, setting.steps) - 1
        peers.begin_round(0)
        await trial.communicate(
            peers, Round(0, step, task.lr(step), setting.graph.neighbourhood(self.id), NO_OUTAGE)
        )
        take_apart(trial.state_dict())
        return counters

    async def train(self, until: int) -> None:
        counters, period, rounds = (
            self.counters,
            self._setting.config.local_steps,
            self._setting.config.rounds,
        )
        self._peers.lap()
        while counters.step < until:
            stop = min(until, (counters.step // period + 1) * period) if period else until
            steps = range(counters.step, stop)
            if self._faults:
                await self._train_with_faults(steps)
            else:
                self.learner.train(steps, self._algorithm.lr_factor())
            counters.compute_seconds += self._peers.lap()
            counters.step = stop
            if period and stop % period == 0 and not (rounds and stop > rounds * period):
                await self._communicate(stop // period - 1, stop - 1)
        check_convergence(self.learner, counters.step)

    async def _train_with_faults(self, steps: range) -> None:
        for step in steps:
            holding = [fault for fault in self._faults if fault.holds(step)]
            self.counters.away = any(fault.name == "leave" for fault in holding)
            if not self.counters.away:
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
            await self._guard.communicate(self._peers, round)
        except NonFiniteError:
            raise divergence_error(self.learner, step + 1, "its weights are not finite") from None
        self._peers.end_round()

    def report(self, evaluation: dict[str, float]) -> dict[str, float]:
        """The node's row of metrics.csv."""
        counters = self.counters
        figures = evaluation | {"loss": self.learner.mean_loss}
        counters.latest = counters.latest | figures  # a new dict, since other threads read it
        self.learner.close_loss_window()
        names = (
            "payload_bytes",
            "rounds",
            "silent_rounds",
            "compute_seconds",
            "encode_seconds",
            "wait_seconds",
        )
        return {
            **figures,
            "bytes_sent": counters.bytes_sent,
            "bytes_received": counters.received.total(),
            **{name: getattr(counters, name) for name in names},
        }

    def state_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner.state_dict(),
            **self._guard.state_dict(),
            "tally": vars(self.counters),
            "links": self._shaper.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self._guard.load_state_dict(state)
        self._shaper.load_state_dict(state["links"])
        for name, value in state["tally"].items():
            setattr(self.counters, name, Counter(value) if name in ("sent", "received") else value)
