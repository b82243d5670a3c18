"""A worker's sign of life and progress, and its watch on the supervisor. Runs on a thread of its own."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress

from gossiplab_node.files import write_atomically
from gossiplab_node.runfolder import RunFolder
from gossiplab_node.service.host import Host
from gossiplab_node.service.plan import Plan
from gossiplab_node.service.signals import Heartbeat, Lease, Rest

INTERVAL = 0.25


def beat_until_abandoned(plan: Plan, worker: int, host: Host, rest: Callable[[], Rest | None]) -> None:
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
        tallies = [node.tally for node in host.nodes]
        evaluated = [tally.latest for tally in tallies if "accuracy" in tally.latest]
        heartbeat = Heartbeat(
            beat=beat,
            metrics_port=host.metrics_port,
            steps=host.steps,
            step_sum=sum(tally.step for tally in tallies),
            bytes_sent=sum(tally.bytes_sent for tally in tallies),
            evaluated=len(evaluated),
            loss_sum=sum(figures["loss"] for figures in evaluated),
            accuracy_sum=sum(figures["accuracy"] for figures in evaluated),
            rest=rest(),
        )
        write_atomically(folder.heartbeat(worker), heartbeat.model_dump_json())
        time.sleep(INTERVAL)
