import shutil
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from gossiplab_node.errors import InputError, RunError
from gossiplab_node.worker.probe import is_serving


@contextmanager
def command(*arguments):
    with subprocess.Popen(
        [sys.executable, "-m", "gossiplab", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def listeners(processes):
    found = [each for process in processes for each in process.net_connections("all")]
    paths = {Path(each.laddr) for each in found if isinstance(each.laddr, str) and each.laddr}
    return paths, {each.laddr.ip for each in found if not isinstance(each.laddr, str)}


def test_ctrl_c_then_sigkill_then_resume_on_other_numbers_of_workers(doomed, wait_until):
    run = doomed({"act": "wait", "entry": 2}, {"act": "wait", "entry": 3})
    for number, (blow, status, workers) in enumerate([(signal.SIGINT, 130, 2), (signal.SIGKILL, -9, 3)]):
        with command("resume", run.folder.path, "--runtime", "local", "--workers", workers) as process:
            wait_until(lambda: run.struck(number).exists() or process.poll() is not None)  # noqa: B023
            family = psutil.Process(process.pid).children(recursive=True)
            assert len(family) == 1 + workers

            sockets, hosts = listeners(family)
            [home] = {path.parent for path in sockets}
            assert (len(sockets), hosts) == (workers, {"127.0.0.1"})
            assert all(is_serving(f"unix:{path}") for path in sockets) and not is_serving(f"unix:{home}/none")
            assert stat.S_IMODE(home.stat().st_mode) == stat.S_IMODE(run.folder.path.stat().st_mode) == 0o700
            with pytest.raises(InputError, match="another gossiplab command is writing"):
                run.finish()

            process.send_signal(blow)
            assert process.wait() == status
            if blow == signal.SIGINT:
                assert all(map(is_gone, family))
                assert f"gossiplab resume {run.folder.path}" in process.stdout.read()
        wait_until(lambda: all(map(is_gone, family)))  # noqa: B023
        assert not home.exists()
        assert run.folder.read_summary()["status"] == "interrupted"

    assert run.finish(workers=1) == []
    assert "checkpoint at step 7" in run.log() and "checkpoint at step 21" in run.log()
    assert run.is_as_if_undisturbed()


def stopped_at_step_28(doomed):
    run = doomed({"act": "fail", "entry": 4})
    with pytest.raises(RunError):
        run.finish()
    return run


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("damage", "files", "step"),
    [
        (flip, ["checkpoints/step-21/node-3.safetensors"], 14),
        (halve, ["checkpoints/step-21/node-0.safetensors"], 14),
        (Path.unlink, ["checkpoints/step-21/node-1.safetensors"], 14),
        (halve, ["checkpoints/step-21/manifest.json"], 14),
        (halve, ["checkpoints/step-21/metrics.csv"], 14),
        (halve, ["metrics.csv", "average.csv"], 21),
        (flip, ["checkpoints/step-21/manifest.json", "checkpoints/step-14/node-2.safetensors"], 0),
    ],
)
def test_damage_costs_only_the_steps_since_the_last_whole_checkpoint(doomed, damage, files, step):
    run = stopped_at_step_28(doomed)
    assert {path.parent.name for path in run.folder.path.rglob("manifest.json")} == {"step-14", "step-21"}
    for file in files:
        damage(run.folder.path / file)
    assert run.finish(workers=3 if step else 1) == []
    assert ("step 21 is damaged" in run.log()) == (step < 21)
    assert (
        f"going on from the checkpoint at step {step}" in run.log() if step else "going on" not in run.log()
    )
    assert run.is_as_if_undisturbed()


def test_a_disk_that_refuses_a_write_spoils_nothing(doomed):
    run = doomed({"act": "fill_disk"})
    with pytest.raises(RunError, match=r"the disk is full.*gossiplab resume"):
        run.finish()
    assert run.finish() == []
    assert "checkpoint at step 14" in run.log()
    assert run.is_as_if_undisturbed()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("room", [0, 60_000], ids=["not a byte", "part of a checkpoint"])
def test_a_disk_that_is_really_full_spoils_nothing(doomed, small_disk, room):
    run = doomed({"act": "fail", "worker": 0}, home=small_disk)
    with pytest.raises(RunError, match="a mistake"):
        run.finish(workers=1)
    (ballast := small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
    with pytest.raises(RunError, match=r"the disk is full.*gossiplab resume"):
        run.finish()
    ballast.unlink()
    assert run.finish() == []
    assert "damaged" not in run.log()
    assert run.is_as_if_undisturbed()
