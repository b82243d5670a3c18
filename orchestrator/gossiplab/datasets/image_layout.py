"""Finds the parts and the classes in a folder of images.

A part (training, validation or test) is a folder whose name says so and which holds class folders. A name alone
decides nothing, since `train` may be a class beside `bus`. A layout that can be read in two ways is refused.
"""

import re
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from gossiplab.datasets.image_tree import Tree
from gossiplab_node.errors import InputError

Classes = dict[str, list[Path]]

_LAYOUT = "An image folder holds train/CLASS/* and test/CLASS/*, or CLASS/* alone"
_FILLER = "set|data|dataset|images?|imgs?|dir|folder|split|files|samples|seg"
_ROLES = {
    "train": "train|training|trn|trainval",
    "val": "val|valid|validation|validate|validating|dev|eval|evaluation",
    "test": "test|tests|testing|tst|holdout",
    "unlabelled": "pred|predict|predictions?|unlabell?ed|inference",
}


@dataclass
class Layout:
    """The image files of each part, by class. `notes` tell the user what was left out."""

    train: Classes = field(default_factory=dict)
    val: Classes = field(default_factory=dict)
    test: Classes = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_layout(root: Tree) -> Layout:
    layout = Layout()
    top = _unwrapped(root)
    if any(_role(child) == "train" and child.children for child in top.children):
        _read_parts(top, layout)
    elif top.children and all(_holds_parts(child) for child in top.children):
        _read_parts_inside_classes(top, layout)
    else:
        _refuse_parts_as_classes(top)
        layout.train = _classes(top)
    if len(layout.train) < 2:
        raise InputError(f"{top.path} needs at least two folders of images, one for each class. {_LAYOUT}")
    for part in layout.val, layout.test:
        unknown = [name for name in part if name not in layout.train]
        if unknown:
            raise InputError(
                f"{part[unknown[0]][0].parent} holds a class that the training part lacks: {', '.join(unknown)}"
            )
    if not layout.test:
        layout.val, layout.test = {}, layout.val
    if not layout.test:
        _hold_out_test(layout, root.path)
    _note_omissions(root, layout)
    return layout


def _words(folder: Tree) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", folder.path.name)]


def _role(folder: Tree) -> str | None:
    """Returns the part that a word of the name speaks of, as in `seg_train`, `TestSet` or `val2017`."""
    for word in reversed(_words(folder)):
        for role, pattern in _ROLES.items():
            if re.fullmatch(f"({_FILLER})?({pattern})({_FILLER})?", word):
                return role
    return None


def _plain_role(folder: Tree) -> str | None:
    """Returns the role if the name says nothing else, so `test_set` has one and `test_tube` has none."""
    roles = "|".join(_ROLES.values())
    is_plain = re.fullmatch(f"({_FILLER})*({roles})({_FILLER})*", "".join(_words(folder)))
    return _role(folder) if is_plain else None


def _unwrapped(folder: Tree) -> Tree:
    """Goes down through folders that only wrap another, as an unpacked archive does."""
    while len(folder.children) == 1 and folder.children[0].children:
        if len(folder.images) >= len(folder.children[0].all_images()):
            break
        folder = folder.children[0]
    return folder


def _read_parts(top: Tree, layout: Layout) -> None:
    """Reads `train/CLASS/*` and the parts beside it."""
    train = _unwrapped(_only([child for child in top.children if _role(child) == "train"], "training"))
    layout.train = _part_classes(train)
    labelled: dict[str | None, list[Tree]] = {}
    for child in top.children:
        if _role(child) == "train":
            continue
        part = _labelled(child, layout.train)
        if part:
            labelled.setdefault(_role(child), []).append(part)
        elif not _role(child) and not any(_role(other) in ("val", "test") for other in top.children):
            raise InputError(
                f"cannot tell whether {train.path} is the training part or a class beside {child.path}. {_LAYOUT}"
            )
    for role, parts in labelled.items():
        if role == "test":
            layout.test = _part_classes(_only(parts, "test"))
        elif role == "val":
            layout.val = _part_classes(_only(parts, "validation"))
        else:
            raise InputError(
                f"{parts[0].path} holds images by class, but its name does not say whether they are for "
                f"training, validation or testing. Rename it or move it away. {_LAYOUT}"
            )
    if not labelled:
        layout.notes.append(
            f"{top.path} has no test images in class folders, so every fifth image is set aside"
        )


def _labelled(part: Tree, classes: Classes) -> Tree | None:
    """Returns the folder in `part` that holds class folders, or None if its images have no labels."""
    for folder in part.walk():
        if any(child.path.name in classes for child in folder.children):
            return folder if len(folder.all_images()) == len(part.all_images()) else part
    inner = _unwrapped(part)
    if _role(part) not in ("val", "test") or not inner.children:
        return None
    # Keras and torchvision need unlabelled images in one subfolder, such as `test/unknown/`.
    only = inner.children[0]
    is_holder = _role(only) or re.fullmatch(f"{_FILLER}|unknown|all|", "".join(_words(only)))
    return None if len(inner.children) == 1 and is_holder else inner


