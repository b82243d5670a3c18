import pytest

from gossiplab.datasets import prepare_data
from gossiplab.datasets.folders import data_folders
from gossiplab_node.config.data import DataConfig
from gossiplab_node.contract.prepared import ARRAYS, Description, map_array


@pytest.fixture(autouse=True)
def real_folders(tmp_path, monkeypatch):
    """The user's data folders. The test itself gets an empty one."""
    folders = data_folders()
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return folders


@pytest.fixture
def load():
    """Prepares a source, and gives its description and its arrays."""

    def prepare_and_read(source):
        folder = prepare_data(DataConfig(name=str(source)))
        return Description.read(folder), {name: map_array(folder, name) for name in ARRAYS}

    return prepare_and_read
