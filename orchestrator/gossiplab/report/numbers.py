"""How a report writes numbers: a mean with its margin, and the values of an objective."""

import math

from gossiplab_node.contract.objective import Objective

MISSING = "–"
_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")


def with_margin(mean: float, margin: float = math.nan, digits: int | None = None, unit: str = "") -> str:
    """Writes `digits` decimals, or by default three significant digits. A margin that rounds to 0 is left out."""
    if not math.isfinite(mean):
        return MISSING
    if digits is None:
        digits = max(0, 2 - magnitude(mean)) if mean else 0
    interval = f" ± {margin:,.{digits}f}" if math.isfinite(margin) and round(margin, digits) else ""
    return f"{mean:,.{digits}f}{interval} {unit}".rstrip()


def magnitude(value: float) -> int:
    """The power of ten of the value's first digit."""
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0


def percent(mean: float, margin: float = math.nan) -> str:
    return with_margin(100 * mean, 100 * margin, 2)


def size(mean: float, margin: float = math.nan) -> str:
    power = min(len(_BYTE_UNITS) - 1, max(0, magnitude(mean) // 3))
    return with_margin(mean / 1000**power, margin / 1000**power, None if power else 0, _BYTE_UNITS[power])


def duration(mean: float, margin: float = math.nan) -> str:
    return with_margin(mean, margin, unit="s")


def count(mean: float, margin: float = math.nan) -> str:
    return with_margin(mean, margin, 0)


def decimals(objective: Objective, mean: float) -> int:
    """A percentage has two decimals, and any other objective four significant digits."""
    return 2 if objective.is_share else max(0, 3 - magnitude(mean))


def score(objective: Objective, mean: float, margin: float = math.nan) -> str:
    return with_margin(objective.scale * mean, objective.scale * margin, decimals(objective, mean))


def target_name(objective: Objective, target: float) -> str:
    if math.isnan(target):
        return MISSING
    return f"{100 * target:.6g}%" if objective.is_share else f"{target:.6g}"
