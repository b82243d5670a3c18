"""Builds the compressor that a section describes."""

from collections.abc import Sequence

import torch

from gossiplab_node.compression.composed import Quantized, Sparsified
from gossiplab_node.compression.compressor import Compressor
from gossiplab_node.compression.low_rank import LowRank
from gossiplab_node.compression.plugin import PluginCompressor
from gossiplab_node.compression.positions import LIMIT
from gossiplab_node.compression.quantizers import Exact, Qsgd, Quantizer, Sign
from gossiplab_node.compression.selectors import RandK, TopK
from gossiplab_node.config.compression import COMPOSED, CompressorConfig
from gossiplab_node.errors import InputError
from gossiplab_node.plugins import is_plugin


def build_compressor(config: CompressorConfig, shapes: Sequence[torch.Size]) -> Compressor:
    """`shapes` are the model's tensors, in the order of its flat vector."""
    shapes = [shape for shape in map(torch.Size, shapes) if shape.numel()]
    size = sum(shape.numel() for shape in shapes)
    if not 0 < size < LIMIT // 2:
        raise InputError(f"a compressor takes 1 to {LIMIT // 2 - 1:,} values, but the model has {size:,}")
    if config.name == "low_rank":
        return LowRank(shapes, config.rank)
    sizes = [size] if config.scope == "model" else [shape.numel() for shape in shapes]
    if is_plugin(config.name):
        return PluginCompressor(config, sizes)
    selection, rounding = COMPOSED[config.name]
    if selection == "all":
        return Quantized(size, _quantizer(rounding, sizes, config.levels))
    selector = TopK(sizes, config.ratio) if selection == "topk" else RandK(sizes, config.ratio)
    return Sparsified(selector, _quantizer(rounding, selector.counts, config.levels))


def _quantizer(name: str, counts: list[int], levels: int) -> Quantizer:
    if name == "qsgd":
        return Qsgd(counts, levels)
    return Sign(counts) if name == "sign" else Exact(counts)
