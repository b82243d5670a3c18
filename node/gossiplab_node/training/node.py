"""One node's training loop: `local_steps` local steps, then a round of its algorithm, and again."""

from collections import Counter
from functools import partial
from typing import Any

from gossiplab_node.algorithms import Round, Setting
from gossiplab_node.algorithms.guard import GuardedAlgorithm
from gossiplab_node.compression import NonFiniteError
from gossiplab_node.state.attributes import Attributes
from gossiplab_node.topology.outage import NO_OUTAGE, Outage
from gossiplab_node.training.clock import clock_class
from gossiplab_node.training.counters import Counters
from gossiplab_node.training.divergence import check_convergence, divergence_error
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.peers import LinkedPeers
from gossiplab_node.training.stepper import Stepper
from gossiplab_node.transport.router import Router
from gossiplab_node.transport.shaping import Shaper


class Node:
    def __init__(self, learner: Learner, stepper: Stepper, setting: Setting, router: Router) -> None:
        id, task, link = learner.node, learner.task, learner.task.experiment.link
        self.id, self.learner, self._task, self._stepper = id, learner, task, stepper
        self._setting = setting
        self._faults = [fault for fault in task.experiment.faults if fault.node == id]
        self.counters = Counters()
        self.clock = clock_class(link.clock)(self.counters)
        self._clock_state = Attributes(lambda: vars(self.clock), lambda: ())
        self._shaper = Shaper(id, setting.graph, link, setting.seed)
        self._peers = LinkedPeers(id, router, self._shaper, self.clock, partial(task.reseed, "round", id))
        task.reseed("algorithm", id)
        self._algorithm = GuardedAlgorithm(id, learner.model.weights, learner.model.values, setting)

    async def train(self, until: int) -> None:
        """Goes on until the node has made `until` steps."""
        counters, config = self.counters, self._setting.config
        period = config.local_steps or self._setting.steps + 1
        self.clock.lap()
        while counters.step < until:
            index = counters.step // period
            stop = min(until, (index + 1) * period)
            if counters.step % period == 0:
                self._task.reseed("trains", self.id, index)
                counters.trains = bool(self._algorithm.trains(index))
            made = await self._step(range(counters.step, stop)) if counters.trains else 0
            self.clock.count_steps(made)
            counters.step = stop
            if stop % period == 0 and (config.rounds is None or index < config.rounds):
                await self._communicate(index, stop - 1)
        check_convergence(self.learner, counters.step)

    async def _step(self, steps: range) -> int:
        """Makes those of the steps for which no planned fault has the node away, and says how many they were."""
        if not self._faults:
            await self._stepper.train(self.learner, steps, self._algorithm)
            return len(steps)
        made = 0
        for step in steps:
            holding = [fault for fault in self._faults if fault.holds(step)]
            self.counters.away = any(fault.name == "leave" for fault in holding)
            if not self.counters.away:
                await self._stepper.train(self.learner, range(step, step + 1), self._algorithm)
                made += 1
                delay = sum(fault.delay or 0 for fault in holding)
                if delay:
                    await self.clock.straggle(delay)
        return made

    async def _communicate(self, index: int, step: int) -> None:
        graph, faults = self._setting.graph, self._task.experiment.faults
        round = Round(index, step, self._task.lr(step), graph.neighbourhood(self.id, index), NO_OUTAGE)
        if faults:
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
        counters = self.counters
        figures = evaluation | {"loss": self.learner.mean_loss} | self._algorithm.figures()
        counters.latest = counters.latest | figures  # a new dict, since other threads read it
        self.learner.close_loss_window()
        return figures | counters.columns()

    def state_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner.state_dict(),
            **self._algorithm.state_dict(),
            "tally": vars(self.counters),
            "clock": self._clock_state.save(),
            # Only a virtual clock's times mean anything to another process.
            "links": self._shaper.state_dict() if self.clock.is_virtual else [],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self._algorithm.load_state_dict(state)
        if "clock" in state:
            self._clock_state.restore(state["clock"])
        self._shaper.load_state_dict(state["links"])
        for name, value in state["tally"].items():
            setattr(self.counters, name, Counter(value) if name in ("sent", "received") else value)
