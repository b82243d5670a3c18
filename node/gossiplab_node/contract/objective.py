"""What a task is judged by. It is all that tables, progress lines and reports know of the task."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel


class Objective(BaseModel, frozen=True):
    """The figure of an evaluation by which runs are compared.

    Args:
        column: Its name in the tables. On validation data it is `val_<column>`, and summary.json has
            `<column>_mean`, `<column>_spread`, `<column>_min`, `<column>_max` and `<column>_of_average`.
        higher_is_better: Whether runs should raise it or lower it.
        is_share: Whether it runs from 0 to 1, and is shown as a percentage.

    Example:
        >>> Objective(column="test_rmse", higher_is_better=False).show(0.12345)
        '0.1235'
    """

    column: str
    higher_is_better: bool
    is_share: bool = False

    @classmethod
    def of(cls, summary: Mapping[str, Any]) -> Self:
        """The objective of a run. One that does not record any was a classification."""
        return cls.model_validate(summary.get("objective", ACCURACY))

    def show(self, value: float) -> str:
        return f"{value:.2%}" if self.is_share else f"{value:.4g}"

    def mean_in(self, summary: Mapping[str, Any]) -> float:
        """The mean over a trained run's nodes."""
        return float(summary[f"{self.column}_mean"])


ACCURACY = Objective(column="accuracy", higher_is_better=True, is_share=True)
