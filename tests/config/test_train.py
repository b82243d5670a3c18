import pytest

from gossiplab.configfile import load_experiment
from gossiplab_node.errors import InputError


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"lr": {"scale": 1, "offset": 10}}, "`offset` is for inverse_time or power, not for constant"),
        ({"lr": {"name": "cosine", "milestones": [100]}}, "`milestones` is for piecewise, not for cosine"),
        ({"steps": 5, "epochs": 1}, "only one of"),
        ({"nesterov": True}, "needs a `momentum`"),
        ({"optimizer": "adam", "momentum": 0.9}, "is for sgd"),
        ({"optimizer": "my.py:build", "weight_decay": 0.1}, "does not reach your own optimizer"),
        ({"metrics": "my.py:loss"}, "column test_loss"),
        ({"metrics": ["my.py:f1", "other.py:f1"]}, "column test_f1"),
    ],
)
def test_a_key_that_would_be_ignored_or_overwritten_is_refused(train, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my.py", "other.py"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=message):
        load_experiment({"train": train})
