"""Where a run stands: `not started`, or its summary's `interrupted`, `failed` or `finished`."""

from collections.abc import Mapping
from typing import Any

from gossiplab_node.contract.runfolder import RunFolder

NOT_STARTED = "not started"


def state_in(summary: Mapping[str, Any]) -> str:
    """A folder is made as `interrupted`, and gets a runtime when its run first starts."""
    status = str(summary["status"])
    return NOT_STARTED if status == "interrupted" and "runtime" not in summary else status


def state_of(folder: RunFolder) -> str:
    return state_in(folder.read_summary()) if folder.summary.exists() else NOT_STARTED
