"""ResNet-20 as tutorials train it, with a DataLoader and torchvision, in one thread of each of some processes."""

import argparse
import itertools
import multiprocessing
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from softmax import report
from torchvision import transforms

from gossiplab_node.config.model import ModelConfig
from gossiplab_node.contract.prepared import Description
from gossiplab_node.models import build_model


class Images(torch.utils.data.Dataset):
    def __init__(self, data: Path) -> None:
        self._pixels, self._labels = np.load(data / "x_train.npy"), np.load(data / "y_train.npy")
        pixels = Description.read(data)
        self._transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(np.divide(pixels.mean, 255), np.divide(pixels.std, 255)),
            ]
        )

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self._transform(Image.fromarray(self._pixels[index])), int(self._labels[index])


def accuracy(model: torch.nn.Module, data: Path, device: str) -> float:
    inputs, labels = (torch.from_numpy(np.load(data / f"{name}_test.npy")) for name in "xy")
    with torch.no_grad():
        outputs = [model.eval()(batch.permute(0, 3, 1, 2).to(device)) for batch in inputs.split(100)]
    return float((torch.cat(outputs).argmax(1).cpu() == labels).float().mean())


def work(rank: int, together: Barrier, options: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(options.seed + rank)
    device = "cpu" if options.device == "cpu" else f"cuda:{rank % torch.cuda.device_count()}"
    torch.backends.cudnn.benchmark = True
    model = build_model(ModelConfig(name="resnet20"), (3, 32, 32), 10).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)
    loader = torch.utils.data.DataLoader(Images(options.data), options.batch, shuffle=True, drop_last=True)
    together.wait()
    start = time.perf_counter()
    for inputs, labels in itertools.islice(
        itertools.chain.from_iterable(itertools.repeat(loader)), options.steps
    ):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        schedule.step()
    loss.item()  # waits for a GPU
    together.wait()
    seconds = time.perf_counter() - start
    if rank == 0:
        report(seconds, **{"accuracy": accuracy(model, options.data, device)} if options.evaluate else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for name, default in ("steps", 30), ("batch", 128), ("processes", 1), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--evaluate", action="store_true")
    options = parser.parse_args()
    together = multiprocessing.get_context("fork").Barrier(options.processes)
    # If one process fails, this ends the others.
    torch.multiprocessing.start_processes(work, (together, options), options.processes, start_method="fork")


if __name__ == "__main__":
    main()
