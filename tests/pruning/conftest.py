import pytest
import torch

from gossiplab.loading import load_experiment
from gossiplab.runs import prepare
from gossiplab_node.data.prepared import Description
from gossiplab_node.pruning.bench import Bench
from gossiplab_node.training.task import Task


@pytest.fixture(scope="session")
def make_bench():
    def make_bench(model, pruning=None, **sections):
        experiment = load_experiment(
            {"model": model, "pruning": {"norm": 2} | (pruning or {}), **sections}
        ).experiment
        data = prepare(experiment)
        return Bench(Task(experiment, data, torch.device("cpu")), Description.read(data), experiment.pruning)

    return make_bench
