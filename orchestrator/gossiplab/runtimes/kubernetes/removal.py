"""Removes attempts from their clusters. Each is noted in the state folder before it is made, so that
`gossiplab down` finds those of a killed command, and asks no cluster when there are none."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gossiplab.paths import state_folder
from gossiplab_node.contract.names import STORE
from gossiplab_node.errors import RunError
from gossiplab_node.files import write_atomically

if TYPE_CHECKING:
    from gossiplab.runtimes.kubernetes.api import Api

GOING_SECONDS = 45
"""How long pods are waited for, since they hold quota and the claim. Those of a dead machine never go."""


def _note(name: str) -> Path:
    return state_folder() / "kubernetes" / f"{name}.json"


def note_attempt(api: "Api", name: str, folder: Path) -> None:
    write_atomically(_note(name), json.dumps({"api": api.whereabouts, "folder": str(folder)}))


def noted_attempts() -> Iterator[tuple[str, dict[str, Any]]]:
    for path in sorted(_note("").parent.glob("*.json")):
        yield path.stem, json.loads(path.read_bytes())


def remove_attempt(api: "Api", name: str) -> None:
    from gossiplab.runtimes.kubernetes.manifests import LABEL

    api.delete_job(name)
    api.delete_job(f"{name}-{STORE}")  # which owns all else
    deadline = time.monotonic() + GOING_SECONDS
    while api.pods(f"{LABEL}={name}") and time.monotonic() < deadline:
        time.sleep(0.5)
    _note(name).unlink(missing_ok=True)


def remove_noted(folder: Path | None = None) -> Iterator[str]:
    """Those of one run folder, or all. Yields what it could not do, once: that cluster may be gone for good."""
    for name, note in noted_attempts():
        if folder is None or note["folder"] == str(folder):
            from gossiplab.runtimes.kubernetes.api import Api

            try:
                with closing(Api(**note["api"])) as api:
                    remove_attempt(api, name)
            except RunError as error:
                _note(name).unlink(missing_ok=True)
                where = "--context {context} --namespace {namespace}".format(**note["api"])
                yield f"{error}\nIf pods of {note['folder']} are left: kubectl {where} delete job {name}-{STORE}"
