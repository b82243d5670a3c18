import random

import pytest
from pydantic import TypeAdapter, ValidationError

from gossiplab_node.config.units import BitRate, Memory, Seconds, Share


def read(unit, typed):
    return TypeAdapter(unit).validate_python(typed, context={})


@pytest.mark.parametrize(
    ("unit", "spellings", "value"),
    [
        (BitRate, ["100kbit", "100 Kbps", "100kb/s", "0.1 Mbit/s", "1e5bps", "100 KBit/s"], 100_000),
        (BitRate, ["100 KBps", "100kB/s", "100 kbytes/s"], 800_000),
        (BitRate, ["1 KiB/s"], 8192),
        (Seconds, ["70ms", "0.07 s", "70000µs", "70 MS"], 0.07),
        (Seconds, [0, "0", "0ms"], 0),
        (Share, ["20%", "20 %", "1/5", "0.2"], 0.2),
        (Share, ["57%"], 0.57),
        (Memory, ["2GiB", "2Gi", "2g", "2048 MiB"], 2**31),
        (Memory, ["1.5 GB"], 1_500_000_000),
    ],
)
def test_spellings_give_exactly_one_value(unit, spellings, value):
    assert {read(unit, typed) for typed in spellings} == {value}


@pytest.mark.parametrize(
    ("unit", "typed", "message"),
    [
        (BitRate, 100, "no unit"),
        (BitRate, "100 KBPS", "bits or bytes"),
        (BitRate, "100kB", "cannot read"),
        (BitRate, "1,5Mbit", "cannot read"),
        (Seconds, 20, "no unit"),
        (Seconds, "20m", "cannot read"),
        (Memory, 512, "no unit"),
        (Share, 20, "did you mean `20%`"),
        (Share, "1/0", "cannot read"),
    ],
)
def test_an_ambiguous_quantity_is_refused(unit, typed, message):
    with pytest.raises(ValidationError, match=message):
        read(unit, typed)


@pytest.mark.parametrize("unit", [BitRate, Seconds])
def test_a_dump_reads_back_exactly(unit):
    draw, adapter = random.Random(0), TypeAdapter(unit)
    for value in (10 ** draw.uniform(-9, 12) for _ in range(500)):
        assert adapter.validate_python(adapter.dump_python(value, mode="json"), context={}) == value
