"""A data set of your own: points on three spiral arms."""

import numpy as np


def load() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    labels = random.integers(3, size=2000)
    radius = random.uniform(0.3, 2, size=2000)
    angle = 2 * np.pi * labels / 3 + 2 * radius + random.normal(0, 0.2, size=2000)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return points[:1600], labels[:1600], points[1600:], labels[1600:]
