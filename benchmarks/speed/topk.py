"""Times the top 1% of a trained update of ResNet18 with each tensor as a block, by ../codecs.py's method."""

import json
import runpy
from pathlib import Path

import torch

from gossiplab_node.compression import build_compressor
from gossiplab_node.config.compression import CompressorConfig

codecs, cpu = runpy.run_path(str(Path(__file__).parent.parent / "codecs.py")), torch.device("cpu")
torch.manual_seed(0)
vector, shapes = codecs["trained_update"]("resnet18", cpu)
compressor = build_compressor(CompressorConfig(name="sign_topk", scope="tensor"), shapes)
compress = codecs["milliseconds"](lambda: compressor.compress(vector), cpu)
print(json.dumps({"compress": compress, "topk": codecs["topk_milliseconds"](vector)}))
