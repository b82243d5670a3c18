import pytest

from gossiplab.datasets.image_layout import find_layout
from gossiplab.datasets.image_tree import list_images
from gossiplab_node.errors import InputError


def layout_of(root, folders):
    """Puts five images in each of `folders`, where `*` stands for both `cat` and `dog`."""
    for folder in folders.split():
        for name in ("cat", "dog") if "*" in folder else ("",):
            path = root / folder.replace("*", name)
            path.mkdir(parents=True, exist_ok=True)
            for index in range(5):
                (path / f"{index}.JPG").touch()
    return find_layout(list_images(root))


@pytest.mark.parametrize(
    ("folders", "sizes"),
    [
        ("Training/* Testing/*", (10, 0, 10)),
        ("TrainSet/* TESTDATA/*", (10, 0, 10)),
        ("train2017/* val2017/*", (10, 0, 10)),
        ("pets_train/* pets-holdout/*", (10, 0, 10)),
        ("archive/pets/train/images/* archive/pets/test/images/* __MACOSX/archive/train/*", (10, 0, 10)),
        ("train/* dev/* test/*", (10, 10, 10)),
        ("train/* train/cat/more test/test/dog", (15, 0, 5)),
        ("*/train */test", (10, 0, 10)),
        ("*/train */valid */test", (10, 10, 10)),
        ("train/*", (8, 0, 2)),
        ("pets/pets/*", (8, 0, 2)),
        ("*/images", (8, 0, 2)),
    ],
)
def test_parts_are_never_classes(tmp_path, folders, sizes):
    layout = layout_of(tmp_path, folders)
    assert list(layout.train) == ["cat", "dog"]
    assert tuple(sum(map(len, part.values())) for part in (layout.train, layout.val, layout.test)) == sizes


@pytest.mark.parametrize("unlabelled", ["test", "test/test", "test/unknown", "seg_pred/seg_pred", "samples"])
def test_images_without_labels_are_named(tmp_path, unlabelled):
    layout = layout_of(tmp_path, f"train/* valid/* {unlabelled}")
    assert layout.test["dog"][0].parent == tmp_path / "valid/dog"
    assert layout.notes == [
        f"Left out, since they are in no class folder: 5 images in {tmp_path / unlabelled}"
    ]


@pytest.mark.parametrize(
    "names", ["bus train", "invalid valid", "bullet_train cup test_tube", "contest strain"]
)
def test_a_class_may_be_named_like_a_part(tmp_path, names):
    assert list(layout_of(tmp_path, names).train) == names.split()


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("train test", "no training part with a folder for each class"),
        ("train_cats train_dogs test_cats test_dogs", "no training part"),
        ("* test", "If it is a class, rename it"),
        ("val/* test/*", "no training part"),
        ("lernen/* pruefen/*", "both hold a folder `cat`"),
        ("train/north/* train/south/* test/north/*", "both hold a folder `cat`"),
        ("train/* train_augmented/* test/*", "which of .* is the training part"),
        ("train/* test1/* test2/*", "which of .* is the test part"),
        ("train/* test/* extra/*", "extra holds images by class"),
        ("train/steam train/diesel bus", "the training part or a class"),
        ("pets/* figures", "different depths"),
        ("pets/train/* pets/test/* other/sub", "Name the folder that holds the parts"),
        ("train/* val/Cat val/Dog test/*", "lacks: Cat, Dog"),
        ("train/train test1/test1", "at least two folders"),
    ],
)
def test_a_layout_with_two_readings_is_refused(tmp_path, folders, message):
    with pytest.raises(InputError, match=message):
        layout_of(tmp_path, folders)
