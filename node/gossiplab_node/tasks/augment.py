"""The usual CIFAR augmentation (He et al., 2016), on a whole batch at once and on the batch's device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def crop_and_flip(images: Tensor) -> Tensor:
    """Shifts each of (batch, height, width, channels) at random, filling in zeros, and mirrors half of them.

    The shift is up to an eighth of the shorter side either way: 4 pixels for CIFAR. Draws come from torch's
    global generator for the images' device.
    """
    count, height, width, _ = images.shape
    pad, device = min(height, width) // 8, images.device
    top, left = torch.randint(2 * pad + 1, (2, count), device=device)
    mirrored = torch.randint(2, (count,), device=device)
    padded = F.pad(images, (0, 0, pad, pad, pad, pad))
    # Every possible crop, as a view: (mirrored, image, top, left, height, width, channels).
    crops = torch.stack([padded, padded.flip(2)]).unfold(2, height, 1).unfold(3, width, 1).movedim(4, -1)
    return crops[mirrored, torch.arange(count, device=device), top, left]
