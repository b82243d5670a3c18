import numpy as np
import pytest
import torch

from gossiplab_node.config.data import DataConfig
from gossiplab_node.errors import InputError
from gossiplab_node.tasks import dataset as module
from gossiplab_node.tasks.dataset import Dataset

PIXELS = (np.random.default_rng(0).integers(256, size=(60, 16, 16, 3)) // [1, 2, 4]).astype(np.uint8)


def dataset(folder, nodes=4, device="cpu", **config):
    return Dataset(folder, DataConfig(**config), nodes, 0, torch.device(device))


def ids(batches):
    return [int(x) for inputs, _ in batches for x in inputs.flatten()]


@pytest.fixture
def images(prepared):
    return prepared(PIXELS, np.arange(60))


def test_a_batch_does_not_depend_on_earlier_calls(numbered):
    used = dataset(numbered)
    seen = {(n, s, b): ids([used.batch(n, s, b)]) for s in range(12) for n in (0, 3) for b in (50, 7)}
    for arguments, expected in seen.items():
        assert ids([dataset(numbered).batch(*arguments)]) == expected


def test_each_pass_covers_the_shard_in_full_batches_and_a_new_order(numbered):
    data = dataset(numbered)
    batches = [data.batch(1, step, 50) for step in range(12)]
    assert all(len(set(ids([batch]))) == 50 for batch in batches)
    assert len(set(ids(batches[:5]))) == 250
    assert set(ids(batches[:6])) == set(ids(batches[6:])) == set(data.split.shards[1])
    assert ids(batches[:6]) != ids(batches[6:])
    assert torch.cat([labels for _, labels in batches]).tolist() == data.split.labels[ids(batches)].tolist()


def test_a_small_shard_is_used_whole(numbered):
    data = dataset(numbered, nodes=200)
    assert sorted(ids([data.batch(5, 9, 32)])) == sorted(data.split.shards[5])


def test_images_are_standardized_alike_for_training_and_testing(images):
    data = dataset(images, nodes=1)
    inputs, labels = data.batch(0, 0, 60)
    expected = ((PIXELS - PIXELS.mean((0, 1, 2))) / PIXELS.std((0, 1, 2))).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(inputs, expected[labels], atol=1e-5)
    assert (inputs.dtype, labels.dtype, data.input_shape) == (torch.float32, torch.int64, (3, 16, 16))
    assert inputs.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(next(data.evaluation("test", 20))[0], inputs[labels.argsort()][:20])


def test_float_images_are_used_as_they_are(prepared):
    given = np.random.default_rng(0).normal(5, 3, (30, 2, 6, 7)).astype(np.float32)
    inputs, labels = dataset(prepared(given, np.arange(30))).batch(0, 0, 5)
    assert np.array_equal(inputs, given[labels])


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
def test_evaluation_parts(numbered, monkeypatch, kept_bytes):
    monkeypatch.setattr(module, "_KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(module, "TRAIN_SAMPLE", 300)
    data = dataset(numbered, validation=0.25)
    assert ids(data.evaluation("test", 7)) == list(range(20))
    assert ids(data.evaluation("validation", 64)) == data.split.validation.tolist()
    sample = ids(data.evaluation("train", 64))
    assert sample == ids(data.evaluation("train", 1000))
    assert len(set(sample)) == 300
    assert set(sample) < set(np.concatenate(data.split.shards))
    assert list(dataset(numbered).evaluation("validation", 64)) == []


def test_augmentation_follows_the_global_generator_and_spares_evaluation(images):
    data = dataset(images, augment=True)

    def draw(seed):
        torch.manual_seed(seed)
        return data.batch(0, 0, 15)[0]

    assert torch.equal(draw(1), draw(1))
    assert not torch.equal(draw(1), draw(2))
    assert torch.equal(
        next(data.evaluation("train", 60))[0], next(dataset(images).evaluation("train", 60))[0]
    )


def test_only_images_are_augmented(numbered):
    with pytest.raises(InputError, match="needs images"):
        dataset(numbered, augment=True)


def test_under_transforms_every_node_sees_all_images_its_own_way(images):
    data = dataset(images, nodes=40, partition="transforms")
    views = [next(data.evaluation("train", 60))[0]]
    assert torch.equal(views[0], next(dataset(images).evaluation("train", 60))[0])
    for node in range(40):
        inputs, labels = data.batch(node, 0, 60)
        assert sorted(labels.tolist()) == list(range(60))
        views.append(inputs[labels.argsort()])
    assert torch.pdist(torch.stack(views).flatten(1), p=float("inf")).min() > 0.01


@pytest.mark.parametrize(
    "inputs", [PIXELS, PIXELS[..., 0], PIXELS.reshape(60, -1) / 7], ids=["rgb", "grey", "floats"]
)
def test_a_batch_in_numpy_is_the_same_batch(prepared, inputs):
    folder = prepared(inputs, np.arange(60))
    for config in [{}, {"augment": True}, {"partition": "transforms"}][: 1 if inputs.ndim == 2 else 3]:
        data = dataset(folder, **config)
        for step in range(5):
            torch.manual_seed(step)
            expected = data.batch(1, step, 7)
            torch.manual_seed(step)
            found = tuple(map(torch.from_numpy, data.batch_arrays(1, step, 7)))
            torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.gpu
def test_a_gpu_gets_the_same_batches(images):
    on_cpu, on_gpu = (dataset(images, 12, device, partition="transforms") for device in ("cpu", "cuda"))
    for node in range(12):
        inputs, labels = on_cpu.batch(node, 3, 16)
        torch.testing.assert_close(
            on_gpu.batch(node, 3, 16), (inputs.cuda(), labels.cuda()), atol=1e-4, rtol=0
        )
    assert dataset(images, device="cuda", augment=True).batch(0, 0, 8)[0].is_cuda


@pytest.mark.parametrize(("first", "is_exact"), [(0, True), (2**24, False), (-(2**40), False)])
def test_integers_stay_integers(prepared, first, is_exact):
    data = dataset(prepared(first + np.arange(60), np.arange(60)))
    assert (data.input_type, data.exact_in_float32) == ("int64", is_exact)
    for inputs, labels in data.batch(1, 0, 7), *data.evaluation("test", 9), *data.evaluation("train", 60):
        assert inputs.dtype == torch.int64
        assert torch.equal(inputs[:, 0], first + labels)
    assert data.batch_arrays(1, 0, 7)[0].dtype == np.float32


def test_integer_images_can_be_augmented_and_transformed(prepared):
    given = PIXELS.transpose(0, 3, 1, 2)
    batches = []
    for kind in np.int32, np.float32:
        data = dataset(prepared(given.astype(kind), np.arange(60)), partition="transforms", augment=True)
        torch.manual_seed(0)
        batches.append(data.batch(1, 0, 7))
    torch.testing.assert_close(*batches, rtol=0, atol=0)
