"""Reads from a pod's status why it does not start, or how it ended."""

import re
from collections.abc import Iterator

from gossiplab.runtimes.kubernetes.manifests import Object
from gossiplab.runtimes.runtime import KILLED, Exit

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_STUCK = ("FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")


def _states(pod: Object, state: str) -> Iterator[Object]:
    for kind in ("initContainerStatuses", "containerStatuses"):
        for container in pod["status"].get(kind, ()):
            if state in container["state"]:
                yield container["state"][state] | {"image": container["image"]}


def has_started(pod: Object) -> bool:
    """Says whether the pod has a machine, its volumes and its image."""
    return (
        any(_states(pod, "running")) or any(_states(pod, "terminated")) or pod["status"]["phase"] == "Failed"
    )


def obstacle(pod: Object) -> str | None:
    name = pod["metadata"]["name"]
    for condition in pod["status"].get("conditions", ()):
        if condition.get("reason") == "Unschedulable":
            cause = re.split(" no new claims| preemption:", condition["message"])[0]
            return (
                f"the pod {name} cannot be scheduled: {cause}\n"
                "Ask for less with --resources or --workers, or give the cluster longer with --wait"
            )
    for waiting in _states(pod, "waiting"):
        cause = waiting.get("message") or waiting.get("reason")
        if waiting.get("reason") in _NO_IMAGE:
            return f"the cluster cannot pull the image {waiting['image']}: {cause}"
        if waiting.get("reason") not in (None, "ContainerCreating", "PodInitializing"):
            return f"the pod {name} cannot start: {cause}"
    return None


def obstacle_in(events: list[Object]) -> str | None:
    """Returns an obstacle that only events tell of, such as a quota. It is gone once any event follows it."""
    if events:
        last = max(reversed(events), key=lambda event: event.get("lastTimestamp") or "")
        if last.get("reason") in _STUCK:
            about = last["involvedObject"]
            return f"the {about['kind']} {about['name']} cannot start: {last['message']}"
    return None


def ending(pod: Object | None) -> tuple[Exit, str] | None:
    """Returns the pod's exit and what Kubernetes knows of its cause, or None while it runs."""
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return Exit(KILLED), "Its pod was deleted."
    if pod["status"]["phase"] not in ("Succeeded", "Failed"):
        return None
    if pod["status"]["phase"] == "Succeeded":
        return Exit(0), ""
    last: Object = next((state for state in _states(pod, "terminated") if state["exitCode"]), {})
    words = filter(None, (pod["status"].get("message"), last.get("message")))
    return Exit(last.get("exitCode", KILLED), last.get("reason") == "OOMKilled"), "\n".join(words)
