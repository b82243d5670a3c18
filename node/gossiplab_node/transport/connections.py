"""A worker's gRPC server and channels: all options and credentials, in one place.

Unix sockets are guarded by their private folder. Over TCP both ends show a certificate of this run, and a
certificate's name says which worker holds it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc

from gossiplab_node.contract.names import key_files, worker_name

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two servers could silently share a port
    ("grpc.enable_http_proxy", 0),  # or http_proxy would divert even loopback
    ("grpc.enable_retries", 0),  # which would keep a copy of what a stream sends
    ("grpc.max_receive_message_length", 256 << 20),  # a report on many nodes; link frames are 4 MiB
    ("grpc.use_local_subchannel_pool", 1),  # so that liveness checks do not queue behind models
    ("grpc.initial_reconnect_backoff_ms", 20),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
]

REFUSALS = (
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)
"""Answers that a second try would get too. A dropped connection goes by several other codes."""


class Connections:
    def __init__(self, worker: int, addresses: Sequence[str], certificates: Path | None) -> None:
        self._worker, self._addresses = worker, addresses
        self._channels: dict[tuple[int, str], Any] = {}
        self._tls = None
        if certificates is not None:
            self._tls = [(certificates / name).read_bytes() for name in key_files(worker_name(worker))]
        elif not all(address.startswith("unix:") for address in addresses):
            raise ValueError("workers that talk over TCP need certificates")

    def server(self) -> Any:
        """A server that is bound, and not yet started."""
        server = grpc.aio.server(options=_OPTIONS)
        address = self._addresses[self._worker]
        if self._tls is None:
            server.add_insecure_port(address)
        else:
            authority, key, certificate = self._tls
            server.add_secure_port(
                address, grpc.ssl_server_credentials([(key, certificate)], authority, True)
            )
        return server

    def channel(self, worker: int, use: str) -> Any:
        """Each `use` has a connection of its own."""
        if (worker, use) not in self._channels:
            address = self._addresses[worker]
            if self._tls is None:
                channel = grpc.aio.insecure_channel(address, _OPTIONS)
            else:
                options = [*_OPTIONS, ("grpc.ssl_target_name_override", worker_name(worker))]
                channel = grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(*self._tls), options)
            self._channels[worker, use] = channel
        return self._channels[worker, use]

    async def admit(self, context: Any, worker: int) -> None:
        """Ends the call unless it comes from that worker."""
        if self._tls is not None and worker_name(worker).encode() not in (context.peer_identities() or ()):
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, f"only worker {worker} may make this call")

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close()
