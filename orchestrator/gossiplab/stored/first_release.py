"""Reads the run folders of version 0.1.0, which hold no copy of the user's code and no revisions."""

import ast
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gossiplab.stored.revisions import parts_of
from gossiplab_node.config.experiment import Experiment


def release_steps(experiment: Experiment, steps_per_epoch: float) -> int:
    """A run's length, before lengths were whole rounds."""
    train = experiment.train
    return max(1, round(train.epochs * steps_per_epoch)) if train.epochs else train.steps or 1000


def release_revisions(
    experiment: Experiment, summary: Mapping[str, Any], steps_per_epoch: float | None
) -> dict[str, int]:
    """Revision 0 for each part whose fix may have changed this run's numbers, and 1 for the others."""
    revisions = {part: int(not part.startswith("own_")) for part in parts_of(experiment)}
    if "resnet20" in revisions:
        # Narrow shortcuts got wrong gradients in fp32 on a CPU. No file tells whether a run had the fix.
        is_narrow = int(experiment.model.options.get("width", 16)) < 16
        is_safe = summary.get("precision") == "bf16" or summary.get("device", "cpu") != "cpu"
        revisions["resnet20"] = int(is_safe or not is_narrow)
    if "length" in revisions and steps_per_epoch is None:
        del revisions["length"]
    elif "length" in revisions and steps_per_epoch:
        steps = experiment.length(steps_per_epoch).steps
        revisions["length"] = int(steps == release_steps(experiment, steps_per_epoch))
    return revisions


def release_digest(plugin: Path) -> str:
    """What stands for a plug-in's file in a fingerprint of that version."""
    digest = hashlib.sha256(plugin.name.encode())
    for file in sorted(fingerprinted_files(plugin)):
        digest.update(bytes(file.relative_to(plugin.parent)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def fingerprinted_files(plugin: Path) -> set[Path]:
    """The plug-in, and the modules and whole packages beside it that an import statement names.

    This only checks those old fingerprints. What a plug-in really imports is for `gossiplab.source.traces` to say.
    """
    found, unread = {plugin}, [plugin]
    while unread:
        for name in _named_imports(unread.pop()):
            files = [*plugin.parent.glob(f"{name}.py"), *(plugin.parent / name).rglob("*.py")]
            unread += [file for file in files if file not in found and file.is_file()]
            found.update(unread)
    return found


def _named_imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError):
        for statement in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(statement, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in statement.names)
            elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
                yield statement.module.partition(".")[0]
