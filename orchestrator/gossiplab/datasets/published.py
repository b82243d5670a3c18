"""The built-in data sets: where each is published, and how its files are read."""

import gzip
import hashlib
import io
import math
import pickle
import tarfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gossiplab.datasets.arrays import Arrays
from gossiplab.datasets.download import Download, DownloadError, md5_of
from gossiplab_node.errors import InputError, RunError

Part = tuple[NDArray[np.uint8], NDArray[np.int64]]


class Published(Protocol):
    @property
    def summary(self) -> str: ...

    def is_present(self, roots: Sequence[Path]) -> bool:
        """Whether `read` needs no download."""

    def read(self, roots: Sequence[Path]) -> Arrays:
        """Reads files from any of `roots`, and downloads what is missing into the last."""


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
    mirrors: tuple[str, ...]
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
            Download(f"{self.folder}/{name}", md5, self.mirrors)
            for name, md5 in zip(names, self.md5s, strict=True)
        ]

    def is_present(self, roots: Sequence[Path]) -> bool:
        return all(self._find(roots, download) for download in self.downloads)

    def read(self, roots: Sequence[Path]) -> Arrays:
        _fetch([download for download in self.downloads if not self._find(roots, download)], roots[-1])
        files = [file for download in self.downloads if (file := self._find(roots, download))]
        return Arrays(
            *self._part(files[0], files[1], self.sizes[0]), *self._part(files[2], files[3], self.sizes[1])
        )

    @staticmethod
    def _find(roots: Sequence[Path], download: Download) -> Path | None:
        return _find(roots, download.path.removesuffix(".gz")) or _find(roots, download.path)

    @staticmethod
    def _part(images: Path, labels: Path, size: int) -> Part:
        return _read_idx(images, (size, 28, 28))[..., None], _class_numbers(
            _read_idx(labels, (size,)), 10, labels
        )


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
        if files := self._binaries(roots):
            parts = [self._parse(file.read_bytes(), file) for file in files]
        elif archive := _find(roots, self.archive.path):
            parts = self._unpack(archive)
        else:
            parts = [self._unpickle(file) for file in self._pickles(roots)]
        images = [pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1) for pixels, _ in parts]
        labels = [labels for _, labels in parts]
        return Arrays(np.concatenate(images[:-1]), np.concatenate(labels[:-1]), images[-1], labels[-1])

    def _binaries(self, roots: Sequence[Path]) -> list[Path]:
        return _find_all(roots, [f"{self.binary_folder}/{name}.bin" for name in self.batches])

    def _pickles(self, roots: Sequence[Path]) -> list[Path]:
        return _find_all(roots, [f"{self.pickle_folder}/{name}" for name in self.batches])

    def _parse(self, content: bytes, path: Path) -> Part:
        size, _ = self.batches[path.stem]
        label_bytes = 2 if self.classes == 100 else 1  # CIFAR-100 has a coarse label before the fine one.
        if len(content) != (expected := size * (label_bytes + 3072)):
            raise _damaged(path, f"it has {len(content):,} bytes, not {expected:,}")
        records = np.frombuffer(content, np.uint8).reshape(size, -1)
        return records[:, label_bytes:], _class_numbers(records[:, label_bytes - 1], self.classes, path)

    def _unpack(self, archive: Path) -> list[Part]:
        if md5_of(archive) != self.archive.md5:
            raise _damaged(archive, f"its MD5 sum is not {self.archive.md5}")
        parts = {}
        with tarfile.open(archive) as members:
            for member in members:
                path = Path(member.name)
                if path.stem in self.batches and (file := members.extractfile(member)):
                    parts[path.stem] = self._parse(file.read(), path)
        return [parts[name] for name in self.batches]

    def _unpickle(self, path: Path) -> Part:
        content, (_, md5) = path.read_bytes(), self.batches[path.name]
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
            raise _damaged(path, f"its MD5 sum is not {md5}, and no other pickle is opened")
        batch = _ArrayUnpickler(io.BytesIO(content), encoding="latin1").load()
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


def _find(roots: Sequence[Path], path: str) -> Path | None:
    return next((root / path for root in roots if (root / path).is_file()), None)


def _find_all(roots: Sequence[Path], paths: list[str]) -> list[Path]:
    files = [file for path in paths if (file := _find(roots, path))]
    return files if len(files) == len(paths) else []


def _fetch(downloads: list[Download], root: Path) -> None:
    for done, download in enumerate(downloads):
        try:
            download.fetch(root)
        except DownloadError as error:
            wanted = "".join(f"\n  {left.urls[0]} -> {root / left.path}" for left in downloads[done:])
            raise RunError(
                f"cannot download {error}\nFetch these files on another machine and put them here, "
                f"or set GOSSIPLAB_DATA to a folder that has them:{wanted}"
            ) from None


def _class_numbers(labels: NDArray[np.uint8], classes: int, path: Path) -> NDArray[np.int64]:
    if labels.max() >= classes:
        raise _damaged(path, f"it holds the label {labels.max()}")
    return labels.astype(np.int64)


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Replace it, or remove it to have the set downloaded")


_TORONTO = ("https://www.cs.toronto.edu/~kriz/",)

PUBLISHED: dict[str, Published] = {
    "digits": Digits(),
    "mnist": Idx(
        "MNIST/raw",
        ("https://ossci-datasets.s3.amazonaws.com/mnist/",),
        (
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion_mnist": Idx(
        "FashionMNIST/raw",
        ("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",),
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
