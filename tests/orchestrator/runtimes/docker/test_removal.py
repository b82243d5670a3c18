import os

from gossiplab.runtimes import remove_leftovers
from gossiplab.runtimes.docker.host import Host
from gossiplab.runtimes.docker.removal import new_stage
from gossiplab_node.contract.runfolder import RunFolder


def test_without_the_engine_the_keys_still_go_and_the_folder_comes_back(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    killed, other = RunFolder(tmp_path / "killed"), RunFolder(tmp_path / "other")
    killed.update_summary(status="interrupted")
    Host.of("image", {}).lend(killed.path)
    stages = [new_stage(killed), new_stage(other)]

    remove_leftovers(killed, "docker")

    assert [stage.exists() for stage in stages] == [False, True]
    assert killed.path.stat().st_uid == killed.summary.stat().st_uid == os.getuid()
    assert "`gossiplab down` removes them" in caplog.text
    remove_leftovers(other, "docker")
