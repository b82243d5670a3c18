import pytest

from gossiplab.cli.data import data
from gossiplab_node.errors import InputError


@pytest.fixture(autouse=True)
def empty_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path))


def test_the_list_shows_what_was_prepared(capsys):
    data()
    assert "digits         on disk" in capsys.readouterr().out
    data(["Digits"])
    assert "1,442 + 355 samples of 1x8x8, 10 classes" in capsys.readouterr().out
    data()
    listing = capsys.readouterr().out
    assert "digits         ready" in listing
    assert "cifar100       to download" in listing


def test_all_names_are_checked_before_any_work(tmp_path):
    with pytest.raises(InputError, match="did you mean `mnist`"):
        data(["digits", "minst"])
    assert list(tmp_path.iterdir()) == []
