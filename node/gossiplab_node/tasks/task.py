"""The Task seam. Nothing outside this package knows what a batch holds or how a model is scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.objective import Objective
from gossiplab_node.errors import InputError
from gossiplab_node.generators import seed_others, seed_torch
from gossiplab_node.hardware import uses_bf16
from gossiplab_node.models import build_model
from gossiplab_node.plugins import is_plugin
from gossiplab_node.seeds import derive_seed
from gossiplab_node.tasks.builder import ModelBuilder
from gossiplab_node.tasks.dataset import Dataset, Part

Batches = Iterator[tuple[Tensor, Tensor]]


class Task(ABC):
    """A learning problem. A worker builds one, and all of its nodes share it, so it keeps no node's state.

    A subclass gives `objective`, `loss` and `evaluate`, and may replace `build` and `batch`.

    Args:
        experiment: The whole experiment. Its `train` section is also `self.config`.
        data: The folder of the prepared data set, which `self.dataset` serves.
        device: Where the model and the batches are.

    Example:
        >>> class Reconstruction(Task):
        ...     objective = Objective(column="test_loss", higher_is_better=False)
        ...
        ...     def loss(self, model, batch):
        ...         return F.mse_loss(model(batch[0]), batch[0])
        ...
        ...     def evaluate(self, model, part, batches):
        ...         losses, sizes = zip(*((self.loss(model, batch), len(batch[0])) for batch in batches))
        ...         return {"loss": np.average(losses, weights=sizes)}
    """

    objective: Objective

    def __init__(self, experiment: Experiment, data: Path, device: torch.device) -> None:
        if not isinstance(getattr(self, "objective", None), Objective):
            raise InputError(f"task: {experiment.task} must have an `objective`, which is an Objective")
        self.experiment, self.config, self.device = experiment, experiment.train, device
        self._has_plugins = any(experiment.plugins())
        self.has_own_model = is_plugin(experiment.model.name) or type(self).build is not Task.build
        self.dataset = Dataset(data, experiment.data, experiment.nodes, experiment.seed, device)
        self.samples = [len(shard) for shard in self.dataset.split.shards]
        self.steps_per_epoch = self.dataset.split.steps_per_epoch(self.config.batch_size)
        self.steps = experiment.length(self.steps_per_epoch).steps

    def build(self) -> nn.Module:
        """A new model, with weights drawn from the global generators. It is called once for each node."""
        dataset = self.dataset
        return build_model(
            self.experiment.model, dataset.input_shape, dataset.classes, self._builder.function
        )

    def batch(self, node: int, step: int) -> Any:
        """What `loss` is given at this step of this node: by default the inputs and the labels."""
        inputs, labels = self.dataset.batch(node, step, self.config.batch_size)
        return self.model_input(inputs), labels

    @abstractmethod
    def loss(self, model: Callable[..., Any], batch: Any) -> Tensor:
        """The batch's mean loss, which a local step lowers."""

    @abstractmethod
    def evaluate(self, model: nn.Module, part: Part, batches: Batches) -> dict[str, float]:
        """The model's figures on the inputs and labels in `batches`, which are of that `part` of the data.

        They must include `loss` and the objective. On the test set, the others become columns `test_<name>`.
        """

    def evaluate_together(
        self, models: Sequence[nn.Module], part: Part, batches: Callable[[], Batches]
    ) -> Iterator[dict[str, float]]:
        """`evaluate` for each of a worker's models. A task may override this to share passes over the data."""
        for model in models:
            self.reseed("evaluation")
            yield self.evaluate(model, part, batches())

    def check_outputs(self, outputs: Any, samples: int) -> None:  # noqa: B027
        """Raises InputError if a model that returns `outputs` for that many samples cannot do this task."""

    def backward(self, model: nn.Module, node: int, step: int) -> Tensor | float | None:
        """A task that knows its gradient in closed form leaves it in the parameters here, and returns the loss."""
        return None

    def rehearse(self, model: nn.Module, batches: Batches) -> None:
        """Tries the evaluation on a few test samples before the first step, so that a mistake shows at once."""
        self.evaluate(model, "test", batches)

    def has_collapsed(self, model: nn.Module, batches: Batches, loss: float, leapt: bool) -> bool:
        """Whether the final model is no better than a guess because its training diverged.

        `batches` are training samples, `loss` is the node's recent mean, and `leapt` says that its loss once rose
        far above the first one and never came far below that again.
        """
        return False

    def initial_model(self) -> nn.Module:
        """A new model that shares nothing with another, with the weights that every node starts from."""
        return self._builder.build()

    def model_input(self, inputs: Tensor) -> Tensor:
        """The data set's `inputs` in the type and layout that the model takes."""
        return self._builder.model_input(inputs)

    @cached_property
    def _builder(self) -> ModelBuilder:
        return ModelBuilder(self)

    @cached_property
    def bf16(self) -> bool:
        """Whether local steps are in bf16. A run sets this, so that all its workers and attempts agree."""
        return uses_bf16(self.config, self.initial_model(), self.device)

    def lr(self, step: int) -> float:
        return self.config.lr.at(step, self.steps, self.steps_per_epoch)

    def reseed(self, *purpose: int | str) -> None:
        """Seeds the process-wide generators. A node does so whenever it takes its turn on the thread."""
        seed = derive_seed(self.experiment.seed, *purpose)
        seed_torch(seed, self.device)
        if self._has_plugins:
            seed_others(seed)
