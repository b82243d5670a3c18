"""A worker's sign of life and progress, and its watch on the supervisor. Runs on a thread of its own."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress

from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.status import Heartbeat, Idle, Lease
from gossiplab_node.files import write_atomically
from gossiplab_node.worker.host import Host

INTERVAL = 0.25


def beat_until_abandoned(plan: Plan, worker: int, host: Host, idle: Callable[[], Idle | None]) -> None:
    """Returns when the lease has not changed for long, or another supervisor has taken over the folder.

    Without a lease, it never does.
    """
    folder, lease, unchanged = RunFolder(plan.folder), Lease("", ""), 0
    for beat in itertools.count():
        previous = lease
        with suppress(FileNotFoundError):
            lease = Lease(*folder.lease.read_text().split())
        unchanged = unchanged + 1 if lease.holder and lease == previous else 0
        if unchanged * INTERVAL > plan.abandonment or previous.holder not in ("", lease.holder):
            return
        counters_by_node = [node.counters for node in host.nodes]
        evaluated = [counters.latest for counters in counters_by_node if "loss" in counters.latest]
        heartbeat = Heartbeat(
            beat=beat,
            metrics_port=host.metrics_port,
            steps=host.steps,
            step_sum=sum(counters.step for counters in counters_by_node),
            bytes_sent=sum(counters.bytes_sent for counters in counters_by_node),
            evaluated=len(evaluated),
            loss_sum=sum(figures["loss"] for figures in evaluated),
            objective=host.objective,
            objective_sum=sum(figures[host.objective.column] for figures in evaluated if host.objective),
            idle=idle(),
        )
        write_atomically(folder.heartbeat(worker), heartbeat.model_dump_json())
        time.sleep(INTERVAL)
