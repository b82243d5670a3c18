"""Data in the forms that people have it is read rightly, or refused with its cause."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gossiplab
from gossiplab.cli.data import data as data_command
from gossiplab.configfile import load_experiment
from gossiplab.datasets import data_fingerprint, prepare_data
from gossiplab_node.config.data import DataConfig
from gossiplab_node.contract.split import Split
from gossiplab_node.errors import InputError

NAMES = np.array(["007", "NA", 'owl, "barn"'])
LABELS = np.arange(45) % 3
STRIPES = (np.arange(9) // 3 == LABELS[:, None])[:, None, :].repeat(9, axis=1)
"""Masks of 9x9 pixels. A sample's class is the place of its stripe."""


@pytest.fixture(autouse=True)
def empty_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_DATA", str(tmp_path / "cache"))


@pytest.fixture
def train(run):
    def train(data, model="softmax", **settings):
        train = {"steps": 40, "lr": 0.1, "batch_size": 15, "eval_every": 0} | settings
        return run({"nodes": 2, "algorithm": "dpsgd", "model": model, "data": str(data), "train": train})

    return train


def plain(stripe):
    return Image.fromarray(stripe.astype(np.uint8) * 200)


def image_folder(root, parts=("train", "train", "test"), draw=plain):
    """Writes 15 images into each of three parts."""
    for index, (label, stripe) in enumerate(zip(LABELS, STRIPES, strict=True)):
        folder = root / parts[index // 15] / NAMES[label]
        folder.mkdir(parents=True, exist_ok=True)
        draw(stripe).save(folder / f"{index:02}.png")
    return root


def npz(file, inputs, labels=LABELS, **more):
    np.savez(file, x_train=inputs[:30], y_train=labels[:30], x_test=inputs[30:], y_test=labels[30:], **more)
    return file


def samples_by_name(finished):
    return gossiplab.load(finished.folder.path).classes.groupby("name")["samples"].sum().to_dict()


@pytest.mark.parametrize(
    "parts", [("training_set", "test_set"), ("seg_train/seg_train", "seg_test/seg_test")]
)
def test_split_folders_are_not_classes(tmp_path, train, parts):
    finished = train(image_folder(tmp_path / "birds", (parts[0], *parts)))
    assert finished.summary["accuracy_mean"] == 1
    assert samples_by_name(finished) == dict.fromkeys(NAMES, 10)


def test_a_validation_folder_is_validated_on_and_not_trained_on(tmp_path, train):
    root = image_folder(tmp_path / "birds", ("train", "val", "test"))
    shutil.move(root / "val/NA/16.png", root / "val/007")
    finished = train(root)
    assert finished.summary.get("val_accuracy") == pytest.approx(14 / 15)
    assert samples_by_name(finished) == dict.fromkeys(NAMES, 5)


def ink(level, mode="RGBA"):
    def draw(stripe):
        image = Image.new(mode[:-1], (9, 9), f"rgb({level},{level},{level})")
        image.putalpha(Image.fromarray(stripe.astype(np.uint8) * 255))
        return image

    return draw


def black_palette(stripe):
    image = Image.fromarray(stripe.astype(np.uint8))
    image.putpalette([0] * 6)
    image.info["transparency"] = 0
    return image


def faint_16_bits(stripe):
    return Image.fromarray(stripe.astype(np.uint16) * 40 + 1024)


@pytest.mark.parametrize(
    "draw",
    [ink(0), ink(255), ink(128, "LA"), black_palette, faint_16_bits],
    ids=["black", "white", "grey", "palette", "16 bits"],
)
def test_a_drawing_on_a_transparent_or_deep_image_is_seen(tmp_path, train, draw):
    assert train(image_folder(tmp_path / "drawings", draw=draw)).summary["accuracy_mean"] == 1


def test_large_ids_stay_distinct(tmp_path):
    ids = 2**24 + np.arange(45)
    folder = prepare_data(DataConfig(name=str(npz(tmp_path / "ids.npz", ids))))
    assert np.load(folder / "x_train.npy").ravel().tolist() == ids[:30].tolist()


MODELS = """
from torch import nn


class Lookup(nn.Embedding):
    def forward(self, ids):
        return super().forward(ids[:, 0] - 2**30)


def lookup(input_shape, classes):
    return Lookup(3, classes)


def linear(input_shape, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(81, classes))
"""


def test_an_embedding_gets_its_ids_whole(tmp_path, train):
    (tmp_path / "my.py").write_text(MODELS)
    finished = train(npz(tmp_path / "ids.npz", 2**30 + LABELS), f"{tmp_path}/my.py:lookup", lr=2)
    assert finished.summary["accuracy_mean"] == 1


@pytest.mark.parametrize("model", ["softmax", "mlp", "cnn", "my.py:linear"])
def test_a_model_that_needs_floats_trains_on_integers(tmp_path, train, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.py").write_text(MODELS)
    finished = train(npz(tmp_path / "counts.npz", STRIPES[:, None].astype(np.int16)), model)
    assert finished.summary["accuracy_mean"] == 1


def test_a_built_in_set_has_its_class_names(tmp_path):
    raw = tmp_path / "cache/FashionMNIST/raw"
    raw.mkdir(parents=True)
    for part, size in ("train", 60_000), ("t10k", 10_000):
        header = np.array([0x803, size, 28, 28], ">u4").tobytes()
        (raw / f"{part}-images-idx3-ubyte").write_bytes(header + bytes(size * 28 * 28))
        header = np.array([0x801, size], ">u4").tobytes()
        (raw / f"{part}-labels-idx1-ubyte").write_bytes(header + bytes(range(10)) * (size // 10))
    config = DataConfig(name="fashion_mnist")
    assert Split.make(prepare_data(config), config, 2, 0).class_names[::9] == ("T-shirt/top", "Ankle boot")


@pytest.mark.parametrize(
    ("labels", "names"), [(LABELS + 1, ["1", "2", "3"]), (NAMES[LABELS], NAMES)], ids=["from one", "text"]
)
def test_labels_give_no_empty_class(tmp_path, train, labels, names):
    finished = train(npz(tmp_path / "stripes.npz", STRIPES, labels))
    assert samples_by_name(finished) == dict.fromkeys(names, 10)


def test_a_key_that_would_go_unused_is_refused(tmp_path):
    (tmp_path / "my.py").write_text(
        "def load():\n"
        "    x, y = [0.0, 1.0], [0, 1]\n"
        "    return dict(x_train=x, y_train=y, x_test=x, y_test=y, hospital=[1, 2])\n"
    )
    for source in f"{tmp_path}/my.py:load", npz(tmp_path / "my.npz", STRIPES, hospital=LABELS):
        with pytest.raises(InputError, match="holds hospital"):
            data_command([str(source)])


def test_a_validation_part_in_a_file_is_used(tmp_path, train):
    wrong = (LABELS[:6] + 1) % 3
    finished = train(npz(tmp_path / "my.npz", STRIPES, x_val=STRIPES[:6], y_val=wrong))
    assert (finished.summary["accuracy_mean"], finished.summary.get("val_accuracy")) == (1, 0)


@pytest.mark.parametrize("key", ["link.loss", "model.weights"])
def test_an_unknown_key_is_not_sent_to_a_namesake(key):
    section, word = key.split(".")
    with pytest.raises(InputError, match=f"`{section}` has no key `{word}`. Its keys are ") as caught:
        load_experiment({}, {key: 0.1})
    assert "did you mean" not in str(caught.value)


@pytest.mark.parametrize(
    ("key", "meant"),
    [("lr", "train.lr"), ("data.batch_size", "train.batch_size"), ("data.alpha", "data.partition.alpha")],
)
def test_a_key_in_the_wrong_place_is_sent_to_the_right_one(key, meant):
    with pytest.raises(InputError, match=f"did you mean `{meant}`"):
        load_experiment({}, {key: 1})


def test_data_that_version_0_1_0_read_rightly_keeps_its_fingerprint(tmp_path):
    """Stored runs resume, and sweeps keep their points, only while these stay as that version computed them."""
    sources = [
        image_folder(tmp_path / "birds"),
        image_folder(tmp_path / "opaque", draw=lambda stripe: plain(stripe).convert("RGBA")) / "train",
        npz(tmp_path / "integers.npz", STRIPES.astype(np.int32) * 2**30),
        npz(tmp_path / "floats.npz", STRIPES / 3, LABELS == 1),
    ]
    assert [data_fingerprint(DataConfig(name=str(source))) for source in sources] == [
        "d44f269970f1a17c02e26bec",
        "7e6e0e3815c61873aaf251ab",
        "a7c2b2ec271cdb718771d5c9",
        "dadc8b875cc8590e05f2892d",
    ]


def test_what_version_0_1_0_prepared_is_read_again(tmp_path):
    source = str(image_folder(tmp_path / "drawings", draw=ink(0)))
    private = prepare_data(DataConfig(name=str(npz(tmp_path / "other.npz", STRIPES)))).parent
    (private / "misread").mkdir()
    receipt = private / f"{hashlib.sha256(source.encode()).hexdigest()[:24]}.json"
    receipt.write_text(json.dumps({"source": source, "digest": "misread", "files": {}}))
    assert prepare_data(DataConfig(name=source)).name != "misread"


def test_a_stored_run_without_class_names_gives_their_numbers():
    stored = next((Path(__file__).parents[1] / "samples/format-1").rglob("classes.csv")).parent
    classes = gossiplab.load(stored).table("classes", unfinished=True)
    assert classes["name"].tolist() == [str(number) for number in classes["class"]]
