"""Workers and the store show each other the run's certificates."""

import resource
import socket
import ssl
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path

from gossiplab_node.contract.names import STORE, key_files


def allow_many_connections() -> None:
    """A container may start with a soft limit of 1,024 open files, and each pod has three connections to the store."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS refuses its own hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def context(certificates: Path, name: str) -> ssl.SSLContext:
    authority, key, certificate = (certificates / file for file in key_files(name))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if name == STORE else ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority)
    tls.load_cert_chain(certificate, key)
    return tls


def connect(address: str, tls: ssl.SSLContext, timeout: float) -> BufferedIOBase:
    host, _, port = address.rpartition(":")
    with tls.wrap_socket(
        socket.create_connection((host, int(port)), timeout), server_hostname=STORE
    ) as secure:
        return stream_of(secure)


def stream_of(connection: socket.socket) -> BufferedIOBase:
    """It keeps the connection open for as long as it is open itself."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection.makefile("rwb")
