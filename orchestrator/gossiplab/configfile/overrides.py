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
"""Giving this key chooses the adaptive trigger, as it does in a file, unless another trigger is named too."""


class Override(NamedTuple):
    """A value for one key, from the command line or from a sweep."""

    key: Key
    entry: Entry

    def covers(self, key: Key) -> bool:
        """Whether this override decides `key`."""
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


def to_overrides(typed: str, entry: Entry) -> Iterator[Override]:
    key = clean_key(typed, entry.origin)
    cleaned = clean(entry, key)
    names_nothing = cleaned.is_mapping and cleaned.value and not {"name", *GRAPH_KEYS} & set(cleaned.value)
    if section_at(key) and names_nothing and not takes(key, tuple):
        for name, item in entry.value.items():
            yield from to_overrides(f"{typed}.{name}", item)
    else:
        yield Override(key, cleaned)


def apply(tree: Entry, overrides: Sequence[Override]) -> Entry:
    """Where two overrides decide one key, the later wins. A section is replaced before keys are set in it."""
    standing = [
        override
        for place, override in enumerate(overrides)
        if not any(later.covers(override.key) for later in overrides[place + 1 :])
    ]
    names_trigger = any(override.covers((*_TRIGGER, "name")) for override in standing)
    for key, entry in sorted(standing, key=lambda override: len(override.key)):
        rivals = _RIVALS.get(key[:-1], ())
        if key[-1] in rivals and entry.value is not None:
            for rival in rivals:
                tree = put(tree, (*key[:-1], rival), Entry(None, entry.origin))
        if key == SILENT and entry.value is not None and not names_trigger:
            tree = put(tree, _TRIGGER, Entry.of("adaptive", entry.origin))
        tree = put(tree, key, entry)
    return tree


def replacement_notices(tree: Entry, overrides: Sequence[Override]) -> Iterator[str]:
    """Says which of the file's keys a bare name such as `algorithm=dpsgd` takes with it.

    For `data`, a mapping's loss is told too: a partition is seldom meant to go with the data set's name.
    """
    for key, entry in overrides:
        before, section = find(tree, key), section_at(key)
        is_told = isinstance(entry.value, str) or (entry.is_mapping and key == DATA)
        if not (before and is_told and section) or key == ("topology",):
            continue
        before, after = expand(before, section), expand(entry, section).value
        lost = [name for name in before.value if name not in after] if before.is_mapping else []
        if lost and "name" in after:
            dotted, name = ".".join(key), after["name"].value
            yield (
                f"{dotted}={name} replaces the whole section, with its {', '.join(lost)}. "
                f"To keep those, write {dotted}.name={name}."
            )
