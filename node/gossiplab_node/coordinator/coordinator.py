"""Worker 0 leads the run: train to the next stop, evaluate, save a checkpoint, and again.

Between stops the nodes run freely and only their links pace them. At a stop all wait for each other, so that
evaluation takes no part in `train_seconds` and a checkpoint is consistent. Where the stops fall changes no number
but the times.
"""

import asyncio
import json
import logging
import time
from typing import Any

from gossiplab_node.contract.cells import CellStore
from gossiplab_node.contract.objective import Objective
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.split import Split
from gossiplab_node.coordinator import checkpoints
from gossiplab_node.coordinator.checkpoints import Manifest
from gossiplab_node.coordinator.orders import OrderClient
from gossiplab_node.coordinator.records import Records, disagreement, final_figures
from gossiplab_node.errors import InputError
from gossiplab_node.sync.uploader import Uploader
from gossiplab_node.tasks.builder import UNREPEATABLE
from gossiplab_node.topology import build_graph
from gossiplab_node.transport.node_pb2 import NodeReport

log = logging.getLogger(__name__)

STOP_SECONDS = 15
"""About the longest stretch without a stop, at which a checkpoint can be taken or divergence noticed."""
CHECKPOINT_SECONDS = 60
CHECKPOINT_SHARE = 0.02
"""By default a checkpoint is taken every CHECKPOINT_SECONDS, or less often if it would cost more than this."""


