"""The store's two programs.

`python -m gossiplab_node.sync.server HOME CERTIFICATES PORT SECONDS` serves the workers. It ends when the
orchestrator has been away for SECONDS, which may be `inf`.
`python -m gossiplab_node.sync.server HOME` serves the orchestrator, on its standard input and output.
"""

import io
import signal
import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from gossiplab_node.contract.names import STORE
from gossiplab_node.sync.wire import allow_many_connections, serve, stream_of, tls_context

_ATTENDED = "attended"
"""A file that is touched while the orchestrator is connected."""


def serve_workers(home: Path, certificates: Path, listener: socket.socket) -> None:
    context = tls_context(certificates, STORE)

    def answer(connection: socket.socket) -> None:
        with (
            suppress(ssl.SSLError, ConnectionError),
            context.wrap_socket(connection, server_side=True) as secure,
            stream_of(secure) as stream,
        ):
            serve(stream, home)

    while True:
        threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()


def _run(home: Path, certificates: Path, port: int, seconds: float) -> None:
    # A container's first process has no default for this signal.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    allow_many_connections()
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    listener = socket.create_server(("", port), family=family, backlog=4096, dualstack_ipv6=both)
    threading.Thread(target=serve_workers, args=[home, certificates, listener], daemon=True).start()
    (home / _ATTENDED).touch()
    while time.time() - (home / _ATTENDED).stat().st_mtime < seconds:
        time.sleep(1)


def _attend(home: Path) -> None:
    while True:
        with suppress(OSError):
            (home / _ATTENDED).touch()
        time.sleep(1)


if __name__ == "__main__":
    home = Path(sys.argv[1])
    if sys.argv[2:]:
        _run(home, Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
    else:
        threading.Thread(target=_attend, args=[home], daemon=True).start()
        serve(io.BufferedRWPair(io.FileIO(0, "r"), io.FileIO(1, "w")), home)
