"""A number that changes with the step: a learning rate or a trigger threshold."""

import bisect
import math
from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator

from gossiplab_node.config.section import Section, one_of
from gossiplab_node.config.units import AsList, Number

# Each shape, and the keys that it reads beside `scale`, `unit` and `warmup`.
SCHEDULES = {
    "constant": (),
    "inverse_time": ("offset",),
    "power": ("offset", "exponent"),
    "piecewise": ("milestones", "factor", "values"),
    "staircase": ("increment", "every", "until"),
    "cosine": (),
}


class Schedule(Section):
    """A bare number is a constant. Below, t counts `unit`s from 0."""

    shorthand: ClassVar[str] = "name"

    name: Annotated[str, one_of(*SCHEDULES)] = "constant"
    """The shape of the schedule."""
    scale: Number = 0.1
    """The constant, or the value that the schedule starts from or multiplies."""
    unit: Annotated[str, one_of("steps", "epochs")] = "steps"
    """What t, `warmup`, `milestones`, `every` and `until` count."""
    warmup: Number = 0
    """The value rises linearly from 0 for this long."""
    offset: Number = 1
    """`inverse_time` is scale / (t + offset), and `power` is scale * (t + offset) ^ exponent."""
    exponent: float = 0.5
    """For `power`."""
    milestones: Annotated[tuple[Number, ...], AsList] = ()
    """`piecewise` is multiplied by `factor` at each of these."""
    factor: Number = 0.1
    """For `piecewise`."""
    values: Annotated[tuple[Number, ...], AsList] = ()
    """For `piecewise`, in place of `scale` and `factor`: the value at first, and from each milestone on."""
    increment: Number = 0
    """`staircase` grows by this much after each `every`, up to `until`."""
    every: Number = 1
    """For `staircase`."""
    until: Number | None = None
    """For `staircase`; the default is the end of the run."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        is_number = isinstance(value, int | float) or (isinstance(value, str) and not value[:1].isalpha())
        return {"name": "constant", "scale": value} if is_number else super().expand(value)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.offset == 0 or self.every == 0:
            raise ValueError("`offset` and `every` must be above 0")
        if list(self.milestones) != sorted(self.milestones):
            raise ValueError("`milestones` must be in rising order")
        for key, value in self:
            readers = [name for name, keys in SCHEDULES.items() if key in keys]
            if readers and self.name not in readers and value != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` is for {' or '.join(readers)}, not for {self.name}; set `name`")
        if self.values and len(self.values) != len(self.milestones) + 1:
            raise ValueError(
                f"`values` needs {len(self.milestones) + 1} numbers, one more than `milestones`, "
                f"but has {len(self.values)}"
            )
        return self

    def at(self, step: int, steps: int, steps_per_epoch: float) -> float:
        """The value at `step` (from 0) of a run of `steps`."""
        unit = steps_per_epoch if self.unit == "epochs" else 1
        t, value = step / unit, self.scale
        match self.name:
            case "inverse_time":
                value /= t + self.offset
            case "power":
                value *= (t + self.offset) ** self.exponent
            case "piecewise":
                passed = bisect.bisect_right(self.milestones, t)
                value = self.values[passed] if self.values else value * self.factor**passed
            case "staircase":
                value += self.increment * (
                    min(t, math.inf if self.until is None else self.until) // self.every
                )
            case "cosine" if t > self.warmup:
                value *= (1 + math.cos(math.pi * (t - self.warmup) / (steps / unit - self.warmup))) / 2
        return value * min(1, (step + 1) / (self.warmup * unit)) if self.warmup else value
