"""Numbers as people type them: `20%`, `100 Kbps`, `20ms`, `1e3`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _quantity(value: Any, units: Mapping[str, float], example: str) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*([\d.]+(?:[eE][-+]?\d+)?)\s*(\S*)\s*", value)
    if not match or match[2].lower() not in units:
        raise ValueError(f"cannot read `{value}`; write it like {example}")
    return float(match[1]) * units[match[2].lower()]


_BITS = {
    prefix + unit: scale
    for prefix, scale in {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}.items()
    for unit in ("bit", "bit/s", "bps")
}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "min": 60}

Count = Annotated[int, Field(ge=1)]
Number = Annotated[float, Field(ge=0)]
Share = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(lambda v: _quantity(v, {"": 1, "%": 0.01}, "0.2 or 20%"))
]
BitRate = Annotated[float, Field(gt=0), BeforeValidator(lambda v: _quantity(v, _BITS, "100kbit"))]
Seconds = Annotated[float, Field(ge=0), BeforeValidator(lambda v: _quantity(v, _SECONDS, "20ms"))]
AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
