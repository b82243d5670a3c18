"""Writes YAML that reads back the same, here and in any other YAML reader."""

import math
from typing import Any

import yaml

from gossiplab.configfile.reader import read_scalar
from gossiplab_node.config.experiment import Experiment


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    is_plain = read_scalar(text) == text and text.isprintable() and not text.startswith(("“", "‘", "„"))
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


def _represent_list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    in_brackets = dumper.default_flow_style or not any(isinstance(item, dict) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=in_brackets)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(list, _represent_list)


def dump_experiment(experiment: Experiment) -> str:
    """A run folder's config.yaml."""
    text = yaml.dump(experiment.dump(), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    return text.replace("\N{NO-BREAK SPACE}", "\\_")  # escaped, or the reader would take it for a space


def dump_inline(value: Any) -> str:
    """One line, as an override would give it."""
    text: str = yaml.dump(
        [value], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf, default_flow_style=True
    )
    return text.strip()[1:-1]
