import numpy as np
import pytest
import torch
from torch import nn

from gossiplab_node.config.model import IMAGE_MODELS, MODELS, ModelConfig
from gossiplab_node.errors import InputError
from gossiplab_node.models import build_model

CIFAR = (3, 32, 32)


def build(name, shape=CIFAR, classes=10, **options):
    return build_model(ModelConfig(name=name, options=options), shape, classes)


@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 28, 28), CIFAR, (3, 37, 50)])
@pytest.mark.parametrize("name", MODELS)
def test_every_model_fits_every_image_size(name, shape):
    with torch.device("meta"):
        assert build(name, shape, 7)(torch.empty(2, *shape)).shape == (2, 7)


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [
        ("lenet5", 548_190, 0),
        ("mobilenetv2", 2_279_368, 0),
        ("resnet18", 11_176_832, 0),
        ("vgg16", 33_630_016, 0),
        ("resnet50", 23_501_951, 1),  # The thesis counts non-zeros.
        ("tinyyolov2", 6_303_568, 944),
    ],
)
def test_weights_are_as_many_as_in_the_thesis(name, published, tolerance):
    with torch.device("meta"):
        count = sum(p.numel() for key, p in build(name).named_parameters() if key.endswith("weight"))
    assert abs(count - published) <= tolerance


def test_resnet20_has_its_size():
    assert sum(p.numel() for p in build("resnet20").parameters()) == 272_474


def test_softmax_starts_at_zero():
    state = build("softmax", (1, 28, 28)).state_dict()
    assert {key: tuple(value.shape) for key, value in state.items()} == {"weight": (10, 784), "bias": (10,)}
    assert not any(value.any() for value in state.values())


@pytest.mark.parametrize("name", ["mlp", "cnn", "lenet5", "resnet20", "mobilenetv2"])
def test_a_model_still_trains_with_half_its_channels(name):
    pruning = pytest.importorskip("torch_pruning")
    model, inputs = build(name), torch.randn(2, *CIFAR)
    before = sum(p.numel() for p in model.parameters())
    head = [layer for layer in model.modules() if isinstance(layer, nn.Linear)][-1]
    importance = pruning.importance.MagnitudeImportance()
    pruning.pruner.MagnitudePruner(model, inputs, importance, pruning_ratio=0.5, ignored_layers=[head]).step()
    outputs = model.train()(inputs)
    outputs.square().sum().backward()
    assert outputs.shape == (2, 10)
    assert sum(p.numel() for p in model.parameters() if p.grad is not None) in range(1, int(0.51 * before))


@pytest.mark.parametrize(("hidden", "widths"), [(5, [5, 10]), ([6, 7], [6, 7, 10])])
def test_options_reach_the_builder(hidden, widths):
    assert [m.out_features for m in build("mlp", hidden=hidden) if isinstance(m, nn.Linear)] == widths


@pytest.mark.parametrize(
    ("options", "message"), [({"hiden": 3}, "did you mean `hidden`"), ({"hidden": 0}, r"options\.hidden")]
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        build("mlp", **options)


@pytest.mark.parametrize(
    ("shape", "advice"),
    [((20,), "use softmax"), ((28, 28), "add a channel"), ((32, 32, 3), "channels first")],
)
def test_convolutions_need_images(shape, advice):
    for name in IMAGE_MODELS:
        with pytest.raises(InputError, match=advice):
            build(name, shape)


OWN = """
from torch import nn

class Net(nn.Module):
    def __init__(self, input_shape, classes, width=2):
        super().__init__()
        self.conv, self.head = nn.Conv2d(input_shape[0], width, 1), nn.Linear(width * 16, classes)

    def forward(self, x):
        x -= 1
        return self.head(self.conv(x).view(len(x), -1))

def nothing(input_shape, classes):
    pass
"""


def test_a_users_model_may_view_and_overwrite_its_input(run, tmp_path):
    (tmp_path / "my.py").write_text(OWN)
    images = np.random.default_rng(0).normal(size=(40, 3, 4, 4))
    np.savez(
        tmp_path / "colour.npz",
        x_train=images,
        y_train=np.arange(40) % 10,
        x_test=images,
        y_test=np.arange(40) % 10,
    )
    model = {"name": f"{tmp_path}/my.py:Net", "options": {"width": 5}}
    train = {"steps": 3, "lr": 0, "eval_every": 1}
    finished = run(
        {
            "nodes": 1,
            "model": model,
            "data": str(tmp_path / "colour.npz"),
            "algorithm": "local",
            "train": train,
        }
    )
    assert len({row["test_loss"] for row in finished.table("metrics")}) == 1


def test_a_users_mistakes_are_named(tmp_path):
    (tmp_path / "my.py").write_text(OWN)
    with pytest.raises(InputError, match="returned NoneType"):
        build(f"{tmp_path}/my.py:nothing")
    with pytest.raises(InputError, match="unexpected keyword argument 'depth'"):
        build(f"{tmp_path}/my.py:Net", depth=3)
