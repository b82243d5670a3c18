"""A worker's part in a pruning study: what the orders Prune and Time do. Runs on the compute thread.

Every cell starts from the saved models, so a study goes on after a restart as if there had been none.
"""

import asyncio
from collections.abc import Sequence

import safetensors.torch
from torch import nn

from gossiplab_node.algorithms import Setting
from gossiplab_node.config.algorithm import ENCODINGS
from gossiplab_node.config.pruning import Cell
from gossiplab_node.contract.cells import CellStore
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.prepared import Description
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.pruning.evaluator import Evaluator
from gossiplab_node.pruning.federation import LinkedFederation, Tree
from gossiplab_node.pruning.rehearsal import rehearse, require_slimmable
from gossiplab_node.training.flat import FlatModel
from gossiplab_node.training.node import Node
from gossiplab_node.transport.node_pb2 import NodeReport
from gossiplab_node.transport.router import Router


class Study:
    def __init__(self, plan: Plan, nodes: Sequence[Node], setting: Setting, links: Router) -> None:
        assert plan.experiment.pruning is not None
        self._nodes, self._setting, self._links = nodes, setting, links
        self._folder = RunFolder(plan.folder)
        self._store = CellStore(self._folder, plan.experiment)
        self._evaluator = Evaluator(
            nodes[0].learner.task, Description.read(plan.data), plan.experiment.pruning
        )
        finetunes = any(cell.recovery == "finetune" for cell in self._store.cells)
        self._tree = Tree.of(setting) if finetunes else Tree({})
        self._reference: nn.Module | None = None
        self._untimed: dict[int, nn.Module] = {}

    def rehearse(self) -> None:
        """Raises now, and not after the training, if the model cannot be pruned or stored."""
        cells, model = self._store.unfinished(), self._nodes[0].learner.model.module
        # A run that has begun is not given up for this. Its cells say that nothing went.
        has_begun = self._folder.is_trained() or any(self._folder.checkpoints.glob("*/manifest.json"))
        if not has_begun and any(cell.strategy == "slim" for cell in cells):
            require_slimmable(self._evaluator, model)
        rehearse(self._evaluator, model, cells)

    async def prune(self, cell: Cell) -> list[NodeReport]:
        if self._reference is None:
            for node in self._nodes:
                self._load(node)
            self._reference = self._evaluator.for_timing(
                self._nodes[0].learner.model.module, self._evaluator.unpruned
            )
        return await asyncio.gather(*(self._prune(cell, node) for node in self._nodes))

    def time(self) -> list[NodeReport]:
        """Of the cell that was pruned last, one node after another."""
        assert self._reference is not None
        return [
            NodeReport(
                node=node.id, figures=self._evaluator.time(self._untimed.pop(node.id), self._reference)
            )
            for node in self._nodes
        ]

    def _load(self, node: Node) -> None:
        path = self._folder.model(node.id)
        try:
            node.learner.model.module.load_state_dict(safetensors.torch.load_file(path))
        except (FileNotFoundError, safetensors.SafetensorError) as error:
            raise InputError(f"the trained model {path} is missing or damaged: {error}") from None
        node.counters.step = self._setting.steps

    async def _prune(self, cell: Cell, node: Node) -> NodeReport:
        trained = node.learner.model.module
        federation = self._federation(node, self._setting.config.encoding or "auto")
        pruner = await self._evaluator.make(trained, cell, node.id, federation)
        figures = self._evaluator.measure(pruner) | {"finetune_bytes": federation.counters.bytes_sent}
        if node.id in self._store.saved_nodes(cell):
            write_atomically(self._store.model(cell, node.id), self._evaluator.pack(pruner), durable=True)
        if node.id == 0:
            self._store.record_left_alone(cell, pruner.left_alone())
        self._untimed[node.id] = self._evaluator.for_timing(pruner.model, self._evaluator.blueprint(pruner))

        model = FlatModel(pruner.model, node.learner.task.device)
        pruned = model.values.clone()
        for encoding in ENCODINGS:  # one real round in each, whose result is dropped
            federation = self._federation(node, encoding)
            federation.attach(model)
            await federation.average(node.learner.task.lr(0))
            figures[f"exchange_bytes_{encoding}"] = federation.counters.bytes_sent
            model.values.copy_(pruned)
        return NodeReport(node=node.id, figures=figures)

    def _federation(self, node: Node, encoding: str) -> LinkedFederation:
        return LinkedFederation(node.id, node.learner.task, self._setting, encoding, self._tree, self._links)
