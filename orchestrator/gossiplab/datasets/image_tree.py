"""Lists the image files in a folder and below it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from gossiplab_node.errors import InputError

_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".ppm",
    ".pgm",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
)
_FORMATS = ("PNG", "JPEG", "JPEG2000", "BMP", "GIF", "PPM", "TIFF", "WEBP")
"""A file with any other suffix is an image if its content has one of these formats."""
_UNREADABLE = (
    ".heic",
    ".heif",
    ".jxl",
    ".dcm",
    ".nii",
    ".exr",
    ".svg",
    ".psd",
    ".tga",
    ".dng",
    ".cr2",
    ".nef",
    ".arw",
)
_SYSTEM_FILES = ("__macosx", "@eadir", "__pycache__", "thumbs.db", "desktop.ini")


@dataclass(frozen=True, eq=False)
class Tree:
    """A folder, with its entries in order of name. Hidden entries and an operating system's own are skipped."""

    path: Path
    images: list[Path] = field(default_factory=list)
    children: list["Tree"] = field(default_factory=list)
    """The subfolders that have an image in or below them."""
    other_files: list[Path] = field(default_factory=list)
    """The files in and below this folder that are not images."""
    folders: list[Path] = field(default_factory=list)
    """This folder and all below it, whether or not they hold images."""

    def walk(self) -> Iterator["Tree"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def all_images(self) -> list[Path]:
        return [file for folder in self.walk() for file in folder.images]


def list_images(folder: Path, above: tuple[Path, ...] = ()) -> Tree:
    if folder.resolve() in above:
        raise InputError(
            f"{folder} is a link to a folder that holds it, so its images would count many times"
        )
    tree = Tree(folder, folders=[folder])
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES:
            continue
        if path.is_dir():
            child = list_images(path, (*above, folder.resolve()))
            tree.folders.extend(child.folders)
            tree.other_files.extend(child.other_files)
            if child.images or child.children:
                tree.children.append(child)
        elif _is_image(path):
            tree.images.append(path)
        else:
            tree.other_files.append(path)
    return tree


def _is_image(file: Path) -> bool:
    """An image in a format that cannot be read counts too, unless a converted copy lies beside it."""
    suffix = file.suffix.lower()
    if suffix in _SUFFIXES:
        return True
    if suffix in _UNREADABLE:
        copies = [file.with_suffix(spelled) for other in _SUFFIXES for spelled in (other, other.upper())]
        return not any(copy.exists() for copy in copies)
    if not file.is_file():
        return False
    try:
        with Image.open(file, formats=_FORMATS):
            return True
    except (OSError, ValueError):
        return False
