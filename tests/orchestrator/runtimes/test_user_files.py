import os

import pytest

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runtimes.containers import user_files
from gossiplab.runtimes.runtime import Job
from gossiplab_node.errors import InputError


@pytest.fixture
def job(tmp_path_factory):
    def job(loss="cross_entropy"):
        experiment = load_experiment({"train": {"loss": loss}}).experiment
        return Job(
            experiment, "name", create_run(experiment, tmp_path_factory.mktemp("run")), prepare(experiment), 1
        )

    return job


def test_follows_imports_and_leaves_the_rest_of_the_folder_out(tmp_path, job):
    files = {
        "my.py": "import torch, first\ndef loss(outputs, labels):\n    from blocks.deep import x\n",
        "first.py": "",
        "blocks/deep.py": "import third\nx = 1",
        "third.py": "",
        "unrelated.py": "",
        "torch/notes.txt": "",
        "private/notes.txt": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    made = job(f"{tmp_path}/my.py:loss")

    assert [path.name for path in user_files(made)] == ["blocks", "first.py", "my.py", "third.py"]
    (tmp_path / "my.py").unlink()
    assert [path.name for path in user_files(made)] == ["blocks", "first.py", "third.py"]


def test_the_environment_adds_paths_and_a_folder_covers_its_files(tmp_path, monkeypatch, job):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "my.py").touch()
    (tmp_path / "weights").touch()
    monkeypatch.setenv("GOSSIPLAB_MOUNT", f"{tmp_path / 'weights'}{os.pathsep}{tmp_path / 'code'}")

    assert user_files(job(f"{tmp_path}/code/my.py:loss")) == [tmp_path / "code", tmp_path / "weights"]


def test_a_missing_path_is_named(tmp_path, monkeypatch, job):
    monkeypatch.setenv("GOSSIPLAB_MOUNT", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="absent, which does not exist"):
        user_files(job())
