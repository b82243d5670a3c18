import io
import json
import os
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from gossiplab.dashboard import Dashboard, stop_dashboards
from gossiplab.dashboard.stack import State
from gossiplab.runtimes.docker.engine import OFFLINE_BASE
from gossiplab.runtimes.runtime import DashboardKind
from gossiplab_node.contract.runfolder import RunFolder

WORKER = """
import http.server, sys
class Metrics(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"gossiplab_step {sys.argv[1]}\\n".encode())
http.server.HTTPServer(("", 9100), Metrics).serve_forever()
"""


@pytest.fixture
def start_run(client):
    """Makes an internal network with a `worker-0` that is at the given step."""
    with ExitStack() as removals:

        def start(step):
            network = client.networks.create(f"gossiplab-test-{secrets.token_hex(4)}", internal=True)
            removals.callback(network.remove)
            worker = client.containers.run(
                OFFLINE_BASE,
                ["python3", "-c", WORKER, str(step)],
                network=network.name,
                networking_config={network.name: client.api.create_endpoint_config(aliases=["worker-0"])},
                detach=True,
            )
            removals.callback(worker.remove, force=True)
            return network.name

        yield start
        stop_dashboards()


@pytest.fixture
def strict_umask():
    earlier = os.umask(0o077)
    yield
    os.umask(earlier)


def project_filter(client):
    labels = client.containers.get(State("docker").read().handle).labels
    return {"label": f"com.docker.compose.project={labels['com.docker.compose.project']}"}


def test_two_runs_with_the_same_worker_names(client, start_run, view_of, tmp_path, strict_umask, caplog):
    networks = {"a": start_run(1), "b": start_run(2)}
    dashboard = Dashboard.start(DashboardKind.COMPOSE)
    view, folder = view_of(dashboard), RunFolder(tmp_path)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda run: dashboard.watch(run, {0: 9100}, networks[run]), networks))
    dashboard.watch("a", {0: 9100}, networks["a"])

    view.wait(lambda: view.query("gossiplab_step"), {("a", "0"): 1, ("b", "0"): 2})

    folder.live.mkdir()
    folder.final_metrics(0).write_text("gossiplab_step 1\n")
    dashboard.release("a", folder, 1)

    view.wait(view.health, {("a", "0"): "finished", ("b", "0"): "running"})
    assert Dashboard.find(DashboardKind.COMPOSE).address == dashboard.address
    assert not caplog.text


@pytest.fixture
def stand_in(client, monkeypatch):
    """An image that stays up, as Grafana's user."""
    name = f"gossiplab-test:{secrets.token_hex(4)}"
    recipe = f'FROM {OFFLINE_BASE}\nUSER 472\nCMD ["sleep", "infinity"]'
    client.images.build(fileobj=io.BytesIO(recipe.encode()), tag=name, forcerm=True)
    monkeypatch.setenv("GOSSIPLAB_GRAFANA_IMAGE", name)
    yield
    stop_dashboards()
    client.images.remove(name)


def test_both_services_are_on_loopback_and_down_removes_all(client, stand_in, strict_umask):
    dashboard = Dashboard.start(DashboardKind.COMPOSE)
    ours = project_filter(client)
    grafana, prometheus = sorted(client.containers.list(filters=ours), key=lambda container: container.name)

    (binding,) = grafana.ports["3000/tcp"]
    assert (dashboard.address, dashboard.notice) == (
        f"http://127.0.0.1:{binding['HostPort']}/d/gossiplab",
        None,
    )
    assert {binding["HostIp"], prometheus.ports["9090/tcp"][0]["HostIp"]} == {"127.0.0.1"}
    settings = dict(line.split("=", 1) for line in grafana.attrs["Config"]["Env"])
    assert settings["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    assert len(settings["GF_SECURITY_ADMIN_PASSWORD"]) > 30
    home = settings["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert json.loads(grafana.exec_run(["cat", home]).output)["uid"] == "gossiplab"
    assert not Dashboard.start(DashboardKind.COMPOSE).started_here

    prometheus.kill()
    prometheus.wait()
    assert Dashboard.find(DashboardKind.COMPOSE) is None
    assert stop_dashboards()
    assert client.containers.list(all=True, filters=ours) == []
    assert client.networks.list(filters=ours) == client.volumes.list(filters=ours) == []


@pytest.fixture
def silent_registry():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_prometheus_runs_alone_when_the_registry_is_silent(client, monkeypatch, silent_registry):
    monkeypatch.setenv("GOSSIPLAB_GRAFANA_IMAGE", f"{silent_registry}/grafana:12")
    dashboard = Dashboard.start(DashboardKind.COMPOSE)

    assert f"without Grafana: Docker has no image {silent_registry}/grafana:12" in dashboard.notice
    assert dashboard.address.startswith(dashboard.prometheus)
    assert len(client.containers.list(filters=project_filter(client))) == 1
