"""Forks the workers from one server, which has imported torch. They talk over Unix sockets in a private folder."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gossiplab.runtimes.runtime import KILLED, Exit, Job, Runtime, Workers, usable_cores
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import RunError
from gossiplab_node.files import write_atomically


def _memory_kills() -> int:
    """Returns how many processes Linux has killed for want of memory since it started."""
    with suppress(OSError):
        return int(dict(map(str.split, Path("/proc/vmstat").read_text().splitlines())).get("oom_kill", 0))
    return 0


class MemoryWatch:
    """Tells whether Linux has lately killed a process for want of memory.

    The count is the whole machine's, so only a kill of the last few seconds can explain a worker's end.
    """

    SECONDS = 10

    def __init__(self) -> None:
        self._counts = deque([_memory_kills()], maxlen=self.SECONDS)
        self._next = time.monotonic() + 1

    def sample(self) -> None:
        if time.monotonic() >= self._next:
            self._counts.append(_memory_kills())
            self._next = time.monotonic() + 1

    def killed_lately(self) -> bool:
        return _memory_kills() > self._counts[0]


class ForkServer:
    """Starts `gossiplab_node.worker.forkserver`, sends it requests, and collects its workers' exit statuses."""

    def __init__(self) -> None:
        # In a session of its own, Ctrl-C reaches only us. With -P, a user's file cannot shadow a library.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "gossiplab_node"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.statuses: dict[int, int] = {}
        self.alive = True
        self._ids = itertools.count()
        self._changed = threading.Condition()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for report in map(json.loads, lines):
                with self._changed:
                    self.statuses[report["id"]] = report["status"]
                    self._changed.notify_all()
        with suppress(ProcessLookupError, PermissionError):  # workers that a killed server left behind
            os.killpg(self._process.pid, 9)
        with self._changed:
            self.alive = False
            self._changed.notify_all()

    def _request(self, **request: object) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError, ValueError):  # it has ended, or been closed; `alive` will tell
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    def fork(self, plan: Path, index: int, sockets: str) -> int:
        id = next(self._ids)
        self._request(id=id, plan=str(plan), index=index, sockets=sockets)
        return id

    def kill(self, ids: Sequence[int]) -> None:
        for id in ids:
            self._request(kill=id)
        with self._changed:
            self._changed.wait_for(lambda: not self.alive or all(id in self.statuses for id in ids))

    def close(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()
        self._process.kill()
        self._process.wait()
        with self._changed:
            self._changed.wait_for(lambda: not self.alive)


class LocalWorkers(Workers):
    def __init__(self, runtime: "LocalRuntime", job: Job) -> None:
        super().__init__(runtime, job)
        self._server, self._memory = runtime.live_server(), MemoryWatch()
        self._ids: list[int] = []
        # Not under TMPDIR, which may be too long for a socket's address.
        self._sockets = tempfile.TemporaryDirectory(prefix="gossiplab-", dir="/tmp")

    def start(self) -> None:
        job, sockets = self.job, self._sockets.name
        plan = job.plan(self.runtime.name, (f"unix:{sockets}/{index}" for index in range(job.workers)))
        write_atomically(job.folder.plan, plan.model_dump_json())
        for index in range(job.workers):
            self._ids.append(self._server.fork(job.folder.plan, index, sockets))

    def exits(self) -> dict[int, Exit]:
        server = self._server
        self._memory.sample()
        statuses = (server.statuses.get(id, None if server.alive else KILLED) for id in self._ids)
        return {
            index: Exit(status, out_of_memory=status == KILLED and self._memory.killed_lately())
            for index, status in enumerate(statuses)
            if status is not None
        }

    def stop(self) -> None:
        self._server.kill(self._ids)
        self._sockets.cleanup()


class LocalRuntime(Runtime):
    name, workers = "local", LocalWorkers
    reusable = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not hasattr(os, "fork"):
            raise RunError("the local runtime needs Linux or macOS; on Windows, use WSL")
        self._server = ForkServer()  # it imports torch while the caller prepares the data
        self._lock = threading.Lock()

    def default_workers(self, experiment: Experiment) -> int:
        return max(1, min(experiment.nodes, usable_cores() // experiment.train.threads))

    def live_server(self) -> ForkServer:
        """Returns the fork server, which is started again if it was killed."""
        with self._lock:
            if not self._server.alive:
                self._server.close()
                self._server = ForkServer()
            return self._server

    def close(self) -> None:
        self._server.close()
