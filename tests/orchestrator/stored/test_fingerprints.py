import shutil

import numpy as np
import pytest

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run
from gossiplab.stored.fingerprints import fingerprint, has_same_defaults
from gossiplab_node.config.algorithm import ALGORITHMS
from gossiplab_node.config.experiment import Experiment


def mark(config, *overrides):
    return fingerprint(load_experiment(config, overrides).experiment)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path / "data"))
    folder = tmp_path / "my résumé"
    (folder / "blocks").mkdir(parents=True)
    for name, text in {
        "e.yaml": "model: my.py:build\ndata: d.npz",
        "my.py": "import layers\ndef build(input_shape, classes):\n    from blocks import deep\n",
        "layers.py": "",
        "blocks/deep.py": "",
        "notes.py": "",
    }.items():
        (folder / name).write_text(text)
    save(folder / "d.npz", 0)
    return folder


def save(path, value):
    x, y = np.full((16, 2), value, np.float32), np.arange(16) % 2
    np.savez(path, x_train=x, y_train=y, x_test=x, y_test=y)


def test_each_setting_that_decides_a_figure_changes_it():
    changes = [
        *(
            "seed=0",
            "seed=1",
            "nodes=9",
            "topology=torus",
            "model=softmax",
            "train.lr=0.123",
            "train.steps=7",
        ),
        *(
            "algorithm=choco",
            "algorithm.local_steps=1",
            "algorithm.trigger=0",
            "algorithm.trigger.silent=0.11",
        ),
        *("algorithm.compressor.ratio=0.5", "data.partition=sorted", "link.rate=1Mbit", "data=mnist"),
    ]
    assert len({mark({}, change) for change in changes}) == len(changes)


def test_defaults_written_out_and_checkpoints_do_not():
    assert mark({}, "algorithm=sparq") == mark(
        {}, "nodes=8", "algorithm=SPARQ", "algorithm.local_steps=5", "checkpoint.every=3"
    )


def test_nor_do_keys_that_a_later_version_adds(monkeypatch):
    class Later(Experiment):
        warmth: float = 0.5

    before = mark({}, "algorithm=dpsgd")
    monkeypatch.setitem(ALGORITHMS["dpsgd"].defaults, "participation", 1.0)
    later = load_experiment({}, ["algorithm=dpsgd"]).experiment
    assert later.algorithm.participation == 1
    assert fingerprint(Later.model_validate(later.dump())) == before
    assert fingerprint(Later.model_validate(later.dump() | {"warmth": 0.6})) != before


def test_a_default_that_a_later_version_changes_is_noticed(monkeypatch):
    earlier = load_experiment({}, ["algorithm=dpsgd"]).experiment
    monkeypatch.setitem(ALGORITHMS["dpsgd"].defaults, "local_steps", 2)
    assert has_same_defaults(earlier.dump(), earlier)
    assert not has_same_defaults(earlier.dump(), load_experiment({}, ["algorithm=dpsgd"]).experiment)


@pytest.mark.parametrize("file", ["my.py", "layers.py", "blocks/deep.py", "notes.py"])
def test_a_runs_fingerprint_covers_the_code_that_is_imported(project, file):
    def of_run(name):
        folder = create_run(load_experiment(project / "e.yaml", ["nodes=2"]).experiment, project / name)
        return folder.read_summary()["fingerprint"]

    before = of_run("before")
    (project / file).write_text((project / file).read_text() + "\nwidth = 2\n")
    assert (of_run("after") == before) == (file == "notes.py")


def test_an_interval_of_100_steps_counts_as_the_default_that_it_was():
    assert (
        mark({}, "algorithm=dpsgd")
        == mark({}, "algorithm=dpsgd", "train.eval_every=100")
        == "500eabdbaf5d3459"
    )
    by_epochs = ["algorithm=dpsgd", "algorithm.local_epochs=1"]
    assert mark({}, *by_epochs) != mark({}, *by_epochs, "train.eval_every=100")


def test_it_covers_the_samples_and_not_where_the_files_lie(project):
    before = mark(project / "e.yaml")
    moved = shutil.move(project, project.with_name("elsewhere"))
    save(moved / "d.npz", 0)
    assert mark(moved / "e.yaml") == before
    save(moved / "d.npz", 1)
    assert mark(moved / "e.yaml") != before
