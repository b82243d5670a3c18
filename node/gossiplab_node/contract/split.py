"""Deals a training set's samples to the nodes.

No shard is empty. Under every partition but `transforms`, each sample is in exactly one shard or is held out.
"""

import heapq
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gossiplab_node.config.data import DataConfig, PartitionConfig
from gossiplab_node.contract.class_names import CLASS_NAMES
from gossiplab_node.contract.prepared import Description, map_array
from gossiplab_node.errors import InputError
from gossiplab_node.seeds import derive_seed

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Split:
    shards: list[Indices]
    """Each node's samples, as indices into the training set."""
    validation: Indices
    """The held-out samples. They depend on the seed, but not on the partition or the number of nodes."""
    labels: Indices
    """Of the whole training set."""
    classes: int
    class_names: tuple[str, ...] = ()
    """The name of each class, or nothing if the data gave only their numbers."""

    @classmethod
    def make(cls, folder: Path, config: DataConfig, nodes: int, seed: int) -> Self:
        description, labels = Description.read(folder), map_array(folder, "y_train")
        _check_images(config, description)
        drawn = _hold_out(description.train_size, config.validation, seed)
        validation = np.concatenate([drawn, np.arange(description.train_size, len(labels))])
        kept = np.delete(np.arange(len(labels)), validation)
        random = np.random.default_rng(derive_seed(seed, "partition"))
        shards = _deal(kept, labels, config.partition, nodes, random)
        names = CLASS_NAMES.get(config.name, description.class_names)
        return cls(shards, validation, labels, description.classes, names)

    def steps_per_epoch(self, batch_size: int) -> float:
        """The steps of one pass over a shard of the mean size, and at least 1."""
        return max(1.0, fmean(map(len, self.shards)) / batch_size)

    def class_counts(self) -> NDArray[np.int64]:
        """How many samples of each class each node holds: nodes x classes."""
        return np.array([np.bincount(self.labels[shard], minlength=self.classes) for shard in self.shards])


def _check_images(config: DataConfig, description: Description) -> None:
    """Here, since every run's split is made once before any worker starts."""
    needs = {
        "the transforms partition": config.partition.name == "transforms",
        "`data.augment`": config.augments,
    }
    for subject, is_asked in needs.items():
        if is_asked and not description.has_images:
            raise InputError(f"{subject} needs images, but the samples have shape {description.input_shape}")


def _hold_out(samples: int, share: float, seed: int) -> Indices:
    count = round(share * samples)
    if share and not 0 < count < samples:
        raise InputError(
            f"`data.validation: {share:g}` holds out {count} of the {samples} training samples; "
            "both parts need at least one"
        )
    return np.sort(
        np.random.default_rng(derive_seed(seed, "validation")).choice(samples, count, replace=False)
    )


def _deal(
    samples: Indices, labels: Indices, config: PartitionConfig, nodes: int, random: np.random.Generator
) -> list[Indices]:
    if config.name == "transforms":
        return [samples] * nodes
    if nodes > len(samples):
        raise InputError(
            f"{nodes} nodes cannot share {len(samples)} training samples: each needs at least one"
        )
    if config.name == "iid":
        return np.array_split(random.permutation(samples), nodes)
    by_label = samples[np.argsort(labels[samples], kind="stable")]
    if config.name == "sorted":
        return np.array_split(by_label, nodes)
    if config.name == "shards":
        return _draw_slices(by_label, config.per_node, nodes, random)
    classes = np.split(by_label, np.flatnonzero(np.diff(labels[by_label])) + 1)
    return _fill_smallest(_dirichlet(classes, config.alpha, nodes, random), random)


def _draw_slices(by_label: Indices, per_node: int, nodes: int, random: np.random.Generator) -> list[Indices]:
    """The "pathological" split of McMahan et al. (2017)."""
    if nodes * per_node > len(by_label):
        raise InputError(
            f"{len(by_label)} training samples are too few for {per_node} slices on each of {nodes} nodes; "
            "lower `data.partition.per_node` or `nodes`"
        )
    slices = np.array_split(by_label, nodes * per_node)
    hands = random.permutation(len(slices)).reshape(nodes, per_node)
    return [np.concatenate([slices[index] for index in hand]) for hand in hands]


def _dirichlet(
    classes: list[Indices], alpha: float, nodes: int, random: np.random.Generator
) -> list[Indices]:
    """Splits each class in shares drawn from Dir(alpha)."""
    owners = []
    for members in classes:
        # One random offset rounds all the cuts, so that rounding favours no node when shares are tiny.
        positions = (np.arange(len(members)) + random.random()) / len(members)
        cuts = np.cumsum(random.dirichlet(np.full(nodes, alpha)))[:-1]
        owners.append(random.permutation(np.searchsorted(cuts, positions, side="right")))
    owner = np.concatenate(owners)
    by_owner = np.concatenate(classes)[np.argsort(owner, kind="stable")]
    return np.split(by_owner, np.cumsum(np.bincount(owner, minlength=nodes))[:-1])


def _fill_smallest(shards: list[Indices], random: np.random.Generator) -> list[Indices]:
    """Moves single samples from the largest shards until each has two, the least that BatchNorm trains on.

    Drawing again until no shard is empty, as is often done, never ends for a small alpha and many nodes.
    """
    least = min(2, sum(map(len, shards)) // len(shards))
    largest = [(-len(shard), node) for node, shard in enumerate(shards)]
    heapq.heapify(largest)
    for node in range(len(shards)):
        while len(shards[node]) < least:
            donor = largest[0][1]
            position = random.integers(len(shards[donor]))
            shards[node] = np.append(shards[node], shards[donor][position])
            shards[donor] = np.delete(shards[donor], position)
            heapq.heapreplace(largest, (-len(shards[donor]), donor))
    return shards
