"""What the store holds. A worker's disk has the same layout."""

from pathlib import Path

from gossiplab_node.contract.runfolder import RunFolder

DATA = "data"
"""The prepared data set."""
FILES = "files"
"""The user's files and folders that plug-ins may open, each under a number."""
RUN = "run"
"""The run folder."""
READY = "ready"
"""An empty file, which is written when all of the above are there."""

_RUN = RunFolder(Path())
LIVE, CHECKPOINTS, LEASE, CODE = map(str, (_RUN.live, _RUN.checkpoints, _RUN.lease, _RUN.code))


def is_result(name: str) -> bool:
    """Whether workers write this file of a run folder, and it outlasts them. They may add to the code."""
    return name.startswith((f"{CHECKPOINTS}/", f"{CODE}/", "logs/", "models/", "pruning/")) or (
        "/" not in name and (name == str(_RUN.summary) or name.endswith(".csv"))
    )


def is_manifest(name: str) -> bool:
    """Whether this file declares others complete: those of a checkpoint, of a pruning cell, or of the run."""
    return Path(name).name in ("manifest.json", "rows.json", _RUN.summary.name)


def node_of(name: str) -> int | None:
    """The node whose model or state this file holds."""
    kind, _, number = Path(name).stem.partition("-")
    return int(number) if kind == "node" and number.isdecimal() else None
