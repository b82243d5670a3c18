import numpy as np
import torch

from gossiplab_node.tasks.augment import crop_and_flip


def test_it_draws_exactly_the_162_crops_and_mirror_images():
    image = np.random.default_rng(0).integers(1, 256, (32, 32, 3), np.uint8)
    padded = np.pad(image, ((4, 4), (4, 4), (0, 0)))
    crops = [padded[top : top + 32, left : left + 32] for top in range(9) for left in range(9)]
    torch.manual_seed(0)
    drawn = crop_and_flip(torch.from_numpy(image).expand(2500, -1, -1, -1)).numpy()
    assert {one.tobytes() for one in drawn} == {c[:, ::way].tobytes() for c in crops for way in (1, -1)}


def test_each_image_stays_in_its_place():
    images = torch.arange(1, 9.0).view(8, 1, 1, 1).expand(8, 16, 24, 1)
    assert torch.equal(crop_and_flip(images)[:, 8, 12], images[:, 8, 12])
