"""Matches the keys that were typed to the keys that the sections have."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, get_args, get_origin

from gossiplab.configfile.entry import Entry, Key, Origin
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.section import Section, spelling, suggest

SectionType = type[Section]

_UNMISTAKABLE = (
    *("batch_size", "lr", "epochs", "optimizer", "momentum", "weight_decay", "eval_every", "device"),
    *("local_steps", "local_epochs", "rounds", "compressor", "participation"),
    *("partition", "validation", "augment"),
)
"""These keys mean the same under any section, and other tools keep them in other sections than ours."""


def _types_in(annotation: Any) -> Iterator[Any]:
    yield get_origin(annotation) or annotation
    if get_origin(annotation) is not dict:
        for argument in get_args(annotation):
            yield from _types_in(argument)


@cache
def _types_of(section: SectionType, name: str) -> list[type]:
    return [kind for kind in _types_in(section.model_fields[name].annotation) if isinstance(kind, type)]


@cache
def subsection(section: SectionType | None, name: str) -> SectionType | None:
    """The section that `name` holds, alone or in a list."""
    kinds = _types_of(section, name) if section else []
    return next((kind for kind in kinds if issubclass(kind, Section)), None)


def section_at(key: Key) -> SectionType | None:
    section: SectionType | None = Experiment
    for name in key:
        section = subsection(section, name)
    return section


def takes(key: Key, kind: type) -> bool:
    """Whether `key` holds a `tuple`, or a `dict`. A key inside free-form options may hold anything."""
    section = section_at(key[:-1])
    return section is None or kind in _types_of(section, key[-1])


def all_keys(section: SectionType = Experiment) -> Iterator[Key]:
    for name in section.model_fields:
        yield (name,)
        below = subsection(section, name)
        if below:
            yield from ((name, *key) for key in all_keys(below))


def clean_key(typed: str, origin: Origin, section: SectionType = Experiment, above: Key = ()) -> Key:
    """`Train.Batch-Size` is `("train", "batch_size")`. Names inside free-form options stay as they are."""
    first, _, rest = (part.strip() for part in typed.partition("."))
    name = next((name for name in section.model_fields if spelling(name) == spelling(first)), None)
    if name is None:
        raise origin.error(_explain_unknown(typed, first, section, above), (*above, first))
    if not rest:
        return (name,)
    kinds, below = _types_of(section, name), subsection(section, name)
    if dict in kinds:
        return (name, *rest.split("."))
    if below is None or tuple in kinds:
        raise origin.error(f"has no keys of its own, so `{rest}` cannot be set", (*above, name))
    return (name, *clean_key(rest, origin, below, (*above, name)))


def _explain_unknown(typed: str, word: str, section: SectionType, above: Key) -> str:
    if ":" in typed or "=" in typed:
        return "unknown key; write a key, a colon, a space and the value"
    homes = [key for key in all_keys() if spelling(key[-1]) == spelling(word)]
    homes = sorted((key for key in homes if _may_be_meant(key, above)), key=len)
    if homes and word != "name":
        meant = " or ".join(f"`{'.'.join(key)}`" for key in homes[:3])
        return f"unknown key here; did you mean {meant}?"
    names = [*section.model_fields, *(["sweep"] if section is Experiment else [])]
    if get_close_matches(spelling(word), map(spelling, names), cutoff=0.7):
        return f"unknown key; {suggest(word, names)}"
    place = f"`{'.'.join(above)}`" if above else "an experiment"
    hint = f". Settings of its own go under `{'.'.join(above)}.options`" if "options" in names else ""
    return f"unknown key; {place} has no key `{word}`. Its keys are {', '.join(names)}{hint}"


def _may_be_meant(home: Key, above: Key) -> bool:
    """Whether a key that was typed in the section `above` may be the key `home`, put in the wrong place.

    It may if it is indented too much or too little, or if its name means one thing wherever it stands.
    `link.loss` is not `train.loss`, but `data.batch_size` is `train.batch_size`.
    """
    section = home[:-1]
    is_misindented = section[: len(above)] == above or above[: len(section)] == section
    return is_misindented or (home[-1] in _UNMISTAKABLE and home[0] != "pruning")


def clean(entry: Entry, above: Key = ()) -> Entry:
    """Returns `entry` with its keys spelled as ours, its dotted keys nested, and its nulls dropped."""
    section = section_at(above)
    is_blank = entry.value is None and entry.text == ""
    if is_blank and section_at(above[:-1]) and (section is None or section.shorthand):
        raise entry.origin.error("has no value; give one, or remove the key for its default", above)
    if above[-1:] == ("name",) and section_at(above[:-1]):
        return entry.as_text()
    if section is None:
        return entry
    if isinstance(entry.value, list):
        return Entry([clean(item, above) for item in entry.value], entry.origin)
    if not entry.is_mapping:
        return entry.as_text() if above == ("topology",) else entry
    result = Entry({}, entry.origin)
    given = [(clean_key(typed, item.origin, section, above), item) for typed, item in entry.value.items()]
    for key, item in sorted(given, key=lambda pair: len(pair[0])):
        earlier = find(result, key, section)
        if earlier is not None:
            also = f" (also on line {earlier.origin.line})" if earlier.origin.line else ""
            raise item.origin.error(f"is given twice{also}; keep one", above + key)
        result = put(result, key, clean(item, above + key), section)
    return result


def expand(entry: Entry, section: SectionType | None) -> Entry:
    """The mapping that a bare value stands for. A bare topology is a `name`, to be looked up later."""
    if section is None or entry.is_mapping:
        return entry
    if section is section_at(("topology",)):
        return Entry({"name": entry}, entry.origin)
    return Entry.of(section.expand(entry.plain()), entry.origin)


def find(tree: Entry, key: Key, section: SectionType | None = Experiment) -> Entry | None:
    if not key:
        return tree
    tree = expand(tree, section)
    if not tree.is_mapping or key[0] not in tree.value:
        return None
    return find(tree.value[key[0]], key[1:], subsection(section, key[0]))


def put(tree: Entry, key: Key, entry: Entry, section: SectionType | None = Experiment) -> Entry:
    """A copy of `tree` with `entry` at `key`. In a section, null removes the key, so its default holds."""
    tree = expand(tree, section)
    if not tree.is_mapping:
        raise tree.origin.error(f"`{tree.plain()}` is not a mapping, so `{key[0]}` cannot be set in it")
    items = dict(tree.value)
    if len(key) > 1:
        below = items.get(key[0], Entry({}, entry.origin))
        items[key[0]] = put(below, key[1:], entry, subsection(section, key[0]))
    elif entry.value is None and section:
        items.pop(key[0], None)
    else:
        items[key[0]] = entry
    return Entry(items, tree.origin)
