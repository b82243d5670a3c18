import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gossiplab.runtimes.docker import engine
from gossiplab.runtimes.docker.runtime import DockerRuntime
from gossiplab_node.errors import RunError


@pytest.fixture
def answers(monkeypatch, tmp_path):
    """An engine that knows only the paths in this dict, and a `docker-compose` on PATH."""
    known = {"/version": {"ApiVersion": "1.41"}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = known.get(self.path.removeprefix("/v1.41"))
            self.send_response(200 if answer else 404)
            self.end_headers()
            self.wfile.write(json.dumps(answer or {"message": "unknown"}).encode())

    (tmp_path / "docker-compose").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("GOSSIPLAB_BASE_IMAGE", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        yield known
        server.shutdown()


def test_no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    assert engine.why_unavailable().startswith(f"no Docker engine answers at unix://{tmp_path}/none")
    with pytest.raises(RunError, match="no Docker engine answers"):
        DockerRuntime()


def test_a_context_that_an_uninstalled_engine_left_behind(monkeypatch, tmp_path):
    (tmp_path / "config.json").write_text('{"currentContext": "gone"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(engine, "engine", lambda *_: pytest.fail("no engine is to be asked"))
    assert "context does not exist" in engine.why_unavailable()


def test_an_engine_that_hangs(monkeypatch):
    monkeypatch.setattr(engine, "PROBE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        assert "timed out" in engine.why_unavailable()


def test_no_compose(answers, tmp_path):
    (tmp_path / "docker-compose").unlink()
    assert "Compose is not installed" in engine.why_unavailable()


def test_no_image(answers):
    assert "make offline-images" in engine.why_unavailable()


@pytest.mark.parametrize(
    "path", [f"/images/{engine.OFFLINE_BASE}/json", f"/distribution/{engine.OFFICIAL_BASE}/json"]
)
def test_an_image_that_is_there_or_can_be_pulled(answers, tmp_path, path):
    answers[path] = {"Id": "sha256:1", "Descriptor": {"digest": "sha256:1"}}
    assert engine.why_unavailable() is None
    assert engine.compose_command() == [str(tmp_path / "docker-compose")]
