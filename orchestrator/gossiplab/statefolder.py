"""gossiplab's folders in the user's home: what it has running, and what it can make again."""

import os
import socket
import sys
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gossiplab"


def state_folder() -> Path:
    """Private to this user and machine."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute()
    # A lab's servers often share home folders. A Mac does not, and its name changes with the network.
    return home / "gossiplab" / ("mac" if sys.platform == "darwin" else socket.gethostname())
