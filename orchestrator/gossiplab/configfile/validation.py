"""Validates entries as an experiment, and turns pydantic's errors into messages for the file's author."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gossiplab.configfile.entry import Entry
from gossiplab.configfile.reader import decimal_advice
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.errors import InputError

_MOST_ERRORS = 5
_NEEDS = {
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text",
    "tuple_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "less_than_equal": "at most {le:g}",
}


def validate(tree: Entry) -> Experiment:
    def folder_of(key: list[str]) -> Path:
        return tree.nearest([*key, "name"])[1].origin.folder

    try:
        return Experiment.model_validate(tree.plain(), context={"key": [], "folder": folder_of})
    except ValidationError as failure:
        messages: dict[tuple[str, ...], str] = {}
        for error in failure.errors()[:_MOST_ERRORS]:
            key, entry = tree.nearest(error["loc"])
            parts = (where(entry), ".".join(key), _cause(error, entry))
            messages.setdefault(key, ": ".join(filter(None, parts)))
        raise InputError("\n".join(messages.values())) from None


def where(*entries: Entry) -> str:
    """Names each file and override that contributed to `entries`, with the first line that did."""
    places: dict[str, str] = {}
    for entry in entries:
        for origin in entry.origins():
            places.setdefault(origin.source, str(origin))
    return " with ".join(filter(None, places.values()))


def _cause(error: Any, entry: Entry) -> str:
    typed = entry.text or str(entry.plain())
    if isinstance(entry.value, str) and re.fullmatch(r"[-+]?\d[\d.]*(,\d+)+\s*[\w%/-]*", typed):
        return f"`{typed}` is not one number; {decimal_advice(typed)}"
    if error["type"] == "missing":
        return f"needs `{error['loc'][-1]}`"
    if error["type"] in _NEEDS:
        cause = f"must be {_NEEDS[error['type']].format(**error.get('ctx', {}))}, not `{typed[:60]}`"
    else:
        cause = error["msg"].removeprefix("Value error, ")
    if isinstance(entry.value, list) and error["type"] in _NEEDS:
        cause += "; to try several values, list them under `sweep: grid:`"
    return cause
