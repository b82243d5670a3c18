"""A run is one piece of code from its first step to its last, whatever happens to the user's files."""

import json
import shutil
import subprocess
import sys
import textwrap

import pandas as pd
import pytest
import safetensors.numpy
from typer.testing import CliRunner

import gossiplab
from gossiplab.cli.app import app

TINY = {"nodes": 2, "model": "softmax", "algorithm": "dpsgd", "train": {"steps": 4, "device": "cpu"}}
LOCAL = {"runtime": "local", "quiet": True}

MODEL = """
from torch import nn
import settings

def build(input_shape, classes):
    width = settings.WIDTH
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.ReLU(), nn.Linear(width, classes))
"""

# Once, in its third round, node 0 runs `options.act`. In the fourth, every node adds what `late` says.
ALGORITHM = """
import os, pathlib, signal
from gossiplab_node.algorithms import Algorithm

HERE = pathlib.Path(__file__).parent

class Own(Algorithm):
    async def communicate(self, peers, round):
        options = self.setting.config.options
        if round.index == 2 and self.node == 0 and not (HERE / "done").exists():
            (HERE / "done").touch()
            exec(options.get("act", ""))
        if round.index == 3:
            self.weights.fill_(LATE)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def weights(folder):
    return safetensors.numpy.load_file(folder / "models" / "node-0.safetensors")


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def parameters(width):
    return 65 * width + (width + 1) * 10


def test_two_folders_each_have_their_own_settings(tmp_path):
    metric = "def width(outputs, labels):\n    import settings\n    return settings.WIDTH"
    write(tmp_path / "a", {"my.py": MODEL, "settings.py": "WIDTH = 3"})
    write(tmp_path / "b", {"my.py": metric, "settings.py": "WIDTH = 7"})
    own = {"model": f"{tmp_path}/a/my.py:build", "train.metrics": [f"{tmp_path}/b/my.py:width"]}
    found = gossiplab.run(TINY, own, out=tmp_path / "run", workers=1, **LOCAL).summary
    assert (found["parameters"], found["test_width"]) == (parameters(3), 7)


def test_a_restart_a_study_and_an_export_have_the_code_that_the_run_began_with(tmp_path):
    algorithm = ALGORITHM.replace("LATE", "__import__('late').VALUE")
    files = {"my.py": MODEL, "settings.py": "WIDTH = 3", "gossip.py": algorithm, "late.py": "VALUE = 0.5"}
    write(tmp_path, files)
    act = (
        "(HERE / 'settings.py').write_text('WIDTH = 9'); (HERE / 'late.py').write_text('VALUE = 2');"
        "os.kill(os.getpid(), signal.SIGKILL)"
    )
    own = {
        "model": f"{tmp_path}/my.py:build",
        "algorithm": {"name": f"{tmp_path}/gossip.py:Own", "options": {"act": act}},
    }
    out = tmp_path / "run"
    found = gossiplab.run(TINY | own, out=out, workers=1, **LOCAL).summary
    assert (found["restarts"], found["parameters"]) == (1, parameters(3))
    assert (weights(out)["1.weight"] == 0.5).all()

    for name in files:
        (tmp_path / name).unlink()
    command("study", out, "pruning.strategies=gup", "pruning.percents=50", "pruning.recovery=none")
    assert set(pd.read_csv(out / "pruning.csv").parameters) == {parameters(3)}
    assert f"{parameters(3)} non-zero" in command("export", out, "--out", tmp_path / "model.compact")


@pytest.mark.timeout(1200)  # it may build the image
def test_containers_run_from_the_copy_and_see_the_mounted_files(tmp_path, monkeypatch):
    from gossiplab.runtimes.docker.engine import why_unavailable

    if why_unavailable():
        pytest.skip(why_unavailable())
    model = """
    import importlib.util, pathlib, sys
    sys.path.append("shared")
    import settings
    from torch import nn

    HERE = pathlib.Path(__file__).parent
    spec = importlib.util.spec_from_file_location("more", HERE.parent / "more.py")
    more = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(more)

    def build(input_shape, classes):
        width = settings.WIDTH + more.WIDTH + int((HERE / "width.txt").read_text())
        return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.Linear(width, classes))
    """
    files = {
        "own/my.py": model,
        "own/gossip.py": ALGORITHM.replace("LATE", "__import__('late').VALUE").replace("== 2", "< 0"),
        "own/late.py": "VALUE = 0.5",
        "shared/settings.py": "WIDTH = 1",
        "more.py": "WIDTH = 2",
    }
    own = {"model": "own/my.py:build", "algorithm": "own/gossip.py:Own"}
    write(tmp_path, files | {"own/width.txt": "4", "e.yaml": json.dumps(TINY | own)})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOSSIPLAB_MOUNT", "own/width.txt")
    command("render", "e.yaml", "--runtime", "kubernetes", "--image", "unused", "--out", "out")
    for name in files:
        (tmp_path / name).unlink()

    command("resume", "out/run", "--runtime", "docker", "--workers", 1)
    assert summary(tmp_path / "out/run")["parameters"] == parameters(7)
    assert (weights(tmp_path / "out/run")["1.weight"] == 0.5).all()
    assert "0/imports/late.py" in summary(tmp_path / "out/run")["code"]


def test_a_module_that_no_copy_could_foresee_is_refused_once_it_is_edited(tmp_path):
    algorithm = ALGORITHM.replace("LATE", "__import__('stage' + str(round.index + 1)).VALUE")
    write(tmp_path, {"gossip.py": algorithm, "stage4.py": "VALUE = 0.5"})
    config = TINY | {"algorithm": {"name": f"{tmp_path}/gossip.py:Own"}}
    edit = {"algorithm.options.act": "(HERE / 'stage4.py').write_text('VALUE = 2')"}
    with pytest.raises(gossiplab.InputError, match=r"stage4\.py is first imported late"):
        gossiplab.run(config, edit, out=tmp_path / "run", workers=1, **LOCAL)

    def swept():
        [folder] = gossiplab.sweep(config, out=tmp_path / "sweep", workers=1, **LOCAL).runs.folder
        return folder, weights(tmp_path / "sweep" / folder)["weight"].max()

    first = swept()
    assert first[1] == 2 and swept() == first
    write(tmp_path, {"stage4.py": "VALUE = 3"})
    assert swept()[1] == 3


def test_an_edit_one_folder_up_runs_the_points_again_and_is_not_pooled(tmp_path):
    above = "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '..'))\n"
    write(tmp_path, {"models/my.py": above + MODEL, "settings.py": "WIDTH = 3"})
    config, out = TINY | {"model": f"{tmp_path}/models/my.py:build"}, tmp_path / "sweep"
    [before] = gossiplab.sweep(config, {"seed": [2]}, out=out, **LOCAL).runs.folder
    write(tmp_path, {"settings.py": "WIDTH = 12"})
    after = gossiplab.sweep(config, {"seed": [1, 2]}, out=out, **LOCAL).runs
    assert list(after.parameters) == [parameters(12)] * 2
    assert after.group.nunique() == 1
    assert gossiplab.load(out / before, out / after.folder[0]).runs.group.nunique() == 2


METRIC = """
import itertools
calls = itertools.count()

