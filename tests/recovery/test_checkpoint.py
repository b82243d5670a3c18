import math

import numpy as np
import pytest
import torch

from gossiplab_node.errors import RunError
from gossiplab_node.files import remove_drafts, write_atomically
from gossiplab_node.state.nested import is_intact, load_state, save_state


def test_every_type_and_shape_survives(tmp_path):
    shared = torch.arange(6.0).reshape(2, 3)
    tensors = [shared, shared.T, torch.tensor(2**40), torch.empty(0, 3), shared.bfloat16(), shared > 2]
    plain = {0: (1, [None, True]), "tensor": "dict", (1, 2): [math.inf, 0.1, 2**70], "empty": {}}
    checksum = save_state(path := tmp_path / "state", [tensors, plain])
    assert is_intact(path, checksum) and not is_intact(path, checksum + 1)
    found = load_state(path, torch.device("cpu"))
    torch.testing.assert_close(found[0], tensors, rtol=0, atol=0)
    assert found[1] == plain


def test_nothing_is_pickled(tmp_path):
    with pytest.raises(RunError, match=r"cannot hold a .*ndarray"):
        save_state(tmp_path / "state", {"mine": np.zeros(3)})
    assert list(tmp_path.iterdir()) == []


def test_a_writer_that_is_killed_leaves_the_old_file_and_a_draft_that_is_cleared(tmp_path, monkeypatch):
    write_atomically(path := tmp_path / "models" / "file", "old", durable=True)
    (notes := tmp_path / ".my notes.draft").touch()
    with monkeypatch.context() as killed:
        for name in ("replace", "unlink"):
            killed.setattr(type(path), name, lambda *_, **__: None)
        write_atomically(path, "new")
    assert len(list(path.parent.iterdir())) == 2
    remove_drafts(tmp_path)
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old" and notes.exists()
