"""ResNet-20 on one core as tutorials train it, with a DataLoader and torchvision: `plain_cifar.py STEPS DATA`."""

import itertools
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from softmax import report
from torchvision import transforms

from gossiplab_node.config.model import ModelConfig
from gossiplab_node.models import build_model

BATCH = 128


class Images(torch.utils.data.Dataset):
    def __init__(self, data: Path) -> None:
        self._pixels, self._labels = np.load(data / "x_train.npy"), np.load(data / "y_train.npy")
        self._transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize([0.49, 0.48, 0.45], [0.25, 0.24, 0.26]),
            ]
        )

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self._transform(Image.fromarray(self._pixels[index])), int(self._labels[index])


torch.set_num_threads(1)
model = build_model(ModelConfig(name="resnet20"), (3, 32, 32), 10)
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
loader = torch.utils.data.DataLoader(Images(Path(sys.argv[2])), BATCH, shuffle=True)
start = time.perf_counter()
for inputs, labels in itertools.islice(loader, int(sys.argv[1])):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(inputs), labels).backward()
    optimizer.step()
report(time.perf_counter() - start)
