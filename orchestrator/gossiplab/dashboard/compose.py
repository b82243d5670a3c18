"""The stack under Docker: docker-compose.yml, as one project for each user."""

import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import docker
from docker.models.containers import Container

from gossiplab.dashboard.stack import Record, Stack, State, wait_until_ready
from gossiplab.paths import SHIPPED
from gossiplab.runtimes.docker.engine import can_pull, compose_up, connected, image_id
from gossiplab_node.contract.names import worker_name
from gossiplab_node.errors import RunError

OFFLINE_PROMETHEUS = "gossiplab-prometheus:offline"
OFFICIAL_PROMETHEUS = "prom/prometheus:v3.5.0"
OFFICIAL_GRAFANA = "grafana/grafana:12.1.0"


class ComposeStack(Stack):
    def start(self) -> Record:
        with connected("start Prometheus") as client:
            # The offline image says that this machine reaches no registry, so none is asked for Grafana.
            offline = image_id(client, OFFLINE_PROMETHEUS) is not None
            chosen = os.environ.get("GOSSIPLAB_PROMETHEUS_IMAGE")
            prometheus = chosen or (OFFLINE_PROMETHEUS if offline else OFFICIAL_PROMETHEUS)
            if not _obtain(client, prometheus):
                raise RunError(
                    f"Docker has no image {prometheus} and cannot pull it (`make offline-images` builds one)"
                )
            shutil.copyfile(SHIPPED / "docker-compose.yml", self.state.path / "docker-compose.yml")
            container = _up(client, self.state, "prometheus", prometheus)
            port = wait_until_ready(lambda: _published_port(container, 9090))
        record = Record(container.id, prometheus=f"http://127.0.0.1:{port}", own_address="127.0.0.1:9090")
        try:
            return replace(record, grafana=_start_grafana(self.state, offline))
        except RunError as error:
            return replace(record, notice=f"Prometheus runs without Grafana: {error}")

    def runs(self, record: Record) -> bool:
        with suppress(RunError), connected("find Prometheus") as client:
            return bool(client.containers.get(record.handle).status == "running")
        return False

    def stop(self) -> None:
        if not (self.state.path / "docker-compose.yml").exists():
            return
        ours = {"label": f"com.docker.compose.project={_project(self.state)}"}
        with connected("remove the dashboard") as client:
            for container in client.containers.list(all=True, filters=ours):
                container.remove(force=True, v=True)
            for leftover in (*client.networks.list(filters=ours), *client.volumes.list(filters=ours)):
                leftover.remove()

    def attach(self, record: Record, ports: Mapping[int, int], network: str | None) -> dict[int, str]:
        with connected("attach Prometheus to the run's network") as client:
            if network not in client.containers.get(record.handle).attrs["NetworkSettings"]["Networks"]:
                client.api.connect_container_to_network(record.handle, network)
            # Every run has a `worker-0`, and Prometheus may be on many runs' networks, so it gets addresses.
            members = client.containers.list(filters={"network": network}, ignore_removed=True)
        hosts: dict[str, str] = {}
        for member in members:
            endpoint = member.attrs["NetworkSettings"]["Networks"].get(network, {})
            hosts |= dict.fromkeys(endpoint.get("Aliases") or (), endpoint.get("IPAddress"))
        found = [worker for worker in ports if hosts.get(worker_name(worker))]
        return {worker: f"{hosts[worker_name(worker)]}:{ports[worker]}" for worker in found}


def _project(state: State) -> str:
    return f"gossiplab-dashboard-{os.getuid()}-{hashlib.sha256(bytes(state.path)).hexdigest()[:8]}"


def _start_grafana(state: State, offline: bool) -> str:
    """Returns its URL without waiting for it: the run need not, and it is up within seconds."""
    chosen = os.environ.get("GOSSIPLAB_GRAFANA_IMAGE")
    image = chosen or OFFICIAL_GRAFANA
    with connected("start Grafana") as client:
        if not (image_id(client, image) if offline and not chosen else _obtain(client, image)):
            raise RunError(f"Docker has no image {image}")
        return f"http://127.0.0.1:{_published_port(_up(client, state, 'grafana', image), 3000)}"


def _obtain(client: docker.DockerClient, image: str) -> bool:
    """Pulls the image if need be. Returns False, within seconds, if no registry offers it."""
    if not image_id(client, image):
        if not can_pull(image):
            return False
        print(f"Pulling {image}", file=sys.stderr)
        client.images.pull(image)
    return True


def _up(client: docker.DockerClient, state: State, service: str, image: str) -> Container:
    project = _project(state)
    settings = {
        f"GOSSIPLAB_{service.upper()}_IMAGE": image,
        "GOSSIPLAB_GRAFANA_PASSWORD": secrets.token_hex(24),  # kept nowhere, since nobody logs in
    }
    compose_up(state.path / "docker-compose.yml", project, service, **settings)
    labels = [f"com.docker.compose.project={project}", f"com.docker.compose.service={service}"]
    (container,) = client.containers.list(all=True, filters={"label": labels})
    return container


def _published_port(container: Container, port: int) -> int:
    container.reload()
    bindings = container.ports.get(f"{port}/tcp")
    if not bindings:
        last_lines = container.logs(tail=3).decode(errors="replace").strip()
        raise RunError(f"{container.name} has ended: {last_lines}")
    return int(bindings[0]["HostPort"])
