import os
import shutil

import pytest

from gossiplab.runtimes.docker.compose import ContainerSetup
from gossiplab.runtimes.docker.runtime import new_stage, remove_run
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.errors import RunError


def test_without_the_engine_the_keys_still_go_and_the_folder_comes_back(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    killed, other = RunFolder(tmp_path / "killed"), RunFolder(tmp_path / "other")
    killed.update_summary(status="interrupted")
    ContainerSetup.of("image", {}).give_to_containers(killed.path)
    stages = [new_stage(killed), new_stage(other)]

    with pytest.raises(RunError, match="`gossiplab down` removes them"):
        remove_run(killed)

    assert [stage.exists() for stage in stages] == [False, True]
    assert killed.path.stat().st_uid == killed.summary.stat().st_uid == os.getuid()
    shutil.rmtree(stages[1])
