import errno
import os
import ssl

import pytest

from gossiplab_node.errors import PeerError
from gossiplab_node.sync.folder import BLOCK, File, LocalFolder, Stamp
from gossiplab_node.sync.wire import (
    UnreachableError,
    tls_context,
)


def file(name, content):
    return File(name, Stamp(len(content), 0), iter([content]))


def test_files_of_any_size_and_name_go_both_ways(store):
    contents = {"empty": b"", "a b/ü\n.bin": os.urandom(2 * BLOCK + 5), "a b/c/small": b"null\n"}
    remote = store.remote("run")
    remote.write(file(*item) for item in contents.items())

    assert {name: (store.home / "run" / name).read_bytes() for name in contents} == contents
    assert remote.list("a b/c").keys() == {"a b/c/small"}
    assert {each.name: b"".join(each.blocks) for each in remote.read(["gone", *contents])} == contents
    remote.remove(["a b", "gone"])
    assert remote.list().keys() == {"empty"}


def test_a_transfer_that_breaks_off_leaves_the_old_file_and_the_next_call_works(store):
    remote = store.remote()
    remote.write([file("model", b"old")])

    def half():
        yield bytes(BLOCK)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        remote.write([File("model", Stamp(2 * BLOCK, 0), half())])
    assert [b"".join(each.blocks) for each in remote.read(["model"])] == [b"old"]
    assert remote.list().keys() == {"model"}


def test_the_stores_disk_error_reaches_the_writer_with_its_number(store):
    remote = store.remote()
    with pytest.raises(OSError, match="in the run's store") as raised:
        remote.write([file("a", b"1"), file("a/b", bytes(BLOCK)), file("c", bytes(8 * BLOCK))])
    assert raised.value.errno == errno.EEXIST
    assert remote.list().keys() == {"a"}


def test_no_name_leads_out_of_a_folder(tmp_path):
    for name in ("../outside", str(tmp_path / "outside")):
        with pytest.raises(PeerError, match="leads out"):
            LocalFolder(tmp_path / "run").write([file(name, b"")])
    assert not (tmp_path / "outside").exists()


def test_only_a_certificate_of_this_run_gets_in(store, make_keys):
    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in (anonymous, tls_context(make_keys("other"), "worker-0")):
        context.load_verify_locations(store.keys / "ca.pem")
        with pytest.raises(UnreachableError):
            store.remote(context=context).list()
    assert store.remote().list() == {}
