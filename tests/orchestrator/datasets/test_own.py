import numpy as np
import pandas as pd
import pytest

from gossiplab.configfile import load_experiment
from gossiplab.datasets import data_fingerprint, prepare_data
from gossiplab.datasets.arrays import Arrays
from gossiplab_node.config.data import DataConfig
from gossiplab_node.contract.prepared import map_array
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
        {"y_train": np.eye(3)[Y]},
        {"x_train": X.astype(int), "x_test": X[:2].astype(np.int16)},
        {"class_names": ["a", "b", "c"]},
    ],
)
def test_other_forms_give_the_same_data(tmp_path, changes):
    assert fingerprint(npz(tmp_path)) == fingerprint(npz(tmp_path, **changes))


@pytest.mark.parametrize(
    ("values", "given_names", "names"),
    [
        ([1, 2, 3], None, ("1", "2", "3")),
        ([10.0, 20.0, 70.0], None, ("10", "20", "70")),
        ([-1, 1], None, ("-1", "1")),
        ([False, True], None, ("False", "True")),
        (["2", "9", "10"], None, ("2", "9", "10")),
        ([b"no", "sí".encode()], None, ("no", "sí")),
        ([1, 2, 3], ["low", "mid", "high"], ("low", "mid", "high")),
        (["low", "mid", "high"], ["low", "unused", "mid", "high"], ("low", "mid", "high")),
    ],
)
def test_labels_become_classes_with_names(tmp_path, load, values, given_names, names):
    numbers = np.arange(6)[::-1] % len(values)
    labels = np.array(values)[numbers]
    description, arrays = load(
        npz(tmp_path, y_train=labels, y_test=labels[:2, None], class_names=given_names)
    )
    assert (description.classes, description.class_names) == (len(values), names)
    assert (arrays["y_train"].tolist(), arrays["y_test"].tolist()) == (list(numbers), list(numbers[:2]))


def test_labels_from_zero_keep_their_numbers(tmp_path, load):
    description, arrays = load(npz(tmp_path, y_train=2 * Y, y_test=2 * Y[:2]))
    assert (description.classes, arrays["y_train"].tolist()) == (5, list(2 * Y))


def test_equal_samples_keep_their_own_type_and_names(tmp_path, load):
    load(npz(tmp_path))
    assert load(npz(tmp_path, x_train=X.astype(int), x_test=X[:2].astype(int)))[0].input_type == "int64"
    assert load(npz(tmp_path, class_names=["a", "b", "c"]))[0].class_names == ("a", "b", "c")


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
        ({"y_train": np.eye(3)[Y] + np.eye(3)[0]}, "row 0 is not one-hot"),
        ({"y_train": np.eye(3)[Y], "y_test": np.eye(2)}, "3 columns in y_train, but 2 in y_test"),
        ({"y_train": Y.astype(str)}, "holds names and the other numbers"),
        ({"y_train": Y.astype(str), "y_test": ["0", "1."]}, "label '1.', which y_train lacks"),
        ({"y_train": Y.astype(str), "y_test": ["0", " "]}, r"y_test\[1\] has no label"),
        ({"y_train": Y + 1, "y_test": [1, 7]}, "label 7, which y_train lacks"),
        ({"class_names": ["a", "b"]}, "2 names, but the labels go from 0 to 2"),
        ({"x_val": X}, "no y_val"),
        ({"notes": np.array([{}])}, "it holds notes"),
        ({"x_train": X * 1e-60}, "too small for float32"),
        ({"x_train": X // 4 + [0.5, 2**24, 0, 0]}, "column 1 of x_train holds 16777216 and 16777217"),
        ({"x_train": X.astype(np.uint64) + 2**63, "x_test": X[:2].astype(int)}, "too large for int64"),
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


def test_data_frames_must_have_their_columns_in_one_order():
    table, labels = pd.DataFrame({"age": [30.5, 41], "smokes": [True, False]}), pd.Series(["ill", "well"])
    given = {"x_train": table, "y_train": labels, "x_test": table, "y_test": labels}
    arrays = Arrays.checked(given, "frames")
    assert (arrays.x_test.tolist(), arrays.class_names) == ([[30.5, 1], [41, 0]], ("ill", "well"))
    with pytest.raises(InputError, match="x_test has the column `smokes` where x_train has `age`"):
        Arrays.checked(given | {"x_test": table[["smokes", "age"]]}, "frames")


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

def weighted():
    return list(zip(x, y, y)), list(zip(x, y))

class Named(list):
    classes = ["cat", "dog"]

def named():
    return Named(zip(x, y)), Named(zip(x, y))

def renumbered():
    train, test = named()
    test.classes = ["dog"]
    return train, test

def scaled(by=1):
    print("scaling by", by)
    return x * by, y, x * by, y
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


def test_a_loader_runs_once_for_each_set_of_options(loader, capfd):
    def first_row(by):
        config = {"data": {"name": f"{loader}:scaled", "options": {"by": by}}}
        return map_array(prepare_data(load_experiment(config).experiment.data), "x_train")[0].tolist()

    assert [first_row(by) for by in (2, 3, 2)] == [[2, 4], [3, 6], [2, 4]]
    assert capfd.readouterr().out == "scaling by 2\nscaling by 3\n"


def test_only_a_loader_takes_options(tmp_path):
    for source in "digits", npz(tmp_path):
        with pytest.raises(InputError, match=r"data\.options: .* takes none"):
            load_experiment({"data": {"name": source, "options": {"by": 2}}})


def test_a_data_set_gives_its_class_names(loader, load):
    assert load(f"{loader}:named")[0].class_names == ("cat", "dog")


def test_a_loader_may_return_data_sets(loader, load):
    _, arrays = load(f"{loader}:pairs")
    assert arrays["x_train"].tolist() == arrays["x_test"].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unsplit", "returned 2 values"),
        ("broken", "line 19: KeyError"),
        ("weighted", r"train\[0\] has 3 items"),
        ("renumbered", "`cat` in the training set, but `dog`"),
    ],
)
def test_a_loaders_mistakes_are_named(loader, load, name, message):
    with pytest.raises(InputError, match=message):
        load(f"{loader}:{name}")
