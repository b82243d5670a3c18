"""Builds the workers' image from the Dockerfile, in two parts that are each named after their content.

The libraries' part is large and changes only with their versions. The code goes on top of it, so an edit
costs seconds and an unchanged tree costs nothing.
"""

import hashlib
import itertools
import os
import platform
import sys
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import docker

from gossiplab.paths import SHIPPED
from gossiplab.runtimes.containers import node_package
from gossiplab.runtimes.docker.engine import base_image, explained, image_id
from gossiplab.runtimes.docker.libraries import Libraries
from gossiplab_node.errors import RunError

Entry = tuple[str, Path | bytes]
"""A file of the build context: its name there, and its source."""

_PRINT_PLATFORM = "import platform as p; print(*p.python_version_tuple()[:2], p.machine(), p.libc_ver()[0])"


def ensure_image(client: docker.DockerClient, *, gpu: bool) -> str:
    """The name of an image that holds this environment's node package and library versions."""
    libraries = Libraries(gpu=gpu)
    recipe: list[Entry] = [
        ("Dockerfile", (SHIPPED / "Dockerfile").read_bytes()),
        ("images/requirements.txt", libraries.requirements.encode()),
    ]
    with explained("build the workers' image"):
        lower = _ensure_libraries(client, libraries, recipe)
        context = [*recipe, *((f"node/{name}", code) for name, code in node_package())]
        name = f"gossiplab-node:{_digest(image_id(client, lower), context)}"
        if not image_id(client, name):
            print(f"Building {name}", file=sys.stderr)
            _build(client, name, context, {"BASE_IMAGE": lower})
    return name


def _ensure_libraries(client: docker.DockerClient, libraries: Libraries, recipe: list[Entry]) -> str:
    base = base_image(client)
    if not image_id(client, base):
        print(f"Pulling {base}", file=sys.stderr)
        client.images.pull(base)
    torch_index = os.environ.get("TORCH_INDEX_URL")
    name = f"gossiplab-libraries:{_digest(image_id(client, base), libraries.versions, torch_index)}"
    if image_id(client, name):
        return name

    arguments = {key: os.environ[key] for key in ("TORCH_INDEX_URL", "PIP_INDEX_URL") if os.environ.get(key)}
    context: Iterable[Entry] = recipe
    source = "the package index"
    if not torch_index and libraries.self_contained and _runs_host_binaries(client, base):
        copies = ((f"host-libraries/{file}", path) for file, path in libraries.files())
        context, source = itertools.chain(recipe, copies), "this environment"
    print(f"Building {name} from {source}. This takes some minutes, once.", file=sys.stderr)
    _build(client, name, context, {"BASE_IMAGE": base, **arguments}, target="libraries")
    return name


def _runs_host_binaries(client: docker.DockerClient, base: str) -> bool:
    theirs = client.containers.run(
        base, ["-c", _PRINT_PLATFORM], entrypoint="python3", network_mode="none", remove=True
    )
    ours = [*platform.python_version_tuple()[:2], platform.machine(), platform.libc_ver()[0]]
    return bool(theirs.decode().split() == ours)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _build(
    client: docker.DockerClient,
    name: str,
    context: Iterable[Entry],
    arguments: dict[str, str],
    target: str | None = None,
) -> None:
    # The engine's own builder needs no buildx, and always sees the local base image.
    events = client.api.build(
        fileobj=_tar(context),
        custom_context=True,
        tag=name,
        target=target,
        buildargs=arguments,
        forcerm=True,
        decode=True,
    )
    output = ""
    for event in events:
        output += event.get("stream", "")
        if "error" in event:
            last_lines = "\n".join(output.splitlines()[-15:])
            raise RunError(f"Docker could not build {name}:\n{last_lines}\n{event['error']}")


def _tar(entries: Iterable[Entry]) -> Iterator[bytes]:
    """The archive as a stream, since it may hold gigabytes. All can read its files, whatever the umask."""
    for name, source in entries:
        header = tarfile.TarInfo(name)
        if isinstance(source, bytes):
            header.size = len(source)
            yield header.tobuf() + source
        else:
            status = source.stat()
            header.size, header.mtime = status.st_size, int(status.st_mtime)  # byte code checks both
            header.mode = 0o755 if status.st_mode & 0o100 else 0o644
            yield header.tobuf()
            with source.open("rb") as file:
                while block := file.read(1 << 20):
                    yield block
        if padding := -header.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)
