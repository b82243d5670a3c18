"""Numbers as people type them: `20%`, `100 Kbps`, `20ms`, `2GiB`, `1/3`.

Values are held in bits a second, seconds and bytes. Python code may give them so; a file, which is validated
with a context, must name the unit. A dump names it too, and reads back exactly.
"""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo, WithJsonSchema

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*([^\d.,].*)?")
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_PREFIXES |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_SECONDS = {
    name: Decimal(scale)
    for scale, names in {
        "1e-6": "us μs microsecond microseconds",
        "1e-3": "ms msec millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "min minute minutes",
    }.items()
    for name in names.split()
}


def _bits(unit: str) -> int | None:
    match = re.fullmatch(r"([kmgt]i?|)(?:(bits?|bytes?)(?:/s|/sec|ps)?|(b)(?:/s|/sec|ps))", unit, re.I)
    if not match:
        return None
    if match[3] and unit.isupper() and unit.endswith("S"):
        raise ValueError(f"`{unit}` could be bits or bytes; write {match[1]}bit or {match[1]}B/s")
    is_bytes = match[3] == "B" or "byte" in unit.lower()
    return _PREFIXES[match[1].lower()] * (8 if is_bytes else 1)


def _bytes(unit: str) -> int | None:
    unit = unit.lower()
    # A bare `m` or `g` is Docker's, and counts in powers of two.
    return _PREFIXES.get(f"{unit}i" if unit in "kmgt" else unit.removesuffix("b"))


def _read(
    scale_of: Callable[[str], Decimal | int | None], example: str, value: Any, info: ValidationInfo
) -> Any:
    if not isinstance(value, str) and info.context is None:
        return value
    match = _QUANTITY.fullmatch(str(value).strip())
    if match and not match[2]:
        if Decimal(match[1]) == 0:
            return 0
        raise ValueError(f"`{value}` has no unit; write it like {example}")
    if not match or (scale := scale_of(match[2].replace(" ", ""))) is None:
        raise ValueError(f"cannot read `{value}`; write it like {example}")
    return float(Decimal(match[1]) * scale)


def _write(units: Mapping[str, Decimal | int], value: float) -> str:
    """Writes the value in the largest of the rising `units` that leaves at least 1."""
    exact = Decimal(repr(value))
    unit = next((name for name in reversed(list(units)) if exact >= units[name]), next(iter(units)))
    return f"{(exact / units[unit]).normalize():f}{unit}"


def format_rate(rate: float) -> str:
    return _write({"bit": 1, "kbit": 10**3, "Mbit": 10**6, "Gbit": 10**9}, rate)


def format_seconds(seconds: float) -> str:
    return _write({"ms": _SECONDS["ms"], "s": 1}, seconds)


def format_memory(size: int) -> str:
    return f"{size >> 20}MiB" if size % 2**20 == 0 else f"{size}B"


def _read_share(value: Any) -> Any:
    if isinstance(value, int | float) and 1 < value <= 100:
        raise ValueError(f"a share is at most 1; did you mean `{value}%`?")
    if not isinstance(value, str):
        return value
    text = "".join(value.split())
    if re.fullmatch(r"\d+/0*[1-9]\d*", text):
        return float(Fraction(text))
    match = _QUANTITY.fullmatch(value.strip())
    if not match or match[2] not in (None, "%"):
        raise ValueError(f"cannot read `{value}`; write it like 0.2 or 20%")
    return float(Decimal(match[1]) / (100 if match[2] else 1))


def _text(example: str) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "string"}, {"const": 0}], "examples": [example]})


Count = Annotated[int, Field(ge=1)]
Number = Annotated[float, Field(ge=0)]
Share = Annotated[
    float,
    Field(ge=0, le=1),
    BeforeValidator(_read_share),
    WithJsonSchema({"type": ["number", "string"], "minimum": 0, "maximum": 1}),
]
BitRate = Annotated[
    float,
    Field(gt=0),
    BeforeValidator(partial(_read, _bits, "100kbit or 12.5kB/s")),
    PlainSerializer(format_rate, when_used="json"),
    _text("100kbit"),
]
Seconds = Annotated[
    float,
    Field(ge=0),
    BeforeValidator(partial(_read, lambda unit: _SECONDS.get(unit.casefold()), "20ms or 1.5s")),
    PlainSerializer(format_seconds, when_used="json"),
    _text("20ms"),
]
Memory = Annotated[
    int,
    Field(gt=0),
    BeforeValidator(lambda size: round(size) if isinstance(size, float) else size),
    BeforeValidator(partial(_read, _bytes, "512MiB or 2GB")),
    PlainSerializer(format_memory, when_used="json"),
    _text("2GiB"),
]
AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
