"""A worker's two containers: `python -m gossiplab_node.sync.pod fetch|run PLAN_FILE INDEX`.

`fetch SECRET SECONDS` fills the pod's disk, or gives up after SECONDS without the store. `run` starts the
worker, and carries its heartbeat, log and lease from outside it, so that the log of a crash arrives too.
"""

import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gossiplab_node.contract.names import key_files, worker_name
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.store_layout import (
    CODE,
    DATA,
    FILES,
    LEASE,
    LIVE,
    READY,
    RUN,
    is_result,
    node_of,
)
from gossiplab_node.sync.folder import LocalFolder
from gossiplab_node.sync.mirror import Mirror
from gossiplab_node.sync.uploader import open_store
from gossiplab_node.sync.wire import (
    UnreachableError,
    allow_many_connections,
    persist,
)


def fetch(plan: Plan, worker: int, secret: Path, seconds: float) -> None:
    """The pod's key is copied, so that the container that runs the user's code sees no other."""
    assert plan.certificates
    for file in key_files(worker_name(worker)):
        shutil.copy(secret / file, plan.certificates)

    store = open_store(plan, worker, "")
    while not persist(lambda: list(store.read([READY])), seconds):
        time.sleep(1)
    mirror = Mirror(store, LocalFolder(plan.folder.parent), lambda name: _needs(plan, worker, name))
    persist(mirror.update, seconds)
    RunFolder(plan.folder).live.mkdir(parents=True, exist_ok=True)


def _needs(plan: Plan, worker: int, name: str) -> bool:
    top, _, inside = name.partition("/")
    if top != RUN or not is_result(inside):
        return top in (DATA, FILES)
    if inside.startswith(f"{CODE}/"):
        return True
    if inside.startswith("logs/"):
        return inside == _log(worker)
    node = node_of(inside)
    if node is None or inside.startswith("pruning/"):
        return worker == 0  # the coordinator writes the tables and manifests
    return node in plan.nodes_of(worker)


def _log(worker: int) -> str:
    return str(RunFolder(Path()).log(worker))


def run(plan_file: Path, plan: Plan, worker: int) -> int:
    """Runs the worker, and returns its exit status."""
    own, store = LocalFolder(plan.folder), open_store(plan, worker, RUN)
    heartbeat = Mirror(own, store, lambda name: name != LEASE, LIVE)
    log = Mirror(own, open_store(plan, worker, RUN), lambda name: name == _log(worker), "logs")
    allow_many_connections()  # worker 0 has a few to every pod
    process = subprocess.Popen([sys.executable, "-m", "gossiplab_node", plan_file, str(worker)])
    signal.signal(signal.SIGTERM, lambda *_: process.kill())
    ended = threading.Event()

    def exchange_heartbeat_and_lease() -> None:
        heartbeat.update()
        own.write(store.read([LEASE]))

    def repeat(work: Callable[[], None], seconds: float, rest: int) -> None:
        """Does the work again and again, and once more after the worker's end.

        Each pause lasts `seconds`, or `rest` times as long as the work took if that is longer.
        """
        last = False
        while not last:
            last, start = ended.is_set(), time.monotonic()
            with suppress(UnreachableError, OSError):  # the worker will meet it too, or lose its lease
                persist(work, plan.patience if last else 0)
            ended.wait(max(seconds, rest * (time.monotonic() - start)))

    chores = (exchange_heartbeat_and_lease, 1, 0), (log.update, 2, 20)
    threads = [threading.Thread(target=repeat, args=chore) for chore in chores]
    for thread in threads:
        thread.start()
    status = process.wait()
    ended.set()
    if worker == 0 and status:  # the rows since the last checkpoint, which may show what went wrong
        with suppress(UnreachableError, OSError):
            Mirror(own, open_store(plan, worker, RUN), lambda name: name.endswith(".csv")).update()
    for thread in threads:
        thread.join()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    plan_file, worker = Path(sys.argv[2]), int(sys.argv[3])
    plan = Plan.model_validate_json(plan_file.read_bytes())
    if sys.argv[1] == "run":
        sys.exit(run(plan_file, plan, worker))
    try:
        fetch(plan, worker, Path(sys.argv[4]), float(sys.argv[5]))
    except UnreachableError as error:
        sys.exit(f"{error}\nPods must be able to look up and reach {plan.store}")
