import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gossiplab.datasets import prepare_data
from gossiplab.datasets.arrays import Arrays
from gossiplab_node.config.data import DataConfig
from gossiplab_node.errors import RunError


@pytest.fixture
def own(tmp_path):
    np.savez(tmp_path / "my.npz", x_train=[1.0, 2], y_train=[0, 1], x_test=[3.0], y_test=[1])
    return DataConfig(name=str(tmp_path / "my.npz"))


def test_callers_at_the_same_time_prepare_once(monkeypatch):
    writes, write = [], Arrays.write
    monkeypatch.setattr(Arrays, "write", lambda *arguments: writes.append(write(*arguments)))
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(prepare_data, [DataConfig()] * 4))
    assert len(folders) == len(writes) == 1


def test_a_prepared_set_is_found_without_heavy_imports():
    prepare_data(DataConfig())
    script = (
        "import sys; from gossiplab.datasets.prepare import *; prepare_data(DataConfig());"
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_full_disk_leaves_no_half_set(own, load, monkeypatch):
    def fail(_, folder):
        (folder / "x_train.npy").touch()
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Arrays, "write", fail)
        with pytest.raises(RunError, match="No space left"):
            prepare_data(own)
    assert load(own.name)[1]["x_train"].tolist() == [[1], [2]]


def test_an_edit_makes_a_new_folder_and_keeps_the_old(own):
    before = prepare_data(own)
    np.savez(own.name, x_train=[1.0, 2, 3], y_train=[0, 1, 0], x_test=[3.0], y_test=[1])
    assert [len(np.load(folder / "y_train.npy")) for folder in (before, prepare_data(own))] == [2, 3]


def test_own_data_is_closed_to_other_users(own):
    assert prepare_data(own).parent.stat().st_mode & 0o077 == 0


def test_a_read_only_folder_is_read_and_the_cache_is_written(own, tmp_path, monkeypatch):
    shared = prepare_data(DataConfig())
    before = sorted((tmp_path / "data").rglob("*"))
    # Permissions do not bind root, who runs the tests in a container.
    monkeypatch.setattr(os, "access", lambda path, _: not path.is_relative_to(tmp_path / "data"))
    assert prepare_data(DataConfig()) == shared
    assert prepare_data(own).is_relative_to(tmp_path / "cache")
    assert sorted((tmp_path / "data").rglob("*")) == before
