"""Carries a worker's results to the store.

A worker uploads before it answers an order, so the store has every node's file before worker 0 writes the
manifest that declares them complete.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from gossiplab_node.contract.names import worker_name
from gossiplab_node.contract.plan import Plan
from gossiplab_node.contract.store_layout import CHECKPOINTS, RUN, is_result
from gossiplab_node.errors import WorkerLostError
from gossiplab_node.sync.folder import LocalFolder
from gossiplab_node.sync.mirror import Mirror
from gossiplab_node.sync.wire import (
    RemoteFolder,
    UnreachableError,
    connect_tls,
    persist,
    tls_context,
)


def open_store(plan: Plan, worker: int, root: str) -> RemoteFolder:
    assert plan.store and plan.certificates
    context = tls_context(plan.certificates, worker_name(worker))
    return RemoteFolder(partial(connect_tls, plan.store, context, plan.abandonment), root)


class Uploader:
    def __init__(self, plan: Plan, worker: int) -> None:
        self._plan, self._worker = plan, worker
        self._own, self._store = LocalFolder(plan.folder), open_store(plan, worker, RUN)
        self._results = Mirror(
            self._own, self._store, lambda name: is_result(name) and not name.startswith("logs/")
        )
        self._results.assume_equal()
        self._lock = threading.Lock()

    def upload(self) -> None:
        self._with_retries(self._results.update)

    def fetch(self, paths: Sequence[Path]) -> None:
        """Downloads files that other workers have uploaded."""
        names = [str(path.relative_to(self._plan.folder)) for path in paths]
        self._with_retries(lambda: self._own.write(self._store.read(names)))

    def clear_checkpoints(self) -> None:
        """Worker 0 removes from the store those that it has dropped. The others empty their own disks."""

        def clear() -> None:
            saved = {str(Path(name).parent) for name in self._store.list(CHECKPOINTS)}
            self._store.remove([name for name in saved if not self._own.path(name).exists()])

        if self._worker == 0:
            self._with_retries(clear)
        else:
            with self._lock:
                self._own.remove([CHECKPOINTS])
                self._results.assume_equal()

    def _with_retries(self, work: Callable[[], None]) -> None:
        try:
            with self._lock:
                persist(work, self._plan.abandonment)
        except UnreachableError:
            raise WorkerLostError(self._worker, "cannot reach the run's store") from None
