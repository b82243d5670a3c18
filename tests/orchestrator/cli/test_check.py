import subprocess
import sys

from gossiplab.cli.check import check
from gossiplab.configfile import load_experiment


def test_check_prints_the_runs_the_influence_and_a_file_that_loads(tmp_path, capsys):
    (file := tmp_path / "study.yaml").write_text("topology: consensus\nsweep: {grid: {nodes: [4, 12]}}")
    check(str(file), ["seed=3"])
    printed = capsys.readouterr().out
    assert "# nodes=12" in printed and "node 0 100%" in printed and "study is valid: 2 runs" in printed
    (again := tmp_path / "again.yaml").write_text(printed)
    assert load_experiment(again).experiment == load_experiment(file, ["seed=3", "nodes=4"]).experiment


def test_check_imports_no_heavy_library(tmp_path):
    (file := tmp_path / "study.yaml").write_text("topology: torus")
    code = "import sys; from gossiplab.cli.check import check; check(sys.argv[1]); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code, file], capture_output=True, text=True, check=True)
    modules = set(printed.stdout.split())
    assert "pydantic" in modules
    assert not modules & {"torch", "grpc", "pandas"}
