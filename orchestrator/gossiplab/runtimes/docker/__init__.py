"""Workers in containers: one for each node by default, on a private network."""

from dataclasses import dataclass

from gossiplab.runtimes import option


@dataclass(frozen=True)
class RenderOptions:
    image: str | None = option("The workers' image. For Docker, it is by default built here.")
