from pathlib import Path

import pytest

import gossiplab.api
import gossiplab_node.seeds
from gossiplab.source.version import source_digest


@pytest.mark.parametrize("module", [gossiplab.api, gossiplab_node.seeds])
def test_an_edit_to_either_package_changes_the_digest(monkeypatch, module):
    before, read = source_digest(), Path.read_bytes
    edited = Path(module.__file__)
    monkeypatch.setattr(Path, "read_bytes", lambda file: b"edited" if file == edited else read(file))
    assert source_digest.__wrapped__() != before
