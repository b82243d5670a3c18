import shutil

import numpy as np
import pytest
from PIL import Image

from gossiplab_node.errors import InputError


def save(path, colour=0, mode="L", size=(6, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path)


@pytest.fixture
def photos(tmp_path):
    root = tmp_path / "my photos"
    for index in range(5):
        save(root / f"train/cat/{index}.png", index)
        save(root / f"train/dog/{index}.PNG", 100 + index)
    save(root / "test/dog/0.png", 200)
    return root


def test_stray_files_are_passed_over(photos, load):
    for stray in ".DS_Store", "train/cat/Thumbs.db", "train/cat/._0.png", "train/labels.txt":
        (photos / stray).write_text("not an image")
    save(photos / "train/.ipynb_checkpoints/0.png")
    description, arrays = load(photos)
    assert (description.input_shape, description.classes) == ((1, 4, 6), 2)
    assert arrays["x_train"][:, 0, 0, 0].tolist() == [0, 1, 2, 3, 4, 100, 101, 102, 103, 104]
    assert (arrays["y_train"].tolist(), arrays["y_test"].tolist()) == ([0] * 5 + [1] * 5, [1])


def test_without_a_test_folder_every_fifth_image_is_held_out(photos, load):
    _, arrays = load(photos / "train")
    assert arrays["x_train"][:, 0, 0, 0].tolist() == [0, 1, 2, 3, 100, 101, 102, 103]
    assert arrays["y_test"].tolist() == [0, 1]


def test_a_class_may_be_called_train(photos, load):
    (photos / "train/dog").rename(photos / "train/train")
    assert load(photos / "train")[0].classes == 2


def test_a_new_image_is_noticed_and_colour_is_kept(photos, load):
    load(photos)
    save(photos / "train/dog/more/5.png", (1, 2, 3, 255), "RGBA")
    assert np.array_equal(load(photos)[1]["x_train"][-2:, 0, 0], [[104, 104, 104], [1, 2, 3]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: (root / "train/cat/2.png").write_text("?"), r"cannot read the image .*cat/2\.png"),
        (lambda root: save(root / "train/cat/2.png", size=(5, 5)), r"2\.png is 5x5, but .* is 6x4"),
        (lambda root: save(root / "train/cat/2.png", 999, "I;16"), "more than 8 bits"),
        (lambda root: save(root / "test/fox/0.png"), "lacks: fox"),
        (lambda root: shutil.rmtree(root / "test"), "no test images"),
        (lambda root: shutil.rmtree(root / "train/cat"), "at least two folders"),
    ],
)
def test_mistakes_are_named(photos, load, spoil, message):
    spoil(photos)
    with pytest.raises(InputError, match=message):
        load(photos)
