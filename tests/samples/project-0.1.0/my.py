from sizes import WIDTH
from torch import nn


def build(input_shape, classes):
    return nn.Sequential(nn.Linear(4, WIDTH), nn.Linear(WIDTH, classes))


def loss(outputs, labels):
    return nn.functional.cross_entropy(outputs, labels)


def draw():
    from figures import curve

    return curve
