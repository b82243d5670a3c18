import numpy as np
import pytest
import torch
from scipy.fft import dctn

from gossiplab_node.compression.basis import CosineBasis, spatial_axes
from gossiplab_node.models.convolutional import cnn
from gossiplab_node.models.dense import mlp, softmax

CPU = torch.device("cpu")
SHAPES = [(4, 3 * 9 * 11), (4,), (5, 2, 3, 3), (0, 3, 3), (6, 5, 1, 1), (2, 6 * 4), (3, 2, 7), (), (2, 2)]


def sizes(shapes):
    return [torch.Size(shape) for shape in shapes]


@pytest.mark.parametrize(
    ("model", "input_shape", "axes"),
    [
        (softmax, (1, 28, 28), [(28, 28)]),
        (softmax, (3, 32, 32), [(3, 32, 32)]),
        (softmax, (784,), [()]),
        (softmax, (2, 16000), [()]),
        (mlp, (1, 8, 8), [(8, 8), ()]),
        (cnn, (1, 28, 28), [(3, 3), (3, 3), (7, 7)]),
    ],
)
def test_the_spatial_axes_of_a_model_are_found_from_its_shapes(model, input_shape, axes):
    shapes = [parameter.shape for parameter in model(input_shape, 10).parameters()]
    found = list(spatial_axes(shapes, input_shape))
    assert found[::2] == axes
    assert not any(found[1::2])  # the biases


@pytest.mark.parametrize(
    ("shape", "input_shape", "sides"),
    [((4, 297), (3, 9, 11), (3, 9, 11)), ((5, 2, 3, 4), (2, 8, 8), (3, 4)), ((3, 2, 7), (2, 50), (7,))],
)
def test_the_coefficients_are_scipys_and_stand_frequency_by_frequency(shape, input_shape, sides):
    vector = torch.randn(shape, generator=torch.Generator().manual_seed(0)).view(-1)
    rows = dctn(vector.numpy().reshape(-1, *sides), axes=range(1, len(sides) + 1), norm="ortho")
    ours = CosineBasis(sizes([shape]), input_shape, CPU).analyse(vector)
    np.testing.assert_allclose(ours, np.moveaxis(rows, 0, -1).ravel(), atol=1e-5)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_basis_keeps_lengths_and_loses_nothing(device):
    shapes = sizes(SHAPES)
    vector = torch.randn(sum(map(torch.Size.numel, shapes)), generator=torch.Generator().manual_seed(0))
    vector, basis = vector.to(device), CosineBasis(shapes, (3, 9, 11), torch.device(device))
    coefficients = basis.analyse(vector)
    assert float(coefficients.norm()) == pytest.approx(float(vector.norm()), rel=1e-5)
    assert not torch.allclose(coefficients, vector, atol=0.1)
    target = torch.ones_like(vector)
    basis.add_to(target, coefficients)
    torch.testing.assert_close(target, vector + 1, atol=1e-5, rtol=0)
