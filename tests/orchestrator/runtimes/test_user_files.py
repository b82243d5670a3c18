import os

import pytest

from gossiplab.runtimes.user_files import user_files
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError


def with_loss(file):
    return Experiment.model_validate({"train": {"loss": f"{file}:loss"}})


def test_follows_imports_and_leaves_the_rest_of_the_folder_out(tmp_path):
    files = {
        "my.py": "import torch, first\ndef loss():\n    from blocks.deep import x\n",
        "first.py": "import my\nimport second.thing as s\n",
        "second.py": "this is not Python",
        "blocks/deep.py": "from . import unrelated\nimport third\n",
        "third.py": "",
        "unrelated.py": "",
        "torch/notes.txt": "",
        ".ssh/id_rsa": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    found = [path.name for path in user_files(with_loss(tmp_path / "my.py"))]

    assert found == ["blocks", "first.py", "my.py", "second.py", "third.py"]


def test_the_environment_adds_paths_and_a_folder_covers_its_files(tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "my.py").touch()
    (tmp_path / "weights").touch()
    monkeypatch.setenv("GOSSIPLAB_MOUNT", f"{tmp_path / 'weights'}{os.pathsep}{tmp_path / 'code'}")

    assert user_files(with_loss(tmp_path / "code" / "my.py")) == [tmp_path / "code", tmp_path / "weights"]


def test_a_missing_path_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_MOUNT", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="absent, which does not exist"):
        user_files(Experiment())
