"""One real Prometheus follows runs that finish, fail and restart. It is slow to notice, so they share it."""

import html
import re
import shutil
import socket
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import pytest
import torch

from gossiplab.dashboard import Dashboard
from gossiplab.runtimes.runtime import DashboardKind
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.training.counters import Counters
from gossiplab_node.worker.metrics import Metrics

ODD = '../é "x" \\ $run{1}\n*'


def ring_worker(run, worker, nodes, step, device="cpu"):
    counters_by_node = {
        node: Counters(
            step=step,
            rounds=10,
            link_rounds=20,
            silent_rounds=4,
            sent=Counter({node + 1: 100, node + 2: 100}),
            latest={"accuracy": node / 1000, "loss": node, "disagreement": 0.5},
        )
        for node in nodes
    }
    return Metrics(run, worker, counters_by_node, 400, torch.device(device))


@pytest.fixture
def dead_port():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield unanswered.getsockname()[1]


def test_runs_that_finish_fail_and_restart(program, view_of, tmp_path, dead_port, monkeypatch):
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 512)
    monkeypatch.setattr(torch.cuda, "utilization", lambda device: 40)
    dashboard = Dashboard.start(DashboardKind.PROCESS)
    view, folder = view_of(dashboard), RunFolder(tmp_path)

    def finish(run, workers, *finished):
        folder.live.mkdir()
        for index, worker in enumerate(finished):
            folder.final_metrics(index).write_bytes(worker.render())
        dashboard.release(run, folder, workers)
        shutil.rmtree(folder.live)

    def serve(*worker):
        return ring_worker(*worker).serve("127.0.0.1", 0)

    # This run is over before Prometheus has heard of it.
    dashboard.watch(ODD, {0: dead_port}, None)
    finish(ODD, 1, ring_worker(ODD, 0, range(2), 9))
    dashboard.watch("large", {0: serve("large", 0, range(1000), 5, "cuda")}, None)
    dashboard.watch("broken", {0: serve("broken", 0, [0], 5), 1: dead_port}, None)
    finish("resumed", 2)

    view.wait(
        view.health,
        {
            (ODD, "0"): "finished",
            ("large", "0"): "running",
            ("broken", "0"): "running",
            ("broken", "1"): "not answering",
            ("resumed", "0"): "stopped early",
            ("resumed", "1"): "stopped early",
        },
    )
    assert view.row(ODD)["Step"] == 9
    assert view.row("broken")["Workers lost"] == 1
    (least_accurate,) = view.panel("Accuracy of each node", "large")
    assert sorted(least_accurate.values()) == [node / 1000 for node in range(64)]
    assert len(view.panel("Bytes on each link")[0]) == 64
    assert view.panel("Step", "(large|broken)") == [{("large",): 5, ("broken",): 5}]
    assert view.panel("GPU use") == [{("large", "0"): 0.4}]
    assert view.panel("Memory")[1] == {("large", "0"): 512}

    finish("large", 1, ring_worker("large", 0, range(1000), 9))
    finish("broken", 2)
    dashboard.watch("resumed", {0: serve("resumed", 0, range(2), 7)}, None)

    view.wait(
        view.health,
        {
            (ODD, "0"): "finished",
            ("large", "0"): "finished",
            ("broken", "0"): "stopped early",
            ("broken", "1"): "stopped early",
            ("resumed", "0"): "running",
        },
    )
    view.wait(
        lambda: view.row("large"),
        {
            "Nodes": 1000,
            "Step": 9,
            "Accuracy, mean": pytest.approx(0.4995),
            "Accuracy of average": None,
            "Bytes sent": 200_000,
            "Payload bytes": 0,
            "Compression ratio": 40,
            "Trigger rate": 0.6,
            "Workers lost": 0,
        },
    )
    assert view.query("max_over_time(count(gossiplab_step{run='large'})[2m:1s])") == {(): 1000}
    # Final values are scraped again and again, which is why they never go stale.
    view.wait(lambda: view.query("count_over_time(gossiplab_worker_finished[2m]) > bool 1")[ODD, "0"], 1)

    page = view.get(urlsplit(dashboard.address).path)
    link = urlsplit(html.unescape(re.search(r'url=([^"]+)', page)[1]))
    graphs = [value for key, (value,) in parse_qs(link.query).items() if key.endswith(".expr")]
    assert [bool(view.query(graph, over_time=True)) for graph in graphs] == [True] * 7
    assert "Prometheus" in view.get(link.path)
