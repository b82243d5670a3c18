import numpy as np
import pytest

from gossiplab_node.config.data import DataConfig
from gossiplab_node.contract.split import Split
from gossiplab_node.errors import InputError


def split(folder, partition, nodes, seed=0, validation=0):
    return Split.make(folder, DataConfig(partition=partition, validation=validation), nodes, seed)


def dirichlet(alpha):
    return {"name": "dirichlet", "alpha": alpha}


@pytest.mark.parametrize("nodes", [1, 7, 451])
@pytest.mark.parametrize("partition", ["iid", "sorted", "shards", *map(dirichlet, [1e-6, 0.1, 1, 1e6])])
def test_every_sample_is_in_one_shard_or_held_out(numbered, partition, nodes):
    made = split(numbered, partition, nodes, validation=0.1)
    assert len(made.shards) == nodes
    assert min(map(len, made.shards)) >= 2
    assert len(made.validation) == 100
    assert sorted(np.concatenate([*made.shards, made.validation])) == list(range(1003))
    assert made.class_counts().sum(axis=1).tolist() == [len(shard) for shard in made.shards]


def test_dirichlet_ends_with_as_many_nodes_as_samples(numbered):
    assert {len(shard) for shard in split(numbered, dirichlet(0.01), 1003).shards} == {1}


@pytest.mark.parametrize("partition", ["iid", "shards", "dirichlet"])
def test_the_seed_decides(numbered, partition):
    first, again, other = (np.concatenate(split(numbered, partition, 8, seed).shards) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_validation_is_the_same_for_any_partition(numbered):
    one, other = split(numbered, "iid", 3, validation=0.2), split(numbered, "sorted", 9, validation=0.2)
    assert np.array_equal(one.validation, other.validation)


def test_sorted_is_stable(prepared):
    made = split(prepared(np.arange(6.0), np.array([1, 0, 2, 0, 1, 0])), "sorted", 3)
    assert [shard.tolist() for shard in made.shards] == [[1, 3], [5, 0], [4, 2]]
    assert made.class_counts().tolist() == [[2, 0, 0], [1, 1, 0], [0, 1, 1]]


def test_shards_limit_a_nodes_classes(prepared):
    made = split(prepared(np.arange(600.0), np.arange(600) % 10), {"name": "shards", "per_node": 3}, 20)
    assert (made.class_counts() > 0).sum(axis=1).max() == 3


@pytest.mark.parametrize("alpha", [0.1, 1, 10])
def test_dirichlet_shares_have_the_distributions_variance(prepared, alpha):
    made = split(prepared(np.arange(200_000.0), np.arange(200_000) % 400), dirichlet(alpha), 5)
    assert (made.class_counts() / 500).var() == pytest.approx(0.2 * 0.8 / (5 * alpha + 1), rel=0.15)


@pytest.mark.parametrize(
    ("partition", "nodes", "validation", "message"),
    [
        ("iid", 1004, 0, "1004 nodes cannot share 1003"),
        ("shards", 600, 0, "per_node"),
        ("iid", 2, 1e-5, "holds out 0"),
        ("transforms", 2, 0, "needs images"),
    ],
)
def test_impossible_splits_are_refused(numbered, partition, nodes, validation, message):
    with pytest.raises(InputError, match=message):
        split(numbered, partition, nodes, validation=validation)
