"""A task of your own: learn to rebuild each input through a narrow layer. The labels are not used.

gossiplab run quickstart task=examples/my_task.py:Reconstruction
"""

import math

from torch import nn

from gossiplab_node.tasks import Objective, Task


class Reconstruction(Task):
    objective = Objective(column="test_rmse", higher_is_better=False)

    def build(self):
        size = math.prod(self.dataset.input_shape)
        return nn.Sequential(nn.Flatten(), nn.Linear(size, 16), nn.Tanh(), nn.Linear(16, size))

    def loss(self, model, batch):
        inputs, _ = batch
        return nn.functional.mse_loss(model(inputs), inputs.flatten(1))

    def evaluate(self, model, part, batches):
        total = samples = 0
        for batch in batches:
            total += float(self.loss(model, batch)) * len(batch[0])
            samples += len(batch[0])
        return {"loss": total / samples, "rmse": math.sqrt(total / samples)}
