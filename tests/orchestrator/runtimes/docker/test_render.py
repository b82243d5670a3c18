import pytest
from typer.testing import CliRunner

from gossiplab.cli.app import app
from gossiplab.source.version import exact_version


@pytest.mark.parametrize(
    ("installed", "command"),
    [("docker", "docker compose"), ("docker-compose", "docker-compose"), ("neither", "docker compose")],
)
def test_the_command_that_is_printed_is_the_one_that_is_installed(tmp_path, monkeypatch, installed, command):
    (tmp_path / installed).write_text("#!/bin/sh\n")
    (tmp_path / installed).chmod(0o755)
    exact_version()  # it is cached for later tests, and needs git on PATH
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    result = CliRunner().invoke(app, ["render", "quickstart", "--image", "i", "--out", str(tmp_path / "out")])
    assert f"&& {command} up\n" in result.output
