"""Makes a run's folder, and keeps other commands out of it."""

import itertools
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from gossiplab.configfile import dump_experiment
from gossiplab.source.traces import present_code
from gossiplab.source.version import exact_version
from gossiplab.stored.experiment import data_of, describe_origin, steps_per_epoch
from gossiplab.stored.revisions import present_revisions
from gossiplab.stored.sweep_index import INDEX
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract import usercode
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.split import Split
from gossiplab_node.contract.usercode import Code
from gossiplab_node.errors import InputError
from gossiplab_node.files import DRAFT, write_atomically


def prepare(experiment: Experiment) -> Path:
    """Returns the prepared data. Raises InputError if it cannot be split as the experiment asks."""
    data = data_of(experiment)
    Split.make(data, experiment.data, experiment.nodes, experiment.seed)
    return data


def length_notices(experiment: Experiment, data: Path) -> list[str]:
    """Returns the notices about a run's length that must wait for the data, which gives a round's length."""
    if not experiment.algorithm.local_epochs:
        return []
    return experiment.length(steps_per_epoch(experiment, data)).notices


def fresh_folder(name: str) -> Path:
    """Makes runs/NAME-DATE-TIME."""
    stem = f"runs/{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for path in (Path(f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1)):
        with suppress(FileExistsError):
            path.mkdir(mode=0o700, parents=True)
            return path
    raise AssertionError


@contextmanager
def locked(path: Path, patience: float = 0.5) -> Iterator[None]:
    """Keeps other commands out of the folder. The lock ends with this process, however that ends.

    It waits `patience` seconds, since `is_running` holds the lock for a moment.
    """
    try:
        lock = filelock.FileLock(path / ".lock", mode=0o600).acquire(timeout=patience)
    except filelock.Timeout:
        raise InputError(f"another gossiplab command is writing {path}") from None
    with lock:
        yield


def is_running(path: Path) -> bool:
    with suppress(InputError), locked(path, patience=0):
        return False
    return True


def require_empty(path: Path) -> None:
    if path.exists() and (not path.is_dir() or _holds_anything(path)):
        ours = RunFolder(path).summary.exists() or (path / INDEX).exists()
        hint = f"go on with `gossiplab resume {shlex.quote(str(path))}`, or " if ours else ""
        raise InputError(f"{path} exists and is not an empty folder; {hint}choose another --out")


def _holds_anything(path: Path) -> bool:
    """Says whether the folder has content. The remains of a run that never got its summary.json do not count."""
    folder, entries = RunFolder(path), set(path.iterdir())
    if path / ".lock" in entries:
        entries -= {path / ".lock", path / usercode.DRAFT, folder.config, *path.glob(DRAFT)}
        if (folder.code / usercode.INDEX).exists():
            entries.remove(folder.code)
    return bool(entries)


def create_run(experiment: Experiment, path: Path, code: Code | None = None) -> RunFolder:
    """Makes a run folder that only its owner can open. It never takes the place of anything."""
    require_empty(path)
    code = code or present_code(experiment, data_of(experiment))
    revisions = present_revisions(experiment)
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    folder = RunFolder(path.resolve())
    with locked(folder.path):
        if folder.summary.exists():
            raise InputError(f"another gossiplab command is writing {path}")
        shutil.rmtree(folder.code, ignore_errors=True)
        code.write(folder.code)
        write_atomically(folder.config, dump_experiment(experiment), durable=True)
        folder.update_summary(
            status="interrupted",  # it stays so if the command is killed
            nodes=experiment.nodes,
            **describe_origin(experiment, folder.path, code),
            gossiplab=exact_version(),
            revisions=revisions,
        )
    return folder
