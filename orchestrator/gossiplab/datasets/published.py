"""The built-in data sets: where each is published, and how its files are read.

Each has a `summary`, says with `is_present(roots)` whether it needs no download, and gives its arrays with
`read(roots)`. That looks in all of the data folders in `roots`, and downloads what is missing into the last.
"""

import gzip
import hashlib
import http.client
import io
import math
import pickle
import shutil
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import wrap_file

from gossiplab.datasets.arrays import Arrays
from gossiplab_node.errors import InputError, RunError
from gossiplab_node.files import write_atomically

Part = tuple[NDArray[np.uint8], NDArray[np.int64]]

_TIMEOUT = 10
"""A download fails if the server stays silent for this many seconds."""


@dataclass(frozen=True)
class Download:
    path: str
    """The file's place in the data folder."""
    md5: str
    """The checksum that its publisher, or torchvision, gives."""
    site: str

    @property
    def url(self) -> str:
        return self.site + Path(self.path).name

    def fetch(self) -> bytes:
        content = io.BytesIO()
        with urlopen(self.url, timeout=_TIMEOUT) as response:
            size, name = response.length or 0, Path(self.path).name
            with wrap_file(response, size, description=name, console=Console(stderr=True)) as stream:
                shutil.copyfileobj(stream, content)
        if _md5(content.getvalue()) != self.md5:
            raise OSError(f"the file came incomplete or changed, as its MD5 sum is not {self.md5}")
        return content.getvalue()


class Digits:
    """The UCI handwritten digits in scikit-learn. Every fifth sample of each class is for testing."""

    summary = "1,442 + 355 images of 1x8x8, 10 classes"

    def is_present(self, roots: Sequence[Path]) -> bool:
        return True

    def read(self, roots: Sequence[Path]) -> Arrays:
        from sklearn.datasets import load_digits

        digits = load_digits()
        images, labels = digits.images.astype(np.uint8)[..., None], digits.target.astype(np.int64)
        test = np.zeros(len(labels), bool)
        for label in range(10):
            test[np.flatnonzero(labels == label)[4::5]] = True
        return Arrays(images[~test], labels[~test], images[test], labels[test])


@dataclass(frozen=True)
class Idx:
    """Four files in MNIST's format, gzipped or not, where torchvision keeps them."""

    folder: str
    site: str
    md5s: tuple[str, str, str, str]
    sizes: tuple[int, int] = (60_000, 10_000)

    @property
    def summary(self) -> str:
        return f"{self.sizes[0]:,} + {self.sizes[1]:,} images of 1x28x28, 10 classes"

    @property
    def downloads(self) -> list[Download]:
        names = [
            f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
        ]
        return [
            Download(f"{self.folder}/{name}", md5, self.site)
            for name, md5 in zip(names, self.md5s, strict=True)
        ]

    def is_present(self, roots: Sequence[Path]) -> bool:
        return all(_find_idx(roots, download) for download in self.downloads)

    def read(self, roots: Sequence[Path]) -> Arrays:
        _fetch([download for download in self.downloads if not _find_idx(roots, download)], roots[-1])
        files = [_find_idx(roots, download)[0] for download in self.downloads]
        train = _read_part(files[0], files[1], self.sizes[0])
        return Arrays(*train, *_read_part(files[2], files[3], self.sizes[1]))


def _find_idx(roots: Sequence[Path], download: Download) -> list[Path]:
    return _find(roots, download.path.removesuffix(".gz")) or _find(roots, download.path)


def _read_part(images: Path, labels: Path, size: int) -> Part:
    pixels = _read_idx(images, (size, 28, 28))
    return pixels[..., None], _class_numbers(_read_idx(labels, (size,)), 10, labels)


