"""The places where workers run."""

import logging
from collections.abc import Callable

from gossiplab.runtimes.kubernetes.cluster import Cluster
from gossiplab.runtimes.kubernetes.removal import remove_noted
from gossiplab.runtimes.runtime import Runtime
from gossiplab_node.config.section import suggest
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError, RunError

RUNTIMES = ("auto", "local", "docker", "kubernetes")

_log = logging.getLogger(__name__)


def require_known(name: str) -> None:
    if name not in RUNTIMES:
        raise InputError(f"the runtime `{name}` is unknown; {suggest(name, RUNTIMES)}")


def open_runtime(name: str, notify: Callable[[str], object], cluster: Cluster) -> Runtime:
    """`auto` is Docker if it can be had, and otherwise local. A runtime that is named never falls back."""
    require_known(name)
    if name == "kubernetes":
        from gossiplab.runtimes.kubernetes.runtime import KubernetesRuntime

        return KubernetesRuntime(cluster, notify)
    cluster.require_none()
    if name != "local":
        from gossiplab.runtimes.docker.engine import why_unavailable
        from gossiplab.runtimes.docker.runtime import DockerRuntime

        if (reason := why_unavailable()) is None:
            return DockerRuntime()
        if name == "docker":
            raise RunError(f"cannot run in Docker: {reason}")
        notify(f"Running locally, without Docker: {reason}")
    from gossiplab.runtimes.local import LocalRuntime

    return LocalRuntime()


def remove_leftovers(folder: RunFolder, runtime_name: str | None) -> None:
    """Removes the containers or pods, network and keys that a killed attempt on that runtime left.

    The caller holds the folder's lock, since a running attempt would be removed too. An engine or a cluster
    that cannot be reached is logged, and does not keep the run from going on elsewhere.
    """
    if runtime_name == "docker":
        from gossiplab.runtimes.docker.removal import remove_run

        try:
            remove_run(folder)
        except RunError as error:
            _log.warning(
                "If containers of %s are left, `gossiplab down` removes them: %s", folder.path, error
            )
    elif runtime_name == "kubernetes":
        for trouble in remove_noted(folder.path):
            _log.warning("%s", trouble)
