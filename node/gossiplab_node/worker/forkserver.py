"""Imports torch once, and forks a worker for each request. Workers thus start at once, and share its pages.

It never starts gRPC or CUDA, which would not survive a fork. It reads a JSON request on each line of its input:
{"id", "plan", "index", "sockets"} starts a worker, and {"kill": id} ends one. It writes {"id", "status"} when a
worker has ended. When its input closes, it ends all workers, removes their socket folders, and ends itself.
"""

import gc
import importlib
import json
import os
import select
import shutil
import signal
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gossiplab_node.config.train import OptimizerConfig
from gossiplab_node.contract.plan import Plan
from gossiplab_node.worker import process


def serve() -> None:
    wake, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    pids: dict[int, int] = {}
    sockets: set[str] = set()
    try:
        for request in _requests(wake):
            if "plan" in request:
                sockets.add(request["sockets"])
                pids[request["id"]] = _fork(Path(request["plan"]), request["index"])
            elif request.get("kill") in pids:
                os.kill(pids[request["kill"]], signal.SIGKILL)
            for id, pid in list(pids.items()):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    del pids[id]
                    code = os.waitstatus_to_exitcode(status)
                    report = {"id": id, "status": code if code >= 0 else 128 - code}
                    os.write(1, json.dumps(report).encode() + b"\n")
    except BrokenPipeError:
        pass  # the orchestrator is gone
    except Exception:
        traceback.print_exc()
    finally:
        for pid in pids.values():
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        for folder in sockets:
            shutil.rmtree(folder, ignore_errors=True)
        if os.getpgrp() == os.getpid():  # our own group, which holds what a user's code has started
            os.killpg(0, signal.SIGKILL)
        os._exit(0)  # torch takes long to unload


def _requests(wake: int) -> Iterator[dict[str, Any]]:
    """Each request, and an empty one whenever a child may have ended."""
    pending = b""
    while True:
        if wake in select.select([0, wake], [], [])[0]:
            os.read(wake, 4096)
            yield {}
        elif chunk := os.read(0, 65536):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)
        else:
            return


def _preload(plan_file: Path) -> None:
    """Imports here what each worker of this plan would otherwise import for itself."""
    experiment = Plan.model_validate_json(plan_file.read_bytes()).experiment
    if experiment.train.optimizer != OptimizerConfig():
        importlib.import_module("torch._dynamo")


def _fork(plan_file: Path, index: int) -> int:
    if index == 0:
        with suppress(Exception):  # the worker will meet it again, and other runs must not
            _preload(plan_file)
    gc.freeze()  # or the children's collectors would write to, and so copy, the shared pages
    if pid := os.fork():
        return pid
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        gc.enable()
        process.main(plan_file, index)
    except BaseException:
        traceback.print_exc()
    os._exit(1)
