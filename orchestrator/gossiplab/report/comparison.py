"""The groups that a report compares, and the targets that each is measured to."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from gossiplab.report.numbers import magnitude
from gossiplab.results import Results
from gossiplab.results.curves import ROUNDING
from gossiplab.results.frames import read_target
from gossiplab.results.groups import Group, gather, short

# These are differences of a share. For any other objective they are shares of the value itself.
BEYOND_LOCAL = 0.03
"""A target counts only if it is this much better than nodes that never talk."""
CONTENDERS = 0.05
"""Groups that end further from the best do not make the default target easier."""
HEADROOM = 0.005
"""The default target is this much easier than a run's last value, whose cost would be mostly noise."""


def problem(group: Group) -> Hashable:
    """Groups with the same task, data, partition, model and number of nodes can be ranked against each other."""
    sections = "task", "data", "model", "nodes"
    return frozenset(item for item in group.settings.items() if item[0].partition(".")[0] in sections)


class Comparison:
    """What all of a report's sections start from.

    A score is a value of the objective times its sign, so that a higher score is always better.
    """

    def __init__(self, results: Results, targets: Sequence[float | str] = ()) -> None:
        self.results, self.objective = results, results.objective
        self.groups = [group for group in results.groups if group.finished]
        """The groups that have a finished run."""
        self._local_scores = {
            key: max(float(self._final_scores(group).mean()) for group in alone)
            for key, alone in gather((group for group in self.groups if group.is_local), problem).items()
        }
        self.targets_are_default = not targets
        given = list(dict.fromkeys(read_target(target, self.objective) for target in targets))
        self.targets = {
            group: given or [self._default_target(rivals)]
            for rivals in gather(self.groups, self._shares_target_with).values()
            for group in rivals
        }
        """Each group has equally many. A target is NaN where there is no sound default."""

    def counts(self, group: Group, target: float) -> bool:
        """Whether the target is far enough beyond training alone to rank methods by."""
        return self.objective.sign * target >= self._lowest_score(group)

    def clock(self, groups: Sequence[Group]) -> str:
        """Names the clock of these groups' times: `real`, `virtual` or `real or virtual`."""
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

    def _final_scores(self, group: Group) -> NDArray[np.float64]:
        means = [run.summary[f"{self.objective.column}_mean"] for run in group.finished]
        return np.array(means, np.float64) * float(self.objective.sign)

    def _shifted(self, score: float, by: float) -> float:
        """The score moved by one of this module's constants, and a little down against rounding errors."""
        return score + (by - ROUNDING) * (1 if self.objective.is_share else abs(score))

    def _lowest_score(self, group: Group) -> float:
        local = self._local_scores.get(problem(group))
        return -math.inf if local is None else self._shifted(local, BEYOND_LOCAL)

    def _shares_target_with(self, group: Group) -> Hashable:
        if problem(group) in self._local_scores:
            return problem(group)
        return tuple(group.settings.get(key) for key in ("task", "data.name", "model.name"))

    def _default_target(self, rivals: Sequence[Group]) -> float:
        """The hardest whole percent, or number of three digits, that every seed of every contender ends beyond."""
        ends = [float(self._final_scores(group).min()) for group in rivals]
        best = max(filter(math.isfinite, ends), default=0)
        grid = 100 if self.objective.is_share else 10 ** (2 - magnitude(best))
        lowest = float(np.ceil(grid * self._lowest_score(rivals[0]))) / grid
        if self.objective.is_share and self.objective.higher_is_better:
            lowest = max(lowest, 0.01)
        bar = max(self._shifted(lowest, 0), self._shifted(best, -CONTENDERS))
        contenders = [end for end in ends if end >= bar and math.isfinite(end)]
        if not contenders:
            return math.nan
        score = math.floor(round(grid * self._shifted(min(contenders), -HEADROOM), 5)) / grid
        return self.objective.sign * max(lowest, score)