def _only(folders: list[Tree], part: str) -> Tree:
    if len(folders) > 1:
        paths = " and ".join(str(folder.path) for folder in folders)
        raise InputError(f"cannot tell which of {paths} is the {part} part. Join them, or keep only one")
    return folders[0]


def _holds_parts(folder: Tree) -> bool:
    roles = [_plain_role(child) for child in folder.children]
    return "train" in roles and None not in roles and not folder.images


def _read_parts_inside_classes(top: Tree, layout: Layout) -> None:
    """Reads `CLASS/train/*` and `CLASS/test/*`."""
    for folder in top.children:
        for part in folder.children:
            if part.children:
                raise InputError(
                    f"cannot tell whether {folder.path} or {part.children[0].path} is a class. {_LAYOUT}"
                )
        for role, classes in ("train", layout.train), ("val", layout.val), ("test", layout.test):
            parts = [part for part in folder.children if _role(part) == role]
            if parts:
                classes[folder.path.name] = _only(parts, role).images


def _refuse_parts_as_classes(top: Tree) -> None:
    """Stops where a folder that would become a class may be something else."""
    roles = [_role(child) for child in top.children]
    plain_roles = [_plain_role(child) for child in top.children]
    for child, role, plain_role in zip(top.children, roles, plain_roles, strict=True):
        # `train` is a class beside `bus`, and so is `valid` beside `invalid`.
        is_part = (
            plain_role in ("test", "unlabelled")
            or (plain_role == "val" and ("train" in plain_roles or child.children))
            or (role in ("val", "test") and "train" in roles and _have_one_stem(top, child))
        )
        if is_part:
            raise InputError(
                f"{child.path} is named like a part of a data set, but there is no training part with a folder "
                f"for each class beside it. If it is a class, rename it. {_LAYOUT}"
            )
    flat = [child for child in top.children if not child.children]
    for child in top.children:
        inner = _unwrapped(child)
        if flat and len(inner.children) > 1 and not inner.images:
            raise InputError(
                f"the images lie at different depths, so either {flat[0].path} and {child.path} are classes, "
                f"or the folders in {inner.path} are. {_LAYOUT}"
            )


def _have_one_stem(top: Tree, part: Tree) -> bool:
    """Whether a training folder's name differs from `part`'s in one word, as `train_cats` from `test_cats`."""
    trains = [set(_words(child)) for child in top.children if _role(child) == "train"]
    return any(len(words ^ set(_words(part))) == 2 for words in trains)


def _part_classes(part: Tree) -> Classes:
    if part.images:
        raise InputError(
            f"{part.images[0]} is in no class folder, though {part.path} has such folders. "
            "Move it into one, or out of this part"
        )
    return _classes(part)


def _classes(parent: Tree) -> Classes:
    """Returns the images in and below each folder in `parent`, unless the classes may lie further down."""
    for child in parent.children:
        for below in child.walk():
            if _plain_role(below) in ("train", "test") and _role(child) != _role(below):
                raise InputError(
                    f"{below.path} is named like a part of a data set, but lies in {child.path}, which would "
                    f"be a class. Name the folder that holds the parts. {_LAYOUT}"
                )
    nested = [
        (child, {folder.path.name for folder in _unwrapped(child).children})
        for child in parent.children
        if child.children
    ]
    for (first, first_names), (second, second_names) in combinations(nested, 2):
        shared = first_names & second_names
        if shared and len(first_names | second_names) > 1:
            raise InputError(
                f"{first.path} and {second.path} both hold a folder `{min(shared)}`, so either they or the "
                f"folders in them are the classes. {_LAYOUT}"
            )
    return {child.path.name: child.all_images() for child in parent.children}


def _hold_out_test(layout: Layout, root: Path) -> None:
    """Moves every fifth image of each class to the test part."""
    for name, files in layout.train.items():
        layout.test[name] = files[4::5]
        del files[4::5]
    if not any(layout.test.values()):
        raise InputError(f"{root} has too few images to set every fifth of a class aside. {_LAYOUT}")


def _note_omissions(root: Tree, layout: Layout) -> None:
    parts = layout.train, layout.val, layout.test
    used = {file for part in parts for files in part.values() for file in files}
    unused = [file for file in root.all_images() if file not in used]
    if unused:
        folders = list(dict.fromkeys(str(file.parent) for file in unused))
        layout.notes.append(
            f"Left out, since they are in no class folder: {len(unused):,} images in {_some(folders)}"
        )
    if root.other_files:
        files = [str(file) for file in root.other_files]
        layout.notes.append(f"Left out, since they are not images: {_some(files)}")
    untested = [name for name in layout.train if not layout.test.get(name)]
    if untested:
        layout.notes.append(f"These classes of {root.path} have no test images: {_some(untested)}")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more
