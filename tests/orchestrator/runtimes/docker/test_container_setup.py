import os

import pytest

from gossiplab.runtimes.docker.compose import UNPRIVILEGED, ContainerSetup, give_back_to_user


@pytest.mark.parametrize(
    ("uid", "security", "expected"),
    [(1000, [], 1000), (0, [], UNPRIVILEGED), (1000, ["name=rootless"], 0), (1000, ["name=userns"], 1000)],
)
def test_the_containers_user(monkeypatch, uid, security, expected):
    monkeypatch.setattr(os, "getuid", lambda: uid)
    setup = ContainerSetup.of("image", {"SecurityOptions": security})
    assert setup.user[0] == expected
    assert setup.remaps_users == ("name=userns" in security)


@pytest.mark.skipif(os.getuid() != 0, reason="only root's containers run as another user")
def test_root_lends_a_folder_but_not_what_it_links_to(tmp_path):
    setup = ContainerSetup.of("image", {})
    folder, secret = tmp_path / "run", tmp_path / "secret"
    folder.mkdir()
    secret.touch(mode=0o600)
    (folder / "result").touch()
    (folder / "link").symlink_to(secret)

    setup.give_to_containers(folder)
    assert (folder / "result").stat().st_uid == UNPRIVILEGED
    assert setup.readable(secret, tmp_path / "copy").stat().st_uid == UNPRIVILEGED
    assert secret.stat().st_uid == 0

    give_back_to_user(folder)
    assert (folder / "result").stat().st_uid == 0