def _read_idx(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _damaged(path, str(error)) from None
    header = np.array([0x800 + len(shape), *shape], ">u4").tobytes()
    if not content.startswith(header) or len(content) != len(header) + math.prod(shape):
        raise _damaged(path, f"it is not an IDX array of shape {shape}")
    return np.frombuffer(content, np.uint8, offset=len(header)).reshape(shape)


@dataclass(frozen=True)
class Cifar:
    """The binary version, unpacked or as its archive, or else the pickled version that torchvision keeps."""

    classes: int
    archive: Download
    binary_folder: str
    pickle_folder: str
    batches: dict[str, tuple[int, str]]
    """Each file's number of images, and the MD5 sum of its pickled version. The test batch is last."""

    @property
    def summary(self) -> str:
        *train, test = (size for size, _ in self.batches.values())
        return f"{sum(train):,} + {test:,} images of 3x32x32, {self.classes} classes"

    def is_present(self, roots: Sequence[Path]) -> bool:
        return bool(self._binaries(roots) or self._pickles(roots) or _find(roots, self.archive.path))

    def read(self, roots: Sequence[Path]) -> Arrays:
        if not self.is_present(roots):
            _fetch([self.archive], roots[-1])
        binaries, archives = self._binaries(roots), _find(roots, self.archive.path)
        if binaries:
            parts = [self._parse(file.read_bytes(), file) for file in binaries]
        elif archives:
            parts = self._unpack(archives[0])
        else:
            parts = [self._unpickle(file) for file in self._pickles(roots)]
        images = [pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1) for pixels, _ in parts]
        labels = [labels for _, labels in parts]
        return Arrays(np.concatenate(images[:-1]), np.concatenate(labels[:-1]), images[-1], labels[-1])

    def _binaries(self, roots: Sequence[Path]) -> list[Path]:
        return _find(roots, *(f"{self.binary_folder}/{name}.bin" for name in self.batches))

    def _pickles(self, roots: Sequence[Path]) -> list[Path]:
        return _find(roots, *(f"{self.pickle_folder}/{name}" for name in self.batches))

    def _parse(self, content: bytes, path: Path) -> Part:
        size, _ = self.batches[path.stem]
        label_bytes = 2 if self.classes == 100 else 1  # CIFAR-100 has a coarse label before the fine one.
        expected = size * (label_bytes + 3072)
        if len(content) != expected:
            raise _damaged(path, f"it has {len(content):,} bytes, not {expected:,}")
        records = np.frombuffer(content, np.uint8).reshape(size, -1)
        return records[:, label_bytes:], _class_numbers(records[:, label_bytes - 1], self.classes, path)

    def _unpack(self, archive: Path) -> list[Part]:
        parts = {}
        with tarfile.open(fileobj=_verified(archive, self.archive.md5)) as members:
            for member in members:
                path, file = Path(member.name), members.extractfile(member)
                if file and path.stem in self.batches:
                    parts[path.stem] = self._parse(file.read(), path)
        return [parts[name] for name in self.batches]

    def _unpickle(self, path: Path) -> Part:
        _, md5 = self.batches[path.name]
        batch = _ArrayUnpickler(_verified(path, md5), encoding="latin1").load()
        return batch["data"], np.array(batch["fine_labels" if self.classes == 100 else "labels"], np.int64)


class _ArrayUnpickler(pickle.Unpickler):
    """Builds plain values and numpy arrays, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
        }
        if (module, name) not in allowed:
            raise InputError(f"a CIFAR batch holds only arrays, but this one asks for {module}.{name}")
        return allowed[module, name]


def _find(roots: Sequence[Path], *paths: str) -> list[Path]:
    """Returns the first file that any of `roots` has for each path, or an empty list if one is missing."""
    found = [[root / path for root in roots if (root / path).is_file()] for path in paths]
    return [files[0] for files in found] if all(found) else []


def _fetch(downloads: list[Download], root: Path) -> None:
    for done, download in enumerate(downloads):
        try:
            content = download.fetch()
        except (OSError, http.client.HTTPException) as error:
            wanted = "".join(f"\n  {left.url} -> {root / left.path}" for left in downloads[done:])
            raise RunError(
                f"cannot download {download.url}: {getattr(error, 'reason', error)}\nFetch these files on another "
                f"machine and put them here, or set GOSSIPLAB_DATA to a folder that has them:{wanted}"
            ) from None
        write_atomically(root / download.path, content)


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def _verified(path: Path, md5: str) -> io.BytesIO:
    content = path.read_bytes()
    if _md5(content) != md5:
        raise _damaged(path, f"its MD5 sum is not {md5}")
    return io.BytesIO(content)


def _class_numbers(labels: NDArray[np.uint8], classes: int, path: Path) -> NDArray[np.int64]:
    if labels.max() >= classes:
        raise _damaged(path, f"it holds the label {labels.max()}")
    return labels.astype(np.int64)


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Replace it, or remove it to have the set downloaded")


_TORONTO = "https://www.cs.toronto.edu/~kriz/"

PUBLISHED: dict[str, Digits | Idx | Cifar] = {
    "digits": Digits(),
    "mnist": Idx(
        "MNIST/raw",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        (
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion_mnist": Idx(
        "FashionMNIST/raw",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        (
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
    ),
    "cifar10": Cifar(
        10,
        Download("cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530", _TORONTO),
        "cifar-10-batches-bin",
        "cifar-10-batches-py",
        {
            "data_batch_1": (10_000, "c99cafc152244af753f735de768cd75f"),
            "data_batch_2": (10_000, "d4bba439e000b95fd0a9bffe97cbabec"),
            "data_batch_3": (10_000, "54ebc095f3ab1f0389bbae665268c751"),
            "data_batch_4": (10_000, "634d18415352ddfa80567beed471001a"),
            "data_batch_5": (10_000, "482c414d41f54cd18b22e5b47cb7c3cb"),
            "test_batch": (10_000, "40351d587109b95175f43aff81a1287e"),
        },
    ),
    "cifar100": Cifar(
        100,
        Download("cifar-100-binary.tar.gz", "03b5dce01913d631647c71ecec9e9cb8", _TORONTO),
        "cifar-100-binary",
        "cifar-100-python",
        {
            "train": (50_000, "16019d7e3df5f24257cddd939b257f8d"),
            "test": (10_000, "f0ef6b0ae62326f3e7ffdfab6717acfc"),
        },
    ),
}
