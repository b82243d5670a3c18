"""Workers as pods of a cluster, of which this machine reaches only the API server."""

import re
from dataclasses import dataclass

from gossiplab.runtimes import option
from gossiplab_node.errors import InputError


@dataclass(frozen=True)
class PodOptions:
    """The user's choices that go into the manifests."""

    image: str | None = option("Kubernetes: the workers' image.")
    namespace: str | None = option("Kubernetes: by default, the current context's.")
    claim: str | None = option("Kubernetes: a volume claim that keeps data and checkpoints.")
    resources: str | None = option("Kubernetes: what a pod asks for, such as cpu=2,memory=4Gi.")

    def __post_init__(self) -> None:
        self.requests()

    def requests(self) -> dict[str, str]:
        pairs = [part.strip() for part in self.resources.split(",")] if self.resources else []
        if not all(re.fullmatch(r"[\w./-]+=\d[\d.]*[a-zA-Z]{0,2}", pair) for pair in pairs):
            raise InputError(f"--resources must be like cpu=2,memory=4Gi, and not `{self.resources}`")
        return dict(pair.split("=") for pair in pairs)

    def require_image(self) -> str:
        if not self.image:
            raise InputError(
                "Kubernetes needs --image: an image of gossiplab's Dockerfile, where the cluster can pull it. "
                "docs/running.md says how to make one"
            )
        return self.image


class RenderOptions(PodOptions):
    def __post_init__(self) -> None:
        self.require_image()  # `Options` cannot ask for it yet, since a folder that is resumed may have one
        super().__post_init__()


@dataclass(frozen=True)
class Options(PodOptions):
    wait: float | None = option("Kubernetes: seconds for which a pod may be stuck before it starts.", min=0)
