import socket
import subprocess
import sys
from functools import partial

from gossiplab_node.sync.wire import (
    RemoteFolder,
    connect_tls,
    persist,
    tls_context,
)


def test_the_store_takes_more_connections_than_its_soft_limit_of_files(make_keys, tmp_path):
    keys = make_keys("keys")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = [sys.executable, "-m", "gossiplab_node.sync.server", tmp_path, keys, str(port), "inf"]
    connect = partial(connect_tls, f"127.0.0.1:{port}", tls_context(keys, "worker-0"), 10)
    remotes = [RemoteFolder(connect, "run") for _ in range(64)]
    with subprocess.Popen(["sh", "-c", 'ulimit -Sn 32 && exec "$@"', "sh", *program]) as store:
        try:
            persist(remotes[0].list, 60)
            assert [remote.list() for remote in remotes] == [{}] * 64
        finally:
            store.terminate()
