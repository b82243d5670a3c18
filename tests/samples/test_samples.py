import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import yaml

from gossiplab import results
from gossiplab.runs.display import Display
from gossiplab.runs.folder import prepare
from gossiplab.stored.experiment import stored_experiment
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.coordinator import checkpoints
from gossiplab_node.errors import InputError
from gossiplab_node.pruning import load_model
from gossiplab_node.state.nested import load_state, save_state

SAMPLES = Path(__file__).parent / "format-1"
FINISHED = RunFolder(SAMPLES / "finished")


@pytest.fixture
def interrupted(tmp_path):
    return RunFolder(shutil.copytree(SAMPLES / "interrupted", tmp_path / "run"))


def resume(session, folder):
    experiment = stored_experiment(folder)
    session.run(experiment, prepare(experiment), folder, 1, Display(quiet=True))


def assert_resumes_to_the_finished_sample(session, folder):
    resume(session, folder)
    assert "going on from the checkpoint at step 20" in folder.log(0).read_text()
    assert folder.read_summary()["bytes_sent"] == FINISHED.read_summary()["bytes_sent"]
    for node in range(2):
        found, expected = (safetensors.numpy.load_file(each.model(node)) for each in (folder, FINISHED))
        np.testing.assert_allclose(found["weight"], expected["weight"], atol=1e-4)
    metrics = results.load(folder.path).metrics
    assert metrics["step"].tolist() == [10, 10, 20, 20, 30, 30]
    assert metrics["rounds"].tolist() == [5, 5, 10, 10, 15, 15]


def test_the_finished_sample_opens():
    metrics, summary = results.load(FINISHED.path).metrics, FINISHED.read_summary()
    last = metrics[metrics["step"] == 30]
    assert last["accuracy"].mean() == pytest.approx(summary["accuracy_mean"])
    assert last["bytes_sent"].sum() == summary["bytes_sent"]


def test_the_sweep_sample_opens():
    runs = results.load(SAMPLES).runs
    assert runs["label"].tolist() == runs["status"].tolist() == ["finished", "interrupted"]


@pytest.mark.parametrize(("name", "error"), [("lossless", 0), ("int8", 1 / 254)])
def test_the_compact_samples_load(name, error):
    trained = torch.from_numpy(safetensors.numpy.load_file(FINISHED.model(0))["weight"])
    pruned = trained * (trained.abs() > trained.abs().median())
    loaded = load_model(SAMPLES / f"gup-50-{name}.compact").weight.detach()
    torch.testing.assert_close(loaded, pruned, rtol=0, atol=error * float(trained.abs().max()))


def test_the_interrupted_sample_resumes(session, interrupted):
    assert_resumes_to_the_finished_sample(session, interrupted)


def test_it_resumes_in_a_version_that_has_gained_a_key_a_counter_and_a_column(session, interrupted):
    """Which is this version, if the sample is made to lack them."""
    config = yaml.safe_load(interrupted.config.read_bytes())
    del config["train"]["eval_average"]
    interrupted.config.write_text(yaml.safe_dump(config))

    [manifest] = checkpoints.manifests(interrupted)
    for node in range(2):
        state = load_state(path := interrupted.checkpoint_file(20, node), torch.device("cpu"))
        del state["tally"]["link_rounds"]
        manifest.checksums[node] = save_state(path, state)
    table = interrupted.table("metrics")
    table.write_text("".join(f"{line.rpartition(',')[0]}\n" for line in table.read_text().splitlines()))
    checkpoints.commit(interrupted, manifest, keep=0)
    rewrite_manifest(interrupted, lambda fields: fields.pop("train_seconds"))

    assert_resumes_to_the_finished_sample(session, interrupted)
    assert len({line.count(",") for line in table.read_text().splitlines()}) == 1


def rewrite_manifest(folder, change):
    fields = json.loads((path := folder.checkpoint(20) / "manifest.json").read_bytes())
    del fields["crc"]
    change(fields)
    path.write_text(json.dumps(fields | {"crc": zlib.crc32(json.dumps(fields, sort_keys=True).encode())}))


def test_a_checkpoint_of_a_later_format_is_refused_and_kept(session, interrupted):
    rewrite_manifest(interrupted, lambda fields: fields.update(format=2))
    table = interrupted.table("metrics").read_bytes()
    with pytest.raises(InputError, match="has format 2; this version reads 1"):
        resume(session, interrupted)
    assert interrupted.checkpoint_file(20, 0).exists() and interrupted.table("metrics").read_bytes() == table


def test_no_bit_of_a_manifest_can_flip_unnoticed(interrupted):
    [whole] = checkpoints.manifests(interrupted)
    content = (path := interrupted.checkpoint(20) / "manifest.json").read_bytes()
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        assert list(checkpoints.manifests(interrupted)) in ([], [whole])


def test_the_samples_name_no_path_and_hold_no_key():
    files = [path for path in SAMPLES.rglob("*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        assert not re.search(rb"[\s\"']/\w+/\w+|PRIVATE KEY", path.read_bytes()), path
