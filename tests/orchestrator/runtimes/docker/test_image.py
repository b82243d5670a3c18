import io
import os
import tarfile

import pytest

from gossiplab.runtimes.docker import image
from gossiplab_node.errors import RunError

pytestmark = pytest.mark.timeout(1200)  # the first test may build the libraries' image


def test_the_context_keeps_content_and_times_and_is_readable_by_all(tmp_path):
    (file := tmp_path / "file").write_bytes(content := bytes(range(256)) * 5000 + b"!")
    file.chmod(0o600)
    os.utime(file, (1000.9, 1000.9))
    long_name = "é/" * 100 + "file"

    stream = b"".join(image._tar([("empty", b""), (long_name, file), ("text", b"abc")]))

    with tarfile.open(fileobj=io.BytesIO(stream)) as archive:
        found = {member.name: archive.extractfile(member).read() for member in archive}
        assert found == {"empty": b"", long_name: content, "text": b"abc"}
        assert (archive.getmember(long_name).mode, archive.getmember(long_name).mtime) == (0o644, 1000)


def test_an_edit_adds_one_layer_and_no_edit_builds_nothing(runtime, client, monkeypatch, capsys):
    code = [*image.node_package(), ("gossiplab_node/edit.py", b"")]
    monkeypatch.setattr(image, "node_package", lambda: code)
    edited = image.ensure_image(client, gpu=runtime.setup.gpu)
    try:
        before, after = (
            client.images.get(n).attrs["RootFS"]["Layers"] for n in (runtime.setup.image, edited)
        )
        assert before[:-1] == after[:-1]
        assert before[-1] != after[-1]
        capsys.readouterr()
        assert image.ensure_image(client, gpu=runtime.setup.gpu) == edited
        assert capsys.readouterr().err == ""
    finally:
        client.images.remove(edited)


def test_a_failed_installation_gives_pips_reason(client, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "file:///no-index")
    monkeypatch.setenv("TORCH_INDEX_URL", "file:///no-torch")
    with pytest.raises(RunError, match=r"(?s)file:///no-torch.*No matching distribution found for grpcio=="):
        image.ensure_image(client, gpu=False)
