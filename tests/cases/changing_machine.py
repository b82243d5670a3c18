"""A deep model whose worker dies once, and comes back on the other kind of processor."""

import os
import signal
from pathlib import Path

import torch
from torch import nn


class Deep(nn.Sequential):
    def __init__(self, input_shape, classes, has_bf16, marker=None):
        layers = [nn.Conv2d(1 if i == 0 else 4, 4, 3, padding=1) for i in range(5)]
        super().__init__(*layers, nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(256, classes))
        self.marker = marker and Path(marker)
        moved = bool(self.marker and self.marker.exists())
        capabilities = dict(torch.cpu.get_capabilities()) | {"avx512_bf16": has_bf16 != moved}
        torch.cpu.get_capabilities = lambda: capabilities

    def forward(self, x):
        if self.marker and self[5].num_batches_tracked == 7 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(x)
