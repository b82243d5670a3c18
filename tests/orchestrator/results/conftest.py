import functools
import json

import numpy as np
import pytest

from gossiplab.configfile import dump_experiment, load_experiment
from gossiplab_node.contract.objective import ACCURACY
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.coordinator.records import Records, final_figures
from gossiplab_node.topology import build_graph
from gossiplab_node.transport.node_pb2 import NodeReport


@functools.cache
def _experiment(settings):
    return load_experiment(json.loads(settings)).experiment


def write_run(
    path, accuracy=(0.5, 0.8, 0.9), *, seed=0, sent=100, status="finished", average=True, summary=(), **config
):
    """A run folder with chosen figures, written by the code that writes real ones.

    Every 10 steps and 2 seconds, each node sends `sent` bytes and the mean accuracy takes its next value. The
    averaged model is 2 points better. Node 0 is silent in 1 of each 5 rounds.
    """
    usual = {} if "topology" in config else {"algorithm": "sparq"}
    experiment = _experiment(json.dumps({"nodes": 4, **usual, **config})).model_copy(update={"seed": seed})
    nodes, folder = experiment.nodes, RunFolder(path)
    path.mkdir(parents=True)
    folder.config.write_text(dump_experiment(experiment))
    records = Records(folder, ACCURACY)
    records.write_classes(np.arange(nodes * 10).reshape(nodes, 10) % 7)
    offsets = np.linspace(-0.01, 0.01, nodes) if nodes > 1 else [0.0]
    for at, mean in enumerate(accuracy, 1):
        when = {"step": 10 * at, "seconds": 2.0 * at, "loss": 1 / at}
        counters = dict.fromkeys(("bytes_sent", "bytes_received", "payload_bytes"), sent * at)
        counters["rounds"] = 5 * at * (sent > 0)
        rows = [
            when
            | counters
            | {"node": node, "accuracy": mean + float(offset), "silent_rounds": at * (node == 0)}
            for node, offset in enumerate(offsets)
        ]
        averaged = when | {"accuracy": mean + 0.02, "bytes_sent": sent * at * nodes} if average else {}
        records.append("metrics", rows)
        if average:
            records.append("average", [averaged])
    folder.update_summary(**{"status": status, "nodes": nodes, "runtime": "local"} | dict(summary))
    if status == "finished":
        graph = build_graph(experiment.topology, nodes, seed)
        targets = [graph.neighbourhood(node).targets if sent else () for node in range(nodes)]
        records.write_links(
            [
                NodeReport(node=node, sent={other: sent * at // len(others) for other in others})
                for node, others in enumerate(targets)
            ]
        )
        facts = {"workers": 1, "clock": experiment.link.clock, "steps": 10 * at}
        folder.update_summary(**facts, train_seconds=2.0 * at, **final_figures(rows, averaged, ACCURACY))
    return path


def write_index(path, points):
    index = {"format": 1, "name": path.name, "points": [{"folder": f, "keys": k} for f, k in points.items()]}
    (path / "sweep.json").write_text(json.dumps(index))
    return path


@pytest.fixture
def make_run(tmp_path):
    return lambda name, *args, **options: write_run(tmp_path / name, *args, **options)