def score(outputs, labels):
    return 1 / (next(calls) < 4)
"""


@pytest.mark.parametrize("way", ["resume", "sweep"])
def test_a_mended_metric_goes_on_from_the_saved_training(tmp_path, way):
    write(tmp_path, {"my.py": MODEL + METRIC, "settings.py": "WIDTH = 3"})
    train = TINY["train"] | {"metrics": [f"{tmp_path}/my.py:score"], "eval_every": 1}
    config, out = TINY | {"model": f"{tmp_path}/my.py:build", "train": train}, tmp_path / "sweep"
    with pytest.raises(gossiplab.RunError):
        gossiplab.sweep(config, out=out, workers=1, **LOCAL)
    [folder] = (path.parent for path in out.glob("*/summary.json"))

    mended = "import math\n" + MODEL + METRIC.replace("1 / (next(calls) < 4)", "math.floor(7.5)")
    if way == "resume":
        write(tmp_path, {"my.py": "import mistyped\n" + mended})
        with pytest.raises((gossiplab.RunError, gossiplab.InputError), match="mistyped"):
            command("resume", folder)
        write(tmp_path, {"my.py": mended.replace("nn.ReLU(), ", ""), "settings.py": "WIDTH = 9"})
        command("resume", folder)
    else:
        write(tmp_path, {"my.py": mended})
        gossiplab.sweep(config, out=out, workers=1, **LOCAL)
        assert list(gossiplab.sweep(config, out=out, **LOCAL).runs.folder) == [str(folder)]
    assert (summary(folder)["test_score"], summary(folder)["parameters"]) == (7, parameters(3))
    assert "3.weight" in weights(folder)
    assert "going on from the checkpoint" in (folder / "logs" / "worker-0.log").read_text()


def test_a_sweep_does_not_go_on_with_a_model_that_was_edited_beside_the_metric(tmp_path):
    write(tmp_path, {"my.py": MODEL + METRIC, "settings.py": "WIDTH = 3"})
    train = TINY["train"] | {"metrics": [f"{tmp_path}/my.py:score"], "eval_every": 1}
    config = TINY | {"model": f"{tmp_path}/my.py:build", "train": train}
    with pytest.raises(gossiplab.RunError):
        gossiplab.sweep(config, out=tmp_path / "sweep", workers=1, **LOCAL)
    write(tmp_path, {"my.py": MODEL.replace("settings.WIDTH", "5") + METRIC.replace("< 4", ">= 0")})
    assert gossiplab.sweep(config, out=tmp_path / "sweep", **LOCAL).summary["parameters"] == parameters(5)


def test_a_run_that_failed_before_its_first_step_resumes_with_the_mended_code(tmp_path):
    write(tmp_path, {"my.py": MODEL, "settings.py": "WIDHT = 3"})
    with pytest.raises((gossiplab.RunError, gossiplab.InputError), match="WIDTH"):
        gossiplab.run(TINY | {"model": f"{tmp_path}/my.py:build"}, out=tmp_path / "run", **LOCAL)
    write(tmp_path, {"settings.py": "WIDTH = 3"})
    command("resume", tmp_path / "run")
    assert summary(tmp_path / "run")["parameters"] == parameters(3)


def test_a_metric_may_fork_in_two_workers(tmp_path):
    metric = """
    import os
    import torch
    from torch.utils.data import DataLoader

    def batches(outputs, labels):
        return len(list(DataLoader(torch.arange(6), 2, num_workers=1)))

    def fork_handlers(outputs, labels):
        return os.environ.get("GRPC_ENABLE_FORK_SUPPORT") != "0"
    """
    write(tmp_path, {"my.py": metric})
    own = {
        "train.metrics": [f"{tmp_path}/my.py:{name}" for name in ("batches", "fork_handlers")],
        "train.eval_every": 2,
    }
    found = gossiplab.run(TINY, own, out=tmp_path / "run", workers=2, **LOCAL).summary
    assert (found["test_batches"], found["test_fork_handlers"], found.get("restarts")) == (3, 0, None)


def test_the_summary_names_the_exact_version_and_the_revisions(tmp_path):
    printed = subprocess.run([sys.executable, "-m", "gossiplab", "--version"], capture_output=True, text=True)
    found = gossiplab.run(TINY, out=tmp_path / "run", **LOCAL).summary
    assert printed.stdout == f"gossiplab {found['gossiplab']}\n"
    assert len(found["gossiplab"].partition("+")[2]) > 12
    assert found["revisions"].keys() == {"dpsgd", "softmax"}
    assert not (tmp_path / "run" / "code").exists()


def test_a_new_revision_runs_its_points_again_and_no_others(tmp_path, monkeypatch):
    from gossiplab_node.config.algorithm import ALGORITHMS

    write(tmp_path, {"my.py": "from gossiplab_node.algorithms.dpsgd import Dpsgd\nclass Own(Dpsgd): ..."})
    grid, out = {"algorithm": ["dpsgd", f"{tmp_path}/my.py:Own", "local"]}, tmp_path / "sweep"
    before = gossiplab.sweep(TINY, grid, out=out, **LOCAL).runs.folder
    fixed = ALGORITHMS["dpsgd"].model_copy(update={"revision": ALGORITHMS["dpsgd"].revision + 1})
    monkeypatch.setitem(ALGORITHMS, "dpsgd", fixed)
    after = gossiplab.sweep(TINY, grid, out=out, **LOCAL).runs.folder
    assert list(before == after) == [False, False, True]

    other_seed = shutil.copytree(out / before[0], tmp_path / "other")
    config = other_seed / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 1"))
    assert gossiplab.load(other_seed, out / before[0]).runs.group.nunique() == 1
    assert gossiplab.load(other_seed, out / after[0]).runs.group.nunique() == 2


def test_a_remainder_that_depends_on_the_data_is_told_once_before_the_runs(tmp_path):
    settings = ["algorithm=dpsgd", "algorithm.local_epochs=1", "train.steps=9", "seed=[0,1]"]
    output = command("sweep", "quickstart", *settings, "--out", tmp_path, "--dry-run")
    assert output.count("follow the last round") == 1
