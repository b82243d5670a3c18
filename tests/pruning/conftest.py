import pytest
import torch

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab_node.contract.prepared import Description
from gossiplab_node.pruning.evaluator import Evaluator
from gossiplab_node.tasks import build_task


@pytest.fixture(scope="session")
def make_bench():
    def make_bench(model, pruning=None, **sections):
        experiment = load_experiment(
            {"model": model, "pruning": {"norm": 2} | (pruning or {}), **sections}
        ).experiment
        data = prepare(experiment)
        return Evaluator(
            build_task(experiment, data, torch.device("cpu")), Description.read(data), experiment.pruning
        )

    return make_bench
