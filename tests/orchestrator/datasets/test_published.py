import gzip
import hashlib
import io
import pickle
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from gossiplab.datasets.published import PUBLISHED, Cifar, Download, Idx
from gossiplab_node.config.data import DATASETS
from gossiplab_node.errors import InputError, RunError

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(256, size=(3, 28, 28), dtype=np.uint8)
PLANES = RANDOM.integers(256, size=(3, 3072), dtype=np.uint8)
LABELS = np.array([7, 0, 9], np.uint8)


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """Serves its `files` on loopback, and lists the paths that were asked for in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.asked.append(self.path)
            if (content := http.files.get(self.path[1:])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.files, http.asked, http.url = {}, [], f"http://127.0.0.1:{http.server_port}/"
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield http
        http.shutdown()


@pytest.fixture
def mnist(server, monkeypatch):
    for part in "train", "t10k":
        for kind, array in ("images-idx3", GREY), ("labels-idx1", LABELS):
            header = bytes([0, 0, 8, array.ndim]) + b"".join(n.to_bytes(4) for n in array.shape)
            server.files[f"{part}-{kind}-ubyte.gz"] = gzip.compress(header + array.tobytes())
    published = Idx("MNIST/raw", server.url, tuple(map(md5, server.files.values())), (3, 3))
    monkeypatch.setitem(PUBLISHED, "mnist", published)
    return published


def test_every_name_has_a_source():
    assert tuple(PUBLISHED) == DATASETS


def test_files_are_downloaded_once(mnist, server, load, tmp_path):
    _, arrays = load("mnist")
    assert np.array_equal(arrays["x_train"][..., 0], GREY)
    assert np.array_equal(arrays["y_test"], LABELS)
    mnist.read([tmp_path / "data"])
    assert len(server.asked) == 4


def test_files_that_are_there_are_used(mnist, server, load, tmp_path):
    (raw := tmp_path / "data/MNIST/raw").mkdir(parents=True)
    for name, content in server.files.items():
        (raw / name.removesuffix(".gz")).write_bytes(gzip.decompress(content))
    assert np.array_equal(load("mnist")[1]["y_train"], LABELS)
    assert server.asked == []
    (raw / "t10k-images-idx3-ubyte").write_bytes(b"<html>")
    with pytest.raises(InputError, match="t10k-images-idx3-ubyte is damaged"):
        mnist.read([tmp_path / "data"])


def test_a_changed_download_is_not_kept(mnist, server, load, tmp_path):
    server.files["train-images-idx3-ubyte.gz"] += b"!"
    with pytest.raises(RunError, match="MD5"):
        load("mnist")
    assert list(tmp_path.glob("data/MNIST/raw/*")) == []


def test_a_failed_download_says_which_files_go_where(mnist, server, load, tmp_path):
    names = list(server.files)
    server.files.clear()
    with pytest.raises(RunError) as failure:
        load("mnist")
    assert all(
        f"{server.url}{name} -> {tmp_path}/data/MNIST/raw/{name}" in str(failure.value) for name in names
    )
    assert len(server.asked) == 1


def cifar(server, classes=10, archive=b"", pickled=b""):
    download = Download("cifar.tar.gz", md5(archive), server.url)
    return Cifar(classes, download, "bin", "py", dict.fromkeys(["train", "test"], (3, md5(pickled))))


def assert_is_the_cifar(arrays):
    assert np.array_equal(arrays.x_train[:, 1, 2], PLANES[:, 34::1024])
    assert np.array_equal(arrays.y_test, LABELS)


@pytest.mark.parametrize(("classes", "labels"), [(10, [LABELS]), (100, [LABELS // 5, LABELS])])
def test_cifar_is_read_from_its_archive(server, tmp_path, classes, labels):
    records, archive = np.column_stack([*labels, PLANES]).tobytes(), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in "bin/test.bin", "bin/readme.html", "bin/train.bin":
            member = tarfile.TarInfo(name)
            member.size = len(records)
            tar.addfile(member, io.BytesIO(records))
    server.files["cifar.tar.gz"] = archive.getvalue()
    assert_is_the_cifar(cifar(server, classes, archive.getvalue()).read([tmp_path]))


def test_a_pickle_needs_its_checksum_and_may_hold_only_arrays(server, tmp_path):
    def read(content, expected):
        (tmp_path / "py").mkdir(exist_ok=True)
        for name in "train", "test":
            (tmp_path / "py" / name).write_bytes(content)
        return cifar(server, pickled=expected).read([tmp_path])

    # The published files name numpy's module as it was then.
    batch = pickle.dumps({"data": PLANES, "labels": LABELS.tolist()}, 3).replace(
        b"numpy._core", b"numpy.core"
    )
    assert_is_the_cifar(read(batch, batch))
    with pytest.raises(InputError, match="MD5"):
        read(batch, b"another")
    with pytest.raises(InputError, match=r"asks for builtins\.print"):
        read(pickle.dumps(print), pickle.dumps(print))


@pytest.mark.parametrize(
    ("name", "first_labels", "mean"),
    [("mnist", [5, 0, 4, 1, 9], [0.1307]), ("cifar10", [6, 9, 9, 4, 1], [0.4914, 0.4822, 0.4465])],
)
def test_the_real_files_give_the_known_figures(real_folders, name, first_labels, mean):
    if not PUBLISHED[name].is_present(real_folders):
        pytest.skip(f"{name} is not on disk; `gossiplab data {name}` fetches it")
    arrays = PUBLISHED[name].read(real_folders)
    assert arrays.y_train[:5].tolist() == first_labels
    assert arrays.x_train.mean(axis=0).mean(axis=(0, 1)) / 255 == pytest.approx(mean, abs=1e-4)
