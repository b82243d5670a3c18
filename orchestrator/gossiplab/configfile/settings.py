"""Lays overrides and a sweep's values over a file.

Naming a thing replaces it: `algorithm=dpsgd` and `algorithm={name: dpsgd}` start that section afresh. A
dotted key, or a mapping that names nothing, changes only the keys that it gives.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gossiplab.configfile.entry import Entry, Key, Origin
from gossiplab.configfile.keys import clean, clean_key, expand, find, put, section_at, takes
from gossiplab.configfile.reader import read_text

Overrides = Sequence[str] | Mapping[str, Any]

GRAPH_KEYS = ("kind", "edges", "edges_for")
# Keys of which a section takes one: setting any removes the others.
_RIVALS: dict[Key, tuple[str, ...]] = {
    ("train",): ("steps", "epochs", "rounds"),
    ("algorithm",): ("local_steps", "local_epochs"),
    ("pruning", "finetune"): ("steps", "epochs"),
    ("topology",): ("name", *GRAPH_KEYS),
}
DATA = ("data",)
_TRIGGER = ("algorithm", "trigger")
SILENT = (*_TRIGGER, "silent")
"""As in a file, it stands for the adaptive trigger, unless another one is named beside it."""


class Setting(NamedTuple):
    key: Key
    entry: Entry

    def covers(self, key: Key) -> bool:
        """Whether this setting decides `key`."""
        above, rest = key[: len(self.key)], key[len(self.key) :]
        return above == self.key and find(self.entry, rest, section_at(self.key)) is not None


def read_overrides(overrides: Overrides) -> list[tuple[str, Entry]]:
    """Each override's key as typed, and its value. Paths in it start at the current folder."""
    if isinstance(overrides, Mapping):
        return [
            (str(key), Entry.of(value, Origin(f"override of `{key}`", Path.cwd())))
            for key, value in overrides.items()
        ]
    pairs = []
    for override in [overrides] if isinstance(overrides, str) else overrides:
        origin = Origin(f"override `{override}`", Path.cwd())
        key, _, value = (part.strip() for part in override.partition("="))
        if not key or not value:
            raise origin.error("write it as key=value with no spaces, such as train.steps=100")
        pairs.append((key, read_text(value, origin)))
    return pairs


def to_settings(typed: str, entry: Entry) -> Iterator[Setting]:
    key = clean_key(typed, entry.origin)
    section = section_at(key)
    cleaned = clean(entry, section, key)
    names_nothing = cleaned.is_mapping and cleaned.value and not {"name", *GRAPH_KEYS} & set(cleaned.value)
    if section and names_nothing and not takes(key, tuple):
        for name, item in entry.value.items():
            yield from to_settings(f"{typed}.{name}", item)
    else:
        yield Setting(key, cleaned)


def apply(tree: Entry, settings: Sequence[Setting]) -> Entry:
    """Where two settings decide one key, the later wins. A section is replaced before keys are set in it."""
    standing = [
        setting
        for place, setting in enumerate(settings)
        if not any(later.covers(setting.key) for later in settings[place + 1 :])
    ]
    names_trigger = any(setting.covers((*_TRIGGER, "name")) for setting in standing)
    for key, entry in sorted(standing, key=lambda setting: len(setting.key)):
        if key[-1] in (rivals := _RIVALS.get(key[:-1], ())) and entry.value is not None:
            for rival in rivals:
                tree = put(tree, (*key[:-1], rival), Entry(None, entry.origin))
        if key == SILENT and entry.value is not None and not names_trigger:
            tree = put(tree, _TRIGGER, Entry.of("adaptive", entry.origin))
        tree = put(tree, key, entry)
    return tree


def replacement_notices(tree: Entry, settings: Sequence[Setting]) -> Iterator[str]:
    """Says which of the file's keys a bare name such as `algorithm=dpsgd` takes with it.

    For `data`, a mapping's loss is told too: a partition is seldom meant to go with the data set's name.
    """
    for key, entry in settings:
        before, section = find(tree, key), section_at(key)
        is_told = isinstance(entry.value, str) or (entry.is_mapping and key == DATA)
        if before and is_told and section and key != ("topology",):
            dotted, before, after = ".".join(key), expand(before, section), expand(entry, section).value
            if (
                before.is_mapping
                and "name" in after
                and (lost := [k for k in before.value if k not in after])
            ):
                name = after["name"].value
                yield (
                    f"{dotted}={name} replaces the whole section, with its {', '.join(lost)}. "
                    f"To keep those, write {dotted}.name={name}."
                )
