"""The groups that a report compares, and the accuracies that each is measured to."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from gossiplab.results import Results
from gossiplab.results.curves import ROUNDING
from gossiplab.results.groups import Group, gather, short

ABOVE_LOCAL = 0.03
"""A target counts only this far above nodes that never talk."""
CONTENDERS = 0.05
"""Groups that end further below the best do not pull the default target down."""
HEADROOM = 0.005
"""At a run's very last accuracy, the cost of reaching it would be mostly noise."""


def problem(group: Group) -> Hashable:
    """Groups with the same data, partition, model and number of nodes can be ranked against each other."""
    return frozenset(
        item for item in group.settings.items() if item[0].partition(".")[0] in ("data", "model", "nodes")
    )


def final_accuracies(group: Group) -> list[float]:
    return [run.summary["accuracy_mean"] for run in group.finished]


class Comparison:
    def __init__(self, results: Results, targets: Sequence[float] = ()) -> None:
        self.results = results
        self.groups = [group for group in results.groups if group.finished]
        """Those with a finished run."""
        self.local_accuracy = {
            key: max(float(np.mean(final_accuracies(group))) for group in alone)
            for key, alone in gather((group for group in self.groups if group.is_local), problem).items()
        }
        self.targets_are_default = not targets
        self.targets = {group: list(dict.fromkeys(targets)) for group in self.groups}
        """Equally many for each group. NaN where there is no sound default."""
        if not targets:
            for rivals in gather(self.groups, self._shares_target_with).values():
                self.targets |= dict.fromkeys(rivals, [self._default_target(rivals)])  # noqa: RUF024

    def counts(self, group: Group, target: float) -> bool:
        return target >= self._lowest_target(group) - ROUNDING

    def clock(self, groups: Sequence[Group]) -> str:
        """`real`, `virtual` or `real or virtual`."""
        return " or ".join(sorted({run.summary["clock"] for group in groups for run in group.finished}))

    def shared_facts(self) -> list[str]:
        """Those of the main settings that all groups have in common."""
        forms = {
            "data.name": "{}",
            "data.partition.name": "{} partition",
            "model.name": "{}",
            "topology.name": "{}",
            "nodes": "nodes: {}",
            "train.steps": "steps: {}",
        }
        values = {key: {group.settings.get(key) for group in self.results.groups} for key in forms}
        shared = {key: found.pop() for key, found in values.items() if len(found) == 1}
        return [forms[key].format(short(value)) for key, value in shared.items() if value is not None]

    def _lowest_target(self, group: Group) -> float:
        return self.local_accuracy.get(problem(group), -ABOVE_LOCAL) + ABOVE_LOCAL

    def _shares_target_with(self, group: Group) -> Hashable:
        if problem(group) in self.local_accuracy:
            return problem(group)
        return group.settings.get("data.name"), group.settings.get("model.name")

    def _default_target(self, rivals: Sequence[Group]) -> float:
        """The highest whole percent that every seed of every contender ends above."""
        lowest = max(1, math.ceil(100 * (self._lowest_target(rivals[0]) - ROUNDING))) / 100
        ends = [min(final_accuracies(group)) for group in rivals]
        contenders = [end for end in ends if end >= max(lowest, max(ends) - CONTENDERS) - ROUNDING]
        if not contenders:
            return math.nan
        return max(lowest, math.floor(100 * (min(contenders) - HEADROOM + ROUNDING)) / 100)
