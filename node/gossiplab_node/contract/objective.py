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

    @property
    def name(self) -> str:
        """What running text calls it, such as `rmse` for the column `test_rmse`."""
        return self.column.removeprefix("test_").replace("_", " ")

    @property
    def validation_column(self) -> str:
        return f"val_{self.column}"

    @property
    def sign(self) -> int:
        """Of two values times this sign, the higher is the better."""
        return 1 if self.higher_is_better else -1

    @property
    def scale(self) -> int:
        """What tables and charts multiply its values by."""
        return 100 if self.is_share else 1

    @property
    def label(self) -> str:
        """The name for a heading or an axis, such as `accuracy (%)` or `rmse`."""
        return f"{self.name} (%)" if self.is_share else self.name

    @property
    def unit(self) -> str:
        """What stands in brackets in a heading that does not name it, as in `Validation (%)`."""
        return "%" if self.is_share else self.name

    def show(self, value: float, decimals: int = 2) -> str:
        """A share as a percentage with so many decimals, and any other value to four digits."""
        return f"{value:.{decimals}%}" if self.is_share else f"{value:.4g}"

    def describe(self, value: float) -> str:
        """The value for a line of text, such as `test_rmse 0.1235`. Only an accuracy goes without its name."""
        return self.show(value) if self == ACCURACY else f"{self.column} {self.show(value)}"

    def mean_in(self, summary: Mapping[str, Any]) -> float:
        """The mean over a trained run's nodes."""
        return float(summary[f"{self.column}_mean"])


ACCURACY = Objective(column="accuracy", higher_is_better=True, is_share=True)
