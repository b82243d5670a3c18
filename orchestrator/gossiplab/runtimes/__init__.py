"""The places where workers run."""

from collections.abc import Callable

from gossiplab.runtimes.kubernetes.cluster import Cluster
from gossiplab.runtimes.runtime import Runtime
from gossiplab_node.config.section import suggest
from gossiplab_node.errors import InputError, RunError

RUNTIMES = ("auto", "local", "docker", "kubernetes")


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
