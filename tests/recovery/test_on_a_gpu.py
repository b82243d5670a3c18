import pytest

from gossiplab_node.errors import RunError


@pytest.mark.gpu
@pytest.mark.parametrize(
    "case",
    [
        {"algorithm": {"name": "sparq", "local_steps": 2}, "train.momentum": 0.9},
        {
            "algorithm": {"name": "lean_gossip", "local_steps": 2},
            "train.momentum": 0,
            "train.optimizer": "adam",
        },
    ],
    ids=["sparq, momentum", "lean_gossip, Adam"],
)
def test_a_deterministic_run_that_is_resumed_ends_as_if_undisturbed(doomed, kills, case):
    overrides = case | {"train.device": "cuda", "train.deterministic": True}
    undisturbed, stopped = doomed(overrides=overrides), doomed({"act": "fail"}, overrides=overrides)
    undisturbed.finish(workers=1)
    with pytest.raises(RunError, match="a mistake"):
        stopped.finish(workers=2)

    assert stopped.finish(workers=1) == []
    assert "going on from the checkpoint at step 14" in stopped.log()
    assert stopped.folder.read_summary()["device"] == "cuda"
    assert kills.outcome(stopped.folder) == kills.outcome(undisturbed.folder)
