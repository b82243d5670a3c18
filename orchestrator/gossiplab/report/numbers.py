"""A mean and its margin, as a table shows them."""

import math

MISSING = "–"
_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")


def with_margin(mean: float, margin: float = math.nan, digits: int | None = None, unit: str = "") -> str:
    """By default to three significant digits. A margin that rounds to 0 is left out."""
    if not math.isfinite(mean):
        return MISSING
    if digits is None:
        digits = max(0, 2 - math.floor(math.log10(abs(mean)))) if mean else 0
    interval = f" ± {margin:,.{digits}f}" if math.isfinite(margin) and round(margin, digits) else ""
    return f"{mean:,.{digits}f}{interval} {unit}".rstrip()


def percent(mean: float, margin: float = math.nan) -> str:
    return with_margin(100 * mean, 100 * margin, 2)


def size(mean: float, margin: float = math.nan) -> str:
    power = min(len(_BYTE_UNITS) - 1, int(math.log10(mean) // 3)) if mean >= 1 else 0
    return with_margin(mean / 1000**power, margin / 1000**power, None if power else 0, _BYTE_UNITS[power])


def duration(mean: float, margin: float = math.nan) -> str:
    return with_margin(mean, margin, unit="s")


def count(mean: float, margin: float = math.nan) -> str:
    return with_margin(mean, margin, 0)


def target_name(target: float) -> str:
    return MISSING if math.isnan(target) else f"{100 * target:.6g}%"
