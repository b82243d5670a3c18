"""The nodes of one worker, and what each order of proto/node.proto does to them. Runs on the compute thread."""

import asyncio
import json
from collections.abc import Sequence

import torch

from gossiplab_node.algorithms import Setting, algorithm_class
from gossiplab_node.config.pruning import Cell
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.files import write_atomically
from gossiplab_node.hardware import claim_device, describe, uses_bf16
from gossiplab_node.models.own import digest
from gossiplab_node.plugins import is_plugin
from gossiplab_node.seeds import derive_seed
from gossiplab_node.state.nested import is_intact, load_state, save_state
from gossiplab_node.state.tensorfile import write_tensors
from gossiplab_node.tasks import build_task
from gossiplab_node.tasks.evaluation import MetricError, evaluate_each
from gossiplab_node.topology import build_graph
from gossiplab_node.training.counters import Counters
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.node import Node
from gossiplab_node.training.rehearsal import check_saved_model, rehearse, rehearse_algorithm
from gossiplab_node.training.stepper import build_stepper
from gossiplab_node.transport.node_pb2 import NodeReport, Order, Reply
from gossiplab_node.transport.router import Route, Router
from gossiplab_node.transport.shaping import shapes_any
from gossiplab_node.worker import averaging
from gossiplab_node.worker.metrics import Metrics

# The disagreement between neighbours is estimated from this many weights.
SKETCH = 1024
# For a whole model of more bytes than this, the copies into and out of a bundle cost more than a multiplexer saves.
BUNDLED = 1 << 17


