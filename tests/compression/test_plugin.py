import pytest
import torch

from gossiplab_node.compression import build_compressor
from gossiplab_node.config.compression import CompressorConfig
from gossiplab_node.errors import InputError, PeerError

SOURCE = """
import torch
from gossiplab_node.compression import Codec

class Nothing(Codec):
    def encode(self, values): return b""
    def decode(self, payload, count): return torch.full([count], float(count))
    def contraction(self, count): return self.config.ratio

class NoDecode(Codec):
    def encode(self, values): return b""

class NoBytes(Nothing):
    def encode(self, values): return values

class Short(Nothing):
    def decode(self, payload, count): return torch.zeros(1)

class Broken(Nothing):
    def decode(self, payload, count): return 1 / 0

def function(values): return values
"""


@pytest.fixture
def build(tmp_path):
    (file := tmp_path / "my.py").write_text(SOURCE)
    return lambda name, **keys: build_compressor(
        CompressorConfig(name=f"{file}:{name}", **keys), [(2,), (3,)]
    )


@pytest.mark.parametrize(("scope", "seen"), [("model", [5] * 5), ("tensor", [2, 2, 3, 3, 3])])
def test_a_codec_sees_blocks_and_its_section(build, scope, seen):
    compressor, target = build("Nothing", scope=scope, ratio=0.3), torch.zeros(5)
    payload = compressor.encode(torch.ones(5))
    compressor.decode(payload).add_to(target)
    assert len(payload) > 0
    assert target.tolist() == seen
    assert compressor.contraction == 0.3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("function", "must be a subclass"),
        ("NoDecode", "defines `encode` and `decode`"),
        ("NoBytes", "must return bytes, not Tensor"),
        ("Short", "must return 5 values, not 1"),
    ],
)
def test_mistakes_are_named(build, name, message):
    with pytest.raises(InputError, match=message):
        build(name).compress(torch.ones(5))


def test_a_peer_is_blamed_only_for_what_it_sent(build):
    compressor = build("Broken")
    with pytest.raises(ZeroDivisionError):
        compressor.compress(torch.ones(5))
    with pytest.raises(PeerError, match="ZeroDivisionError"):
        compressor.decode(b"\0")
