import socket
import threading
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

from gossiplab.runtimes.certificates import make_certificates
from gossiplab_node.contract.names import STORE, worker_name
from gossiplab_node.sync.server import serve_workers
from gossiplab_node.sync.wire import RemoteFolder, connect_tls, tls_context


@pytest.fixture
def make_keys(tmp_path):
    def make_keys(name):
        (folder := tmp_path / name).mkdir()
        for file, content in make_certificates([STORE, *map(worker_name, range(3))]).items():
            (folder / file).write_bytes(content)
        return folder

    return make_keys


@pytest.fixture
def store(tmp_path, make_keys):
    """A real store on loopback."""
    keys, home = make_keys("keys"), tmp_path / "store"
    home.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with suppress(OSError):
                serve_workers(home, keys, listener)

        threading.Thread(target=serve, daemon=True).start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"

        def remote(root="", context=None):
            return RemoteFolder(
                partial(connect_tls, address, context or tls_context(keys, "worker-0"), 60), root
            )

        yield SimpleNamespace(home=home, keys=keys, address=address, remote=remote)
        listener.shutdown(socket.SHUT_RDWR)