class Coordinator:
    def __init__(self, plan: Plan, order: OrderClient, uploader: Uploader | None) -> None:
        self._plan, self._order, self._uploader = plan, order, uploader
        self._config = plan.experiment
        self._graph = build_graph(self._config.topology, self._config.nodes, self._config.seed)
        self._folder = RunFolder(plan.folder)
        self._step = self._saved_step = 0
        self._train_seconds = self._checkpoint_seconds = 0.0
        self._checkpoint_due = 0.0
        self._latest: dict[str, Any] = {}
        """What only this worker knows of the last evaluation. Orders carry it to all, for Prometheus."""

    async def run(self) -> None:
        start = time.monotonic()
        facts = await self._prepare()
        if not self._folder.is_trained():
            await self._run_training(facts)
        await self._run_study()
        await asyncio.to_thread(
            self._folder.update_summary, status="finished", seconds=time.monotonic() - start
        )
        await self._upload()

    async def _prepare(self) -> dict[str, Any]:
        """Has the workers build their nodes, and returns what summary.json says of the run's settings."""
        replies = await self._order("prepare")
        if len({reply.digest for reply in replies}) > 1:
            raise InputError(UNREPEATABLE)
        facts: dict[str, Any] = json.loads(replies[0].facts)
        self._objective, self._is_virtual = Objective.of(facts), facts["clock"] == "virtual"
        self._records = Records(self._folder, self._objective)
        # What `auto` came to holds for all workers, and for as long as the run has work to go on from.
        if self._folder.is_trained() or any(checkpoints.manifests(self._folder)):
            earlier = self._folder.read_summary()
            facts["precision"] = earlier.get("precision", facts["precision"])
            devices = [*earlier.get("device", facts["device"]).split("+"), facts["device"]]
            facts["device"] = "+".join(dict.fromkeys(devices))
        if not self._folder.is_trained():
            settled = {key: facts[key] for key in ("precision", "device", "objective")}
            await asyncio.to_thread(self._folder.update_summary, **settled)
        replies = await self._order("settle", bf16=facts["precision"] == "bf16")
        _require_all_received([node for reply in replies for node in reply.nodes])
        return facts

    async def _upload(self) -> None:
        if self._uploader:
            await asyncio.to_thread(self._uploader.upload)
            await asyncio.to_thread(self._uploader.clear_checkpoints)

    async def _run_training(self, facts: dict[str, Any]) -> None:
        steps, stride = facts["steps"], 10
        evaluated = await self._restore()
        self._plan_checkpoint(checkpoints.guess_seconds(self._config.nodes, facts["parameters"]))
        config = self._config
        split = await asyncio.to_thread(Split.make, self._plan.data, config.data, config.nodes, config.seed)
        await asyncio.to_thread(self._records.write_classes, split.class_counts(), split.class_names)

        eval_every, save_every = config.length(facts["steps_per_epoch"]).eval_every, config.checkpoint.every
        if not evaluated and self._step < steps:
            await self._evaluate()
        while True:
            stops = [(self._step // every + 1) * every for every in (eval_every, save_every) if every]
            pace = await self._train(min(steps, self._step + stride, *stops))
            stride = max(1, min(10 * stride, int(STOP_SECONDS * pace)))
            if self._step == steps:
                break
            if eval_every and self._step % eval_every == 0:
                await self._evaluate()
            if self._checkpoint_is_due():
                await self._checkpoint()

        figures = await self._evaluate()
        replies = await self._order("finish", **self._latest)
        traffic = [node for reply in replies for node in reply.nodes]
        _require_all_received(traffic)
        await asyncio.to_thread(self._records.write_links, traffic)
        await asyncio.to_thread(self._conclude, figures | facts)
        await self._upload()

    async def _run_study(self) -> None:
        """Has each unfinished cell made and measured. Workers time their nodes in turn, while all others are idle."""
        store = CellStore(self._folder, self._config)
        for cell in store.unfinished():
            replies = await self._order("prune", cell=cell.name)
            for worker in range(self._plan.workers):
                replies += await self._order("time", worker=worker)
            rows: list[dict[str, float]] = [{"node": node} for node in range(self._config.nodes)]
            for report in (report for reply in replies for report in reply.nodes):
                rows[report.node].update(report.figures)
            if self._uploader:  # the store counts a cell as finished only if it sees the cell's models
                models = [store.model(cell, node) for node in store.saved_nodes(cell)]
                await asyncio.to_thread(self._uploader.fetch, [path for path in models if not path.exists()])
            await asyncio.to_thread(store.record, cell, rows)
            await self._upload()
            log.info("cell %s is finished", cell.name)
        await asyncio.to_thread(store.write_table)

    async def _restore(self) -> bool:
        """Returns whether the evaluation at the restored step, if one was due, has been made."""
        found = Manifest()
        for manifest in checkpoints.manifests(self._folder):
            replies = await self._order("verify", step=manifest.step, checksums=manifest.checksums)
            if all(reply.intact for reply in replies):
                await self._order("restore", step=manifest.step)
                log.info("going on from the checkpoint at step %d", manifest.step)
                found = manifest
                break
            log.warning("the checkpoint at step %d is damaged, and is passed over", manifest.step)
        await asyncio.to_thread(checkpoints.put_back_tables, self._folder, found)
        self._step = self._saved_step = found.step
        self._train_seconds = found.train_seconds
        return found.evaluated

    async def _train(self, until: int) -> float:
        """Has all nodes train up to that step, and returns their pace in steps a second."""
        start, steps = time.perf_counter(), until - self._step
        replies = await self._order("train", step=until, **self._latest)
        seconds = time.perf_counter() - start
        if self._is_virtual:
            self._train_seconds = max(reply.clock for reply in replies)
        else:
            self._train_seconds += seconds
        self._step = until
        return steps / seconds

    async def _evaluate(self) -> dict[str, Any]:
        replies = await self._order("evaluate")
        for reply in replies:
            if reply.failure:
                if self._saved_step < self._step:
                    await self._checkpoint(evaluated=False)
                raise InputError(
                    f"{reply.failure}\nThe training up to step {self._step} is saved: "
                    "mend the metric, and go on with `gossiplab resume`"
                )
        reports = [report for reply in replies for report in reply.nodes]
        apart = self._latest["disagreement"] = disagreement(reports, self._graph)
        when = {"step": self._step, "seconds": round(self._train_seconds, 6)}
        rows = [
            {**report.figures, **when, "node": report.node, "disagreement": apart[report.node]}
            for report in reports
        ]
        name, average = self._objective.column, dict(replies[-1].average)
        figures = final_figures(rows, average, self._objective)
        self._records.append("metrics", rows)
        if average:
            self._records.append("average", [average | when | {"bytes_sent": figures["bytes_sent"]}])
            self._latest["average"] = {f"{name}_of_average": average[name]}
        log.info("step %d: mean %s %.4f", self._step, name, figures[f"{name}_mean"])
        return figures

    def _plan_checkpoint(self, cost: float) -> None:
        self._checkpoint_due = time.monotonic() + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)

    def _checkpoint_is_due(self) -> bool:
        every = self._config.checkpoint.every
        if every is None:
            return time.monotonic() >= self._checkpoint_due
        return every > 0 and self._step % every == 0

    async def _checkpoint(self, evaluated: bool = True) -> None:
        start = time.monotonic()
        replies = await self._order("checkpoint", step=self._step)
        manifest = Manifest(
            step=self._step,
            train_seconds=self._train_seconds,
            evaluated=evaluated,
            checksums=dict(sorted(item for reply in replies for item in reply.checksums.items())),
        )
        await asyncio.to_thread(checkpoints.commit, self._folder, manifest, keep=self._saved_step)
        await self._upload()
        self._saved_step, cost = self._step, time.monotonic() - start
        self._checkpoint_seconds += cost
        self._plan_checkpoint(cost)
        log.info("step %d: checkpoint saved in %.3f s", self._step, cost)

    def _conclude(self, figures: dict[str, Any]) -> None:
        self._records.secure()
        self._folder.update_summary(
            runtime=self._plan.runtime,
            workers=self._plan.workers,
            train_seconds=self._train_seconds,
            checkpoint_seconds=self._checkpoint_seconds,
            **figures,
        )


def _require_all_received(reports: list[NodeReport]) -> None:
    for report in reports:
        for receiver, sent in report.sent.items():
            if reports[receiver].received.get(report.node, 0) != sent:
                raise InputError(
                    f"algorithm: node {report.node} sent node {receiver} a message that it never received; "
                    "a message must be received in the round in which it is sent"
                )
