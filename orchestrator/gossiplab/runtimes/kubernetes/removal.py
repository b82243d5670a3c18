"""Removes attempts from their clusters.

Each attempt is noted in the state folder before it is made. So `gossiplab down` finds those of a killed command,
and needs neither a cluster nor its client when there are none.
"""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gossiplab.paths import state_folder
from gossiplab.runtimes.kubernetes.manifests import LABEL
from gossiplab.runtimes.runtime import Leftover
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


def noted_attempts() -> Iterator[Leftover]:
    """Yields the attempts. It does not matter where their commands were started: the pods would soon go anyway."""
    for path in sorted(_note("").parent.glob("*.json")):
        note = json.loads(path.read_bytes())
        folder = Path(note["folder"])
        yield Leftover("pods", folder, None, partial(_remove_noted, path.stem, folder, note["api"]))


def remove_attempt(api: "Api", name: str) -> None:
    api.delete_job(name)
    api.delete_job(f"{name}-{STORE}")  # the store's Job owns all other objects
    deadline = time.monotonic() + GOING_SECONDS
    while api.pods(f"{LABEL}={name}") and time.monotonic() < deadline:
        time.sleep(0.5)
    _note(name).unlink(missing_ok=True)


def _remove_noted(name: str, folder: Path, whereabouts: dict[str, str]) -> None:
    """A failure is reported only once, since that cluster may be gone for good."""
    from gossiplab.runtimes.kubernetes.api import Api

    try:
        with closing(Api(**whereabouts)) as api:
            remove_attempt(api, name)
    except RunError as error:
        _note(name).unlink(missing_ok=True)
        kubectl = "kubectl --context {context} --namespace {namespace}".format(**whereabouts)
        raise RunError(
            f"{error}\nIf pods of {folder} are left: {kubectl} delete job {name}-{STORE}"
        ) from None
