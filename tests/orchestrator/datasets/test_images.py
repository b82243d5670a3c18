import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from gossiplab_node.errors import InputError


def save(path, colour=0, mode="L", size=(6, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path)


def save_frames(path):
    Image.new("L", (6, 4)).save(path, save_all=True, append_images=[Image.new("L", (6, 4), 255)])


def save_deep_colour(path, level):
    """Writes a 6x4 PNG file with 16 bits for each of three channels, which Pillow cannot."""
    rows = (b"\0" + struct.pack(">H", level) * 18) * 4
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 6, 4, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    ]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.fixture
def photos(tmp_path):
    root = tmp_path / "my photos"
    for index in range(5):
        save(root / f"train/cat/{index}.png", index)
        save(root / f"train/dog/{index}.PNG", 100 + index)
    save(root / "test/dog/0.png", 200)
    return root


def test_stray_files_are_passed_over(photos, load, caplog):
    for stray in ".DS_Store", "train/cat/Thumbs.db", "train/cat/._0.png", "train/labels.txt":
        (photos / stray).write_text("not an image")
    save(photos / "train/.ipynb_checkpoints/0.png")
    description, arrays = load(photos)
    assert (description.input_shape, description.classes) == ((1, 4, 6), 2)
    assert arrays["x_train"][:, 0, 0, 0].tolist() == [0, 1, 2, 3, 4, 100, 101, 102, 103, 104]
    assert (arrays["y_train"].tolist(), arrays["y_test"].tolist()) == ([0] * 5 + [1] * 5, [1])
    assert caplog.messages == [
        f"Left out, since they are not images: {photos / 'train/labels.txt'}",
        f"These classes of {photos} have no test images: cat",
    ]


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
        (
            lambda root: (
                save(root / "train/cat/2.png", 999, "I;16") or save(root / "test/dog/1.tif", 0.5, "F")
            ),
            "differ in depth",
        ),
        (lambda root: (root / "train/cat/5.HEIC").write_text("?"), r"5\.HEIC: .* must be converted"),
        (lambda root: save(root / "train/5.png"), r"5\.png is in no class folder"),
        (lambda root: (root / "train/cat/all").symlink_to(root), "link to a folder that holds it"),
        (lambda root: save_frames(root / "train/cat/5.gif"), "several frames"),
        (lambda root: save(root / "test/fox/0.png"), "lacks: fox"),
        (lambda root: shutil.rmtree(root / "train/cat"), "at least two folders"),
    ],
)
def test_mistakes_are_named(photos, load, spoil, message):
    spoil(photos)
    with pytest.raises(InputError, match=message):
        load(photos)


def test_an_image_is_known_by_its_content_and_a_converted_copy_replaces_its_original(photos, load):
    (photos / "train/cat/0.png").rename(photos / "train/cat/0")
    (photos / "train/cat/1.heic").write_text("?")
    assert load(photos)[1]["x_train"][:5, 0, 0, 0].tolist() == [0, 1, 2, 3, 4]


def test_16_bit_grey_keeps_every_level_and_is_standardized(photos, load):
    for index, file in enumerate(sorted(photos.glob("*/*/*"))):
        save(file, 30_000 + index, "I;16")
    description, arrays = load(photos)
    assert arrays["x_train"][:, 0, 0, 0].tolist() == list(range(30_001, 30_011))
    assert arrays["x_test"][0, 0, 0, 0] == pytest.approx(-5.5 / np.arange(10).std(), abs=0.01)
    assert description.mean == (30_005.5,)


def test_8_and_16_bits_share_one_scale(photos, load):
    save(photos / "train/cat/2.png", 999, "I;16")
    assert load(photos)[1]["x_train"][:5, 0, 0, 0].tolist() == [0, 257, 999, 3 * 257, 4 * 257]


def test_16_bit_colour_is_read_only_if_8_bits_can_show_it(photos, load):
    save_deep_colour(photos / "train/cat/0.png", 10)
    save_deep_colour(photos / "train/cat/1.png", 250)
    with pytest.raises(InputError, match="too little of their range"):
        load(photos)
    save_deep_colour(photos / "train/cat/1.png", 65_535)
    assert load(photos)[1]["x_train"][1, 0, 0].tolist() == [255, 255, 255]


def test_images_are_read_as_a_viewer_shows_them(photos, load):
    sideways, exif = Image.new("L", (4, 6)), Image.Exif()
    sideways.putpixel((0, 5), 255)
    exif[0x0112] = 6  # A viewer turns the picture clockwise.
    (photos / "train/ant").mkdir()
    sideways.save(photos / "train/ant/0.png", exif=exif)
    save(photos / "train/ant/1.tif", (0, 255, 255, 0), "CMYK")
    save(photos / "train/ant/2.jpg", (0, 255, 255, 0), "CMYK")
    save(photos / "train/ant/3.png", (9, 9, 9, 0), "RGBA")
    corners = load(photos)[1]["x_train"][:4, 0, 0]
    np.testing.assert_allclose(corners, [[255, 255, 255], [255, 0, 0], [255, 0, 0], [128, 128, 128]], atol=2)
