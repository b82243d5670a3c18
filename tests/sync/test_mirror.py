import math
import shutil

import pytest

from gossiplab_node.files import write_atomically
from gossiplab_node.sync.folder import LocalFolder
from gossiplab_node.sync.mirror import Mirror


class Busy(LocalFolder):
    """A folder whose writer acts just after a listing, or just before a read."""

    def __init__(self, root):
        super().__init__(root)
        self.root, self.after_list, self.before_read, self.sent = root, [], [], []

    def list(self, under=""):
        listed = super().list(under)
        return self.after_list.pop()(listed) if self.after_list else listed

    def read(self, names):
        while self.before_read:
            self.before_read.pop()()
        self.sent += names
        return super().read(names)

    def save(self, step):
        for name in ("node-0", "node-1", "manifest.json"):
            write_atomically(self.root / f"step-{step}" / name, str(step))


@pytest.fixture
def source(tmp_path):
    return Busy(tmp_path / "source")


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "config.yaml").touch()
    return tmp_path / "copy"


@pytest.fixture
def mirror(source, copy):
    return Mirror(source, LocalFolder(copy), lambda name: name != "unwanted")


def test_only_changes_are_sent_with_the_seals_last_and_only_copies_are_removed(source, copy, mirror):
    for name in ("summary.json", "unwanted", "z.csv"):
        write_atomically(source.root / name, "1")
    source.save(1)
    mirror.update()
    assert source.sent[-2:] == ["step-1/manifest.json", "summary.json"]

    source.sent.clear()
    write_atomically(source.root / "z.csv", "12")
    shutil.rmtree(source.root / "step-1")
    mirror.update()
    assert source.sent == ["z.csv"]
    assert {path.name for path in copy.iterdir()} == {"config.yaml", "summary.json", "z.csv"}


def test_a_seal_never_arrives_without_a_file_that_its_listing_missed(source, copy, mirror):
    source.save(1)
    source.after_list.append(lambda listed: {name: listed[name] for name in listed if "node-1" not in name})
    mirror.update()
    assert {path.name for path in (copy / "step-1").iterdir()} == {"node-0", "node-1", "manifest.json"}


def test_a_seal_that_changed_after_the_listing_waits_for_what_it_covers(source, copy, mirror):
    def finish():
        write_atomically(source.root / "pruning.csv", "rows")
        write_atomically(source.root / "summary.json", "finished")

    write_atomically(source.root / "summary.json", "trained")
    source.before_read.append(finish)
    mirror.update()
    assert not (copy / "summary.json").exists()
    mirror.update()
    assert [(copy / name).read_text() for name in ("summary.json", "pruning.csv")] == ["finished", "rows"]


def test_a_copy_that_falls_behind_keeps_its_last_whole_checkpoint(source, copy, mirror):
    def replace(step):
        source.save(step + 1)
        shutil.rmtree(source.root / f"step-{step}")

    source.save(1)
    mirror.update()
    replace(1)
    source.before_read.append(lambda: replace(2))
    mirror.update()
    assert len(list((copy / "step-1").iterdir())) == 3
    mirror.update()
    assert {path.name for path in copy.iterdir()} == {"config.yaml", "step-3"}


def test_a_copy_that_runs_out_of_time_keeps_what_it_had(source, copy, mirror):
    source.save(1)
    mirror.update()
    source.save(2)
    shutil.rmtree(source.root / "step-1")
    mirror.deadline = -math.inf
    mirror.update()
    assert {path.name for path in copy.iterdir()} == {"config.yaml", "step-1"}
