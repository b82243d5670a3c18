"""The `train` and `checkpoint` sections."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from gossiplab_node.config.schedule import Schedule
from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.units import AsList, Count, Number
from gossiplab_node.plugins import is_plugin, split_plugin


def _read_eval_every(value: Any) -> Any:
    text = str(value).strip().lower()
    if text == "auto":
        return text
    with suppress(ValueError):
        if float(text) >= 0 and float(text).is_integer():
            return int(float(text))
    raise ValueError(f"must be `auto` or a whole number of steps, not `{value}`")


class _Named(Section):
    """A name, with options for the call. Without options it is written as its name alone."""

    shorthand: ClassVar[str] = "name"

    name: str
    options: dict[str, Any] = Field(default_factory=dict)
    """More keyword arguments for that call."""

    @model_serializer(mode="wrap")
    def _write(self, write: SerializerFunctionWrapHandler) -> Any:
        return write(self) if self.options else self.name


class OptimizerConfig(_Named):
    """The update rule of a local step."""

    name: Annotated[str, one_of("sgd", "adam", "adamw", plugin=True)] = "sgd"
    """Torch's optimizer of that name, or `my.py:build`, which is called as `build(parameters, lr)`."""


class LossConfig(_Named):
    """What a local step lowers."""

    name: Annotated[str, one_of("cross_entropy", plugin=True)] = "cross_entropy"
    """Torch's function of that name, or `my.py:loss`, which is called as `loss(outputs, labels)`."""


class TrainConfig(Section):
    """The local steps, the same on every node."""

    steps: Count | None = None
    """Steps of each node. Give this, `epochs` or `rounds`; with none, 1000, to the nearest whole round."""
    epochs: Annotated[Number, Field(gt=0)] | None = None
    """Passes over a shard of the mean size, to the nearest whole round."""
    rounds: Count | None = None
    """Rounds of the algorithm, each after its `local_steps` or `local_epochs`."""
    batch_size: Count = 32
    """Samples in a node's step, drawn without replacement. A smaller shard is used whole."""
    lr: Schedule = Schedule()
    """The learning rate: a number or a schedule."""
    optimizer: OptimizerConfig = OptimizerConfig()
    momentum: Annotated[Number, Field(lt=1)] = 0
    """For `sgd`."""
    nesterov: bool = False
    """For `sgd` with momentum."""
    weight_decay: Number = 0
    """As torch's optimizer of that name applies it."""
    loss: LossConfig = LossConfig()
    metrics: Annotated[tuple[Annotated[str, one_of(plugin=True)], ...], AsList] = ()
    """Each `my.py:name` is called as `name(outputs, labels)` on the test set, for a column `test_name`."""
    eval_every: Annotated[Literal["auto"] | int, BeforeValidator(_read_eval_every)] = "auto"
    """Steps between evaluations; `auto` is the whole rounds nearest to 100. With 0, only the last step is evaluated."""
    eval_samples: Count | None = None
    """Evaluations before the last use an evenly spaced sample of at most this size. By default, all."""
    eval_average: bool = True
    """Whether the mean of all nodes' models is evaluated too, for average.csv."""
    device: Annotated[str, one_of("auto", "cpu", "cuda")] = "auto"
    """`auto` is the GPU when there is one."""
    precision: Annotated[str, one_of("auto", "fp32", "bf16")] = "auto"
    """Of the local steps. `auto` is bf16 for a deep convolutional model on hardware that has it."""
    stepper: Annotated[str, one_of(plugin=True)] | None = None
    """Your own subclass of `Stepper`, which makes the local steps."""
    threads: Count = 1
    """Threads of a node's tensor operations. It changes the last bits of the result."""
    deterministic: bool = False
    """On a GPU, use only kernels that repeat bit for bit. A CPU always does."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.steps, self.epochs, self.rounds].count(None) < 2:
            raise ValueError("give only one of `steps`, `epochs` and `rounds`")
        if self.nesterov and not self.momentum:
            raise ValueError("`nesterov` needs a `momentum` above 0")
        if self.momentum and self.optimizer.name != "sgd":
            raise ValueError(f"`momentum` is for sgd, not for {self.optimizer.name}")
        if self.weight_decay and is_plugin(self.optimizer.name):
            raise ValueError("`weight_decay` does not reach your own optimizer; set it in your function")
        names = ["loss", *(split_plugin(metric)[1] for metric in self.metrics)]
        if taken := {name for name in names if names.count(name) > 1}:
            raise ValueError(
                f"two of `metrics`, or one and the loss, would share the column test_{min(taken)}"
            )
        return self


class CheckpointConfig(Section):
    """When the nodes save what `gossiplab resume` needs."""

    every: Annotated[int, Field(ge=0)] | None = None
    """Steps between checkpoints; 0 is never. The default goes by elapsed time."""
