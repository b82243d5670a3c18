"""Where gossiplab notes what it has running."""

import os
import socket
import sys
from pathlib import Path


def state_folder() -> Path:
    """Private to this user and machine."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute()
    # A lab's servers often share home folders. A Mac does not, and its name changes with the network.
    return home / "gossiplab" / ("mac" if sys.platform == "darwin" else socket.gethostname())
