"""Carries a `LocalFolder`'s four operations over a stream: TLS for a worker, `kubectl exec` for the user.

A message is a line of JSON. A series of files is a message for each, followed by its bytes, and then `null`.
Every request ends with an answer, which may tell of an OSError. Over TLS, a worker and the store show each other
the run's certificates.
"""

import json
import resource
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any, TypeVar

from gossiplab_node.contract.names import STORE, key_files
from gossiplab_node.errors import RunError
from gossiplab_node.sync.folder import BLOCK, File, LocalFolder, Stamp

T = TypeVar("T")


class UnreachableError(RunError):
    """A connection failed. Another try may succeed."""


def persist(work: Callable[[], T], seconds: float) -> T:
    """Tries again until `seconds` after the first failure."""
    deadline = None
    while True:
        try:
            return work()
        except UnreachableError:
            deadline = deadline or time.monotonic() + seconds
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.5)


@contextmanager
def _connected() -> Iterator[None]:
    """Tells the stream's failures apart from a disk's."""
    try:
        yield
    except (OSError, EOFError) as error:
        raise UnreachableError(f"the connection to the run's store failed: {error}") from None


class _Wire:
    def __init__(self, stream: BufferedIOBase) -> None:
        self.stream = stream

    def send(self, message: object) -> None:
        with _connected():
            self.stream.write(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        with _connected():
            self.stream.flush()
            line = self.stream.readline()
            if not line.endswith(b"\n"):
                raise EOFError("it was closed")
        return json.loads(line)

    def send_files(self, files: Iterable[File]) -> None:
        for file in files:
            self.send([file.name, *file.stamp])
            for block in file.blocks:
                with _connected():
                    self.stream.write(block)
        self.send(None)

    def receive_files(self) -> Iterator[File]:
        for name, size, modified in iter(self.receive, None):
            blocks = self._blocks(size)
            yield File(name, Stamp(size, modified), blocks)
            deque(blocks, 0)  # skips the blocks that the reader left

    def _blocks(self, size: int) -> Iterator[bytes]:
        while size:
            with _connected():
                block = self.stream.read(min(size, BLOCK))
                if not block:
                    raise EOFError("it was closed")
            size -= len(block)
            yield block


class RemoteFolder:
    """The store's subfolder `root`. It serves one thread at a time, and connects anew after a failure."""

    def __init__(self, connect: Callable[[], BufferedIOBase], root: str = "") -> None:
        self._connect, self._root = connect, root
        self._wire: _Wire | None = None
        self._answered = True

    def list(self, under: str = "") -> dict[str, Stamp]:
        return {name: Stamp(*stamp) for name, stamp in self._answer(self._ask("list", under)).items()}

    def read(self, names: Sequence[str]) -> Iterator[File]:
        wire = self._ask("read", names)
        yield from wire.receive_files()
        self._answer(wire)

    def write(self, files: Iterable[File]) -> None:
        wire = self._ask("write", None)
        wire.send_files(files)
        self._answer(wire)

    def remove(self, names: Sequence[str]) -> None:
        self._answer(self._ask("remove", names))

    def close(self) -> None:
        wire, self._wire = self._wire, None
        if wire:
            with suppress(OSError):
                wire.stream.close()

    def _ask(self, operation: str, argument: object) -> _Wire:
        if not self._answered:
            self.close()
        self._answered = False
        with _connected():
            self._wire = self._wire or _Wire(self._connect())
        self._wire.send([operation, self._root, argument])
        return self._wire

    def _answer(self, wire: _Wire) -> Any:
        answer, self._answered = wire.receive(), True
        if "error" in answer:
            raise OSError(answer["errno"], f"in the run's store: {answer['error']}")
        return answer["result"]


def serve(stream: BufferedIOBase, home: Path) -> None:
    """Answers a `RemoteFolder` until it hangs up."""
    wire = _Wire(stream)
    with suppress(UnreachableError):
        while True:
            operation, root, argument = wire.receive()
            folder, result = LocalFolder(LocalFolder(home).path(root), durable=True), None
            if operation == "read":
                wire.send_files(folder.read(argument))  # an error amid a file can only end the connection
            files = wire.receive_files() if operation == "write" else iter(())
            try:
                if operation == "list":
                    result = folder.list(argument)
                elif operation == "remove":
                    folder.remove(argument)
                folder.write(files)
            except OSError as error:
                deque(files, 0)
                wire.send({"errno": error.errno, "error": f"{error.strerror}: {error.filename}"})
            else:
                wire.send({"result": result})


def allow_many_connections() -> None:
    """A container may start with a soft limit of 1,024 open files, and each pod has three connections to the store."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS refuses its own hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def tls_context(certificates: Path, name: str) -> ssl.SSLContext:
    authority, key, certificate = (certificates / file for file in key_files(name))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if name == STORE else ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority)
    tls.load_cert_chain(certificate, key)
    return tls


def connect_tls(address: str, tls: ssl.SSLContext, timeout: float) -> BufferedIOBase:
    host, _, port = address.rpartition(":")
    with tls.wrap_socket(
        socket.create_connection((host, int(port)), timeout), server_hostname=STORE
    ) as secure:
        return stream_of(secure)


def stream_of(connection: socket.socket) -> BufferedIOBase:
    """Returns a stream that keeps the connection open for as long as it is open itself."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection.makefile("rwb")
