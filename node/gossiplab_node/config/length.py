"""How long a run is, and when it is evaluated.

Nodes drift apart between two rounds, so a model from inside a round says little about the algorithm. A length
or an interval that the user did not give in steps is therefore a whole number of rounds.
"""

from dataclasses import dataclass
from typing import Self

from gossiplab_node.config.algorithm import AlgorithmConfig
from gossiplab_node.config.train import TrainConfig

DEFAULT_STEPS = 1000
DEFAULT_EVAL_EVERY = 100


@dataclass(frozen=True)
class Length:
    steps: int
    eval_every: int
    notices: list[str]
    """What the user should know before the run."""

    @classmethod
    def of(cls, train: TrainConfig, algorithm: AlgorithmConfig, steps_per_epoch: float) -> Self:
        period = algorithm.in_steps(steps_per_epoch).local_steps or 1
        steps = _steps(train, algorithm, period, steps_per_epoch)
        eval_every = (
            _whole_rounds(DEFAULT_EVAL_EVERY, period) if train.eval_every == "auto" else train.eval_every
        )
        notices = []
        if steps % period and not _ends_alone(algorithm, steps, period):
            notices.append(_describe_remainder(steps, period))
        return cls(steps, eval_every, notices)


def _steps(train: TrainConfig, algorithm: AlgorithmConfig, period: int, steps_per_epoch: float) -> int:
    if train.steps:
        return train.steps
    if train.rounds:
        return train.rounds * period
    steps = train.epochs * steps_per_epoch if train.epochs else DEFAULT_STEPS
    if train.epochs and algorithm.local_epochs:  # epochs are then as long as those within a round
        steps = train.epochs / algorithm.local_epochs * period
    return round(steps) if _ends_alone(algorithm, steps, period) else _whole_rounds(steps, period)


def _whole_rounds(steps: float, period: int) -> int:
    return period * max(1, int(steps / period + 0.5))


def _ends_alone(algorithm: AlgorithmConfig, steps: float, period: int) -> bool:
    """Whether `algorithm.rounds` asks for training after the last exchange."""
    return algorithm.rounds is not None and algorithm.rounds * period < steps


def _describe_remainder(steps: int, period: int) -> str:
    rounds, left = divmod(steps, period)
    if not rounds:
        return f"The run's {steps} steps end before the first round, at step {period}, so no node sends anything."
    return (
        f"The last {left} of the {steps} steps follow the last round, so the final models will have drifted apart. "
        f"To end on a round, write train.rounds={rounds} or {rounds + 1}."
    )
