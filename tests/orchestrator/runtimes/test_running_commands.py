import signal
import stat
import subprocess
import sys
from contextlib import ExitStack

import pytest

from gossiplab.cli.status import down
from gossiplab.runtimes import running_commands as registry
from gossiplab_node.errors import RunError

COMMAND = """
import signal, sys
from gossiplab.runtimes.running_commands import registered
signal.signal(signal.SIGINT, signal.SIG_IGN if sys.argv[1:] else lambda *_: sys.exit(130))
with registered():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with ExitStack() as stack:

        def start(*arguments, folder=None):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", COMMAND, *arguments], cwd=folder, **pipes)
            )
            stack.callback(process.kill)
            process.stdout.readline()
            return process

        yield start


def test_running_and_suspended_commands_are_interrupted(start):
    running, suspended = start(), start()
    suspended.send_signal(signal.SIGSTOP)
    assert stat.S_IMODE(registry.state_folder().stat().st_mode) == 0o700
    registry.interrupt(registry.running_commands())
    assert (running.wait(), suspended.wait()) == (130, 130)
    assert list(registry.state_folder().iterdir()) == []


def test_a_process_that_got_a_killed_commands_id_is_left_alone(start, tmp_path, monkeypatch):
    bystander = start()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another"))
    registry.state_folder().mkdir(parents=True)
    (stale := registry.state_folder() / f"command-{bystander.pid}-00000000").touch()
    assert registry.running_commands() == []
    assert not stale.exists()
    bystander.stdin.close()
    assert bystander.wait() == 0


def test_a_command_that_does_not_stop_is_named(start, monkeypatch):
    monkeypatch.setattr(registry, "CLEAN_UP_SECONDS", 1)
    stubborn = start("deaf")
    with pytest.raises(RunError, match=f"process id {stubborn.pid} does not stop"):
        registry.interrupt(registry.running_commands())


def test_down_stops_commands_in_and_below_its_folder_and_names_the_rest(start, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    folders = [tmp_path / name for name in ("paper", "paper/appendix", "paper-2")]
    for folder in folders:
        folder.mkdir()
    here, below, beside = (start(folder=folder) for folder in folders)
    monkeypatch.chdir(folders[0])

    down()
    assert (here.wait(), below.wait(), beside.poll()) == (130, 130, None)
    output = capsys.readouterr().out
    assert "Interrupted 2 running" in output
    assert f"process {beside.pid}, started in {folders[2]}" in output

    down(everywhere=True)
    assert beside.wait() == 130
    assert capsys.readouterr().out.endswith("Nothing of gossiplab's is running.\n")
