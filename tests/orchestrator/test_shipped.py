"""The wheel, installed in an environment that borrows this one's libraries and cannot see the checkout."""

import json
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    pytest.importorskip("hatchling")
    pytest.importorskip("pip")
    top = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", top]
    subprocess.run(build, cwd=ROOT, check=True)
    venv.create(top / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", top / "venv/bin/python"]
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-index", "--no-compile", *top.glob("*.whl")], check=True
    )
    # The .pth files in a folder that a .pth file names are not read, so the editable install stays unseen.
    [packages] = top.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return top / "venv/bin/gossiplab", packages


def test_it_runs_the_quickstart_from_an_empty_folder(installed, tmp_path):
    command = [installed[0], "run", "quickstart", "train.steps=20", "--runtime", "local"]
    subprocess.run(command, cwd=tmp_path, check=True)
    [folder] = tmp_path.glob("runs/quickstart-*")
    assert json.loads((folder / "summary.json").read_text())["status"] == "finished"
    assert (folder / "report.html").exists()


def test_it_carries_what_docker_and_the_dashboard_need(installed):
    folders = ("configs", "topologies", "monitoring/grafana", "monitoring/prometheus")
    needed = [ROOT / name for name in ("Dockerfile", "docker-compose.yml", "images/requirements.txt")]
    needed += [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    for file in needed:
        assert (
            installed[1] / "gossiplab/shipped_files" / file.relative_to(ROOT)
        ).read_bytes() == file.read_bytes()
