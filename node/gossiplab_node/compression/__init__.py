"""Compression operators and their bit-level codecs."""

from gossiplab_node.compression.build import build_compressor
from gossiplab_node.compression.compressor import Compressor, NonFiniteError
from gossiplab_node.compression.floats import pack_floats, unpack_floats
from gossiplab_node.compression.plugin import Codec
from gossiplab_node.compression.streams import Payload
from gossiplab_node.compression.updates import Update

__all__ = [
    "Codec",
    "Compressor",
    "NonFiniteError",
    "Payload",
    "Update",
    "build_compressor",
    "pack_floats",
    "unpack_floats",
]
