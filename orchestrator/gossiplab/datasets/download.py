"""Downloads a published file. It appears under its name only when it is whole and its checksum matches."""

import hashlib
import http.client
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

TIMEOUT = 10
"""Seconds that a server may stay silent."""


class DownloadError(Exception):
    """No mirror gave the file."""


@dataclass(frozen=True)
class Download:
    path: str
    """Where it goes in the data folder."""
    md5: str
    """As its publisher, or torchvision, gives it."""
    mirrors: tuple[str, ...]

    @property
    def urls(self) -> list[str]:
        return [mirror + Path(self.path).name for mirror in self.mirrors]

    def fetch(self, root: Path) -> Path:
        """Downloads the file into `root`. The caller holds the data set's lock."""
        target = root / self.path
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.part")
        failures = []
        for url in self.urls:
            try:
                _copy(url, draft)
                if md5_of(draft) == self.md5:
                    return draft.replace(target)
                failures.append(
                    f"{url}: the file came incomplete or changed, as its MD5 sum is not {self.md5}"
                )
            except (OSError, http.client.HTTPException) as error:
                failures.append(f"{url}: {getattr(error, 'reason', error)}")
            finally:
                draft.unlink(missing_ok=True)
        raise DownloadError("; ".join(failures))


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _copy(url: str, target: Path) -> None:
    columns = (
        "{task.description}",
        BarColumn(),
        DownloadColumn(),
        TransferSpeedColumn(),
        TimeRemainingColumn(),
    )
    with (
        urllib.request.urlopen(url, timeout=TIMEOUT) as response,
        target.open("wb") as file,
        Progress(*columns, console=Console(stderr=True)) as progress,
    ):
        task = progress.add_task(url.rpartition("/")[2], total=response.length)
        while chunk := response.read(1 << 16):
            file.write(chunk)
            progress.advance(task, len(chunk))
