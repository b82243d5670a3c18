"""sweep.json, which lists a sweep's current points: the `folder` and the swept `keys` of each."""

import json
from pathlib import Path
from typing import Any

from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import InputError

FORMAT = 1
INDEX = "sweep.json"


def read_index(sweep: Path) -> dict[str, Any]:
    try:
        index: dict[str, Any] = json.loads((sweep / INDEX).read_bytes())
        found = index["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{sweep / INDEX} is damaged: {error}") from None
    if found != FORMAT:
        raise InputError(f"{sweep} has format {found}; this version reads {FORMAT}")
    return index


def read_points(sweep: Path) -> list[tuple[dict[str, Any], RunFolder]]:
    """The swept keys and the folder of each current point."""
    index = read_index(sweep)
    try:
        return [(dict(point["keys"]), RunFolder(sweep / point["folder"])) for point in index["points"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{sweep / INDEX} is damaged: {error}") from None
