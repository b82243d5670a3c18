import numpy as np
import pytest

from gossiplab.datasets import data_fingerprint
from gossiplab_node.config.data import DataConfig
from gossiplab_node.errors import InputError

X, Y = np.arange(24.0).reshape(6, 4), np.arange(6) % 3
GOOD = {"x_train": X, "y_train": Y, "x_test": X[:2], "y_test": Y[:2]}


def npz(folder, **changes):
    np.savez(folder / "my données.npz", **{k: v for k, v in (GOOD | changes).items() if v is not None})
    return folder / "my données.npz"


def fingerprint(source):
    return data_fingerprint(DataConfig(name=str(source)))


def test_floats_are_kept(tmp_path, load):
    description, arrays = load(npz(tmp_path))
    assert (description.input_shape, description.classes) == ((4,), 3)
    assert all(np.array_equal(arrays[name], GOOD[name]) for name in GOOD)


@pytest.mark.parametrize(
    "changes",
    [
        {"y_train": Y.astype(float)},
        {"y_train": Y[:, None].astype(np.uint8)},
        {"x_train": np.asfortranarray(X).astype(">i4")},
        {"notes": np.array([{}])},
    ],
)
def test_other_forms_give_the_same_data(tmp_path, changes):
    assert fingerprint(npz(tmp_path)) == fingerprint(npz(tmp_path, **changes))


def test_pixels_may_have_their_channels_first_or_last(tmp_path, load):
    last = np.random.default_rng(0).integers(256, size=(6, 8, 9, 3), dtype=np.uint8)
    for pixels in last, last.transpose(0, 3, 1, 2):
        description, arrays = load(npz(tmp_path, x_train=pixels, x_test=pixels[:2]))
        assert description.input_shape == (3, 8, 9)
        assert np.array_equal(arrays["x_train"], last)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_test": None, "labels": Y}, "no y_test.*holds x_train, y_train, x_test, labels"),
        ({"x_train": np.where(X == 9, np.nan, X)}, r"x_train\[2\] holds NaN"),
        ({"x_test": X[:2] * 1e300}, "too large for float32"),
        ({"y_train": Y - 1}, r"y_train\[0\] is -1"),
        ({"y_train": Y / 2}, r"y_train\[1\] is 0.5"),
        ({"y_train": Y * np.nan}, "is nan"),
        ({"y_train": np.eye(3)[Y]}, "one-hot"),
        ({"y_train": Y.astype(str)}, "number the classes"),
        ({"y_train": Y.astype(object)}, "not unpickled"),
        ({"y_train": Y * 0, "y_test": Y[:2] * 0}, "nothing to classify"),
        ({"y_train": Y[:5]}, "x_train has 6 samples, but y_train has 5"),
        ({"x_test": X[:2, :3]}, r"\(4,\) in x_train, but \(3,\)"),
        ({"x_test": X[:0]}, "no samples"),
        ({"x_train": np.ones((6, 5, 5), np.uint8), "x_test": np.ones((2, 5, 5))}, "give both one type"),
        (
            {"x_train": np.ones((6, 3, 5, 3), np.uint8), "x_test": np.ones((2, 3, 5, 3), np.uint8)},
            "which axis",
        ),
    ],
)
def test_bad_arrays_are_named(tmp_path, load, changes, message):
    with pytest.raises(InputError, match=message):
        load(npz(tmp_path, **changes))


def test_a_cut_file_is_named(tmp_path, load):
    file = npz(tmp_path)
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match=r"cannot read .* as a \.npz"):
        load(file)


LOADER = """
import numpy as np
from settings import SCALE

TABLE = np.loadtxt("table.csv", delimiter=",")
x, y = TABLE[:, 1:] * SCALE, TABLE[:, 0]

def load():
    print("loading")
    return x, y, x, y

def pairs():
    return list(zip(x, y)), (x, y)

def unsplit():
    return x, y

def broken():
    return {}["x"]
"""


@pytest.fixture
def loader(tmp_path):
    (tmp_path / "my.py").write_text(LOADER)
    (tmp_path / "settings.py").write_text("SCALE = 1")
    (tmp_path / "table.csv").write_text("0,1,2\n1,3,4\n")
    return tmp_path / "my.py"


def test_a_loader_runs_again_only_when_a_file_that_it_read_changes(loader, load, capfd):
    first = fingerprint(f"{loader}:load")
    loader.with_name("notes.txt").touch()
    assert fingerprint(f"{loader}:load") == first
    assert capfd.readouterr().out == "loading\n"
    loader.with_name("table.csv").write_text("0,1,2\n1,3,5\n")
    assert fingerprint(f"{loader}:load") != first
    loader.with_name("settings.py").write_text("SCALE = 10")
    assert load(f"{loader}:load")[1]["x_train"].tolist() == [[10, 20], [30, 50]]


def test_a_loader_may_return_data_sets(loader, load):
    _, arrays = load(f"{loader}:pairs")
    assert arrays["x_train"].tolist() == arrays["x_test"].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("name", "message"), [("unsplit", "returned 2 values"), ("broken", "line 19: KeyError")]
)
def test_a_loaders_mistakes_are_named(loader, load, name, message):
    with pytest.raises(InputError, match=message):
        load(f"{loader}:{name}")
