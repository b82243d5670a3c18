"""The user's choices for a run on Kubernetes. A run or sweep folder remembers them."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError

DEFAULT_WAIT = 20


@dataclass(frozen=True)
class Cluster:
    """Each field is the option of that name, and None if it was not given."""

    image: str | None = None
    namespace: str | None = None
    claim: str | None = None
    resources: str | None = None
    wait: float | None = None

    def __post_init__(self) -> None:
        self.requests()

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def over(self, record: Mapping[str, Any]) -> Self:
        """What is not given is as a run's summary or a sweep's index has it."""
        earlier = record.get("cluster", {})
        kept = {field.name: earlier.get(field.name) for field in fields(self)}
        return replace(self, **kept | self.given())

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

    def require_none(self) -> None:
        if given := self.given():
            raise InputError(f"--{next(iter(given))} is for --runtime kubernetes")

    def require_checkpoints(self, folder: RunFolder) -> None:
        """A run that left its checkpoints on a claim would start from step 0 anywhere else."""
        claim = NO_CLUSTER.over(folder.read_summary()).claim
        saved = [path.parent for path in folder.checkpoints.glob("*/manifest.json")]
        elsewhere = saved and not any(any(home.glob("*.safetensors")) for home in saved)
        if claim and claim != self.claim and elsewhere and not folder.is_trained():
            raise InputError(
                f"the run's checkpoints are on the volume claim `{claim}`. Go on with --runtime kubernetes "
                f"--claim {claim}, or delete {folder.checkpoints} to start from step 0"
            )


NO_CLUSTER = Cluster()
