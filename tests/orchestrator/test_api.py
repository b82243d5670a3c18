import subprocess
import sys

import psutil
import pytest

import gossiplab

TINY = {"nodes": 3, "model": "softmax", "train": {"steps": 10, "eval_every": 5, "device": "cpu"}}


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def fork_servers():
    living = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return {child.pid for child in living if child.cmdline()[-1:] == ["gossiplab_node"]}


def test_the_import_is_light_and_no_module_shadows_a_function():
    python(
        "-c",
        "import sys, pkgutil, gossiplab\n"
        "assert not {'pandas', 'pydantic', 'numpy', 'rich'} & set(sys.modules)\n"
        "assert not {module.name for module in pkgutil.iter_modules(gossiplab.__path__)} & {*gossiplab.__all__}\n"
        "import gossiplab.sweeps.launch, gossiplab.runs.folder, gossiplab.configfile\n"
        "assert all(callable(getattr(gossiplab, name)) for name in gossiplab.__all__)\n"
        "assert 'torch' not in sys.modules",
    )


def test_runs_share_one_import_of_torch_and_never_overwrite(tmp_path, capsys):
    first = gossiplab.run(TINY, {"seed": 1}, runtime="local", out=tmp_path / "a", quiet=True)
    servers = fork_servers()
    second = gossiplab.run(TINY, ["seed=2"], runtime="local", out=str(tmp_path / "b"), quiet=True)
    assert servers and fork_servers() == servers
    assert capsys.readouterr().out == ""

    assert sorted(first.metrics.step) == [5, 5, 5, 10, 10, 10]
    assert (tmp_path / "a" / "report.html").stat().st_size
    with pytest.raises(gossiplab.InputError, match="not an empty folder"):
        gossiplab.run(TINY, runtime="local", out=tmp_path / "a")
    both = gossiplab.load(tmp_path / "a", str(tmp_path / "b")).runs
    assert list(both.seed) == [1, 2]
    assert list(both.accuracy_mean) == [first.summary["accuracy_mean"], second.summary["accuracy_mean"]]


@pytest.mark.parametrize("options", [{"workers": 0}, {"jobs": "2"}, {"runtime": "dokcer"}])
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options):
    with pytest.raises(gossiplab.InputError, match=next(iter(options))):
        gossiplab.sweep(TINY, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_script_with_no_guard_and_a_running_event_loop(tmp_path):
    (tmp_path / "script.py").write_text(f"""
import asyncio, os, gossiplab, psutil
print("began")

async def cell():
    return gossiplab.sweep({TINY}, {{"seed": range(2)}}, runtime="local", quiet=True)

print(list(asyncio.run(cell()).runs.seed))
[earlier] = psutil.Process().children()
os.environ["CLASSES"] = "10"
print(gossiplab.run({TINY}, {{"model": "my.py:build"}}, runtime="local", quiet=True).summary["status"])
print(earlier.is_running())
""")
    (tmp_path / "my.py").write_text("""
import os
from torch import nn
build = lambda *_: nn.Sequential(nn.Flatten(), nn.Linear(64, int(os.environ["CLASSES"])))
""")
    assert python("script.py", cwd=tmp_path).splitlines() == ["began", "[0, 1]", "finished", "False"]
    assert (tmp_path / "runs" / "experiment" / "results.csv").exists()