class Host:
    def __init__(self, plan: Plan, worker: int, links: Router) -> None:
        self._plan, self._worker, self._links = plan, worker, links
        self._folder = RunFolder(plan.folder)
        self.graph = build_graph(plan.experiment.topology, plan.experiment.nodes, plan.experiment.seed)
        self.nodes: list[Node] = []
        self.steps = 0
        self.objective: Objective | None = None
        self.metrics: Metrics | None = None
        self.metrics_port: int | None = None

    async def prepare(self, order: Order) -> Reply:
        plan, experiment = self._plan, self._plan.experiment
        device = claim_device(experiment.train, self._worker)
        task = self.task = build_task(experiment, plan.data, device)
        ids = plan.nodes_of(self._worker)
        learners = [Learner(id, task.initial_model(), task) for id in ids]
        task.bf16 = uses_bf16(experiment.train, learners[0].model.module, device)
        if self._worker == 0:
            await rehearse(task)
        setting = self._setting = Setting(
            config=experiment.algorithm.in_steps(task.steps_per_epoch),
            graph=self.graph,
            seed=experiment.seed,
            samples=task.samples,
            shapes=learners[0].model.shapes,
            input_shape=task.dataset.input_shape,
            steps=task.steps,
            steps_per_epoch=task.steps_per_epoch,
            shaped=shapes_any(self.graph, experiment.link),
            has_outages=experiment.has_outages,
        )
        stepper = build_stepper(task)
        self.steps, self.objective = task.steps, task.objective
        self.nodes = [Node(learner, stepper, setting, self._links) for learner in learners]
        is_virtual = self.nodes[0].clock.is_virtual
        if experiment.pruning:
            from gossiplab_node.pruning.study import Study  # no other run needs what this imports

            self._study = Study(plan, self.nodes, setting, self._links)
            if self._worker == 0:
                self._study.rehearse()

        learner = self.nodes[0].learner
        size, dense_bytes = len(learner.model.weights), learner.model.values.nbytes
        generator = torch.Generator().manual_seed(derive_seed(experiment.seed, "sketch"))
        self._sketched = torch.randint(size, (SKETCH,), generator=generator) if size > SKETCH else slice(None)
        self._spec = algorithm_class(str(experiment.algorithm.name)).spec
        small = dense_bytes <= BUNDLED or not self._spec.dense
        bundles = small and (is_virtual or not setting.shaped)
        self._links.open(self._allows, 16 * dense_bytes + (64 << 20), range(plan.workers if bundles else 0))
        self.metrics = Metrics(
            plan.name, self._worker, {n.id: n.counters for n in self.nodes}, dense_bytes, device
        )
        self.metrics_port = self.metrics.serve(plan.metrics_host, plan.metrics_port)
        facts = {
            "steps": task.steps,
            "steps_per_epoch": task.steps_per_epoch,
            "parameters": size,
            "consensus_step": setting.consensus_step if experiment.algorithm.consensus_step else None,
            "objective": task.objective.model_dump(),
            "clock": "virtual" if is_virtual else "real",
            "device": device.type,
            "precision": "bf16" if task.bf16 else "fp32",
            "threads": experiment.train.threads,
        }
        start = digest(learner.model.module) if task.has_own_model else ""
        return Reply(facts=json.dumps(facts | describe(device)), digest=start)

    async def settle(self, order: Order) -> Reply:
        self.task.bf16 = order.bf16
        if not is_plugin(str(self._plan.experiment.algorithm.name)):
            return Reply()
        trials = (rehearse_algorithm(node.learner, self._setting, self._links) for node in self.nodes)
        return self._traffic(await asyncio.gather(*trials))

    def _traffic(self, counters_by_node: Sequence[Counters]) -> Reply:
        pairs = zip(self.nodes, counters_by_node, strict=True)
        return Reply(nodes=[NodeReport(node=n.id, sent=t.sent, received=t.received) for n, t in pairs])

    def _allows(self, route: Route) -> bool:
        if not all(0 <= node < self.graph.nodes for node in route[:2]):
            return False
        if route.channel == averaging.CHANNEL:
            return route.receiver == route.sender + 1
        reroutes = self._plan.experiment.has_outages and self._spec.reroutes
        return route.channel == "training" and (reroutes or self.graph.has_link(route.sender, route.receiver))

    async def train(self, order: Order) -> Reply:
        await asyncio.gather(*(node.train(order.step) for node in self.nodes))
        return Reply(clock=max(node.counters.seconds for node in self.nodes))

    async def evaluate(self, order: Order) -> Reply:
        if self.nodes[0].counters.step == self.steps and self.task.has_own_model:
            # The last figures are of the weights as they are saved, in the types that the model was built with.
            for node in self.nodes:
                node.learner.model.module.load_state_dict(node.learner.model.state_dict())
        try:
            return await self._evaluate()
        except MetricError as error:
            return Reply(failure=str(error))

    async def _evaluate(self) -> Reply:
        means = []
        if self._plan.experiment.train.eval_average:
            means = await averaging.mean_values(self.nodes, self.graph.nodes, self._links)
        reply = Reply()
        most = self.task.config.eval_samples if self.nodes[0].counters.step < self.steps else None
        evaluations = evaluate_each([node.learner.model.module for node in self.nodes], self.task, most)
        for node, evaluation in zip(self.nodes, evaluations, strict=True):
            sketch = node.learner.model.weights[self._sketched].cpu().numpy().tobytes()
            reply.nodes.append(NodeReport(node=node.id, figures=node.report(evaluation), sketch=sketch))
        if means:
            reply.average.update(averaging.evaluate_mean(means, self.nodes[-1].learner, most))
        return reply

    def note(self, order: Order) -> None:
        """Takes the figures that come with any order, for Prometheus."""
        for node in self.nodes:
            if node.id in order.disagreement:
                node.counters.latest = node.counters.latest | {"disagreement": order.disagreement[node.id]}
            if node.id == 0:
                node.counters.latest = node.counters.latest | dict(order.average)

    async def checkpoint(self, order: Order) -> Reply:
        files = self._folder.checkpoint_file
        return Reply(
            checksums={n.id: save_state(files(order.step, n.id), n.state_dict()) for n in self.nodes}
        )

    async def verify(self, order: Order) -> Reply:
        files = self._folder.checkpoint_file
        return Reply(
            intact=all(is_intact(files(order.step, n.id), order.checksums[n.id]) for n in self.nodes)
        )

    async def restore(self, order: Order) -> Reply:
        for node in self.nodes:
            node.load_state_dict(
                load_state(self._folder.checkpoint_file(order.step, node.id), self.task.device)
            )
        return Reply()

    async def prune(self, order: Order) -> Reply:
        return Reply(nodes=await self._study.prune(Cell.named(order.cell)))

    async def time(self, order: Order) -> Reply:
        return Reply(nodes=self._study.time() if order.worker == self._worker else [])

    async def finish(self, order: Order) -> Reply:
        for node in self.nodes:
            write_tensors(self._folder.model(node.id), node.learner.model.state_dict())
        for node in self.nodes:
            check_saved_model(node.learner)
        assert self.metrics is not None
        write_atomically(self._folder.final_metrics(self._worker), self.metrics.render())
        return self._traffic([node.counters for node in self.nodes])
