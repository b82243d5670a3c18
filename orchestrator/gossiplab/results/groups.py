"""Gathers the runs that differ only in `seed`, and names each group by what sets it apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gossiplab.results.folders import Run
from gossiplab_node.config.algorithm import ALGORITHMS

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_LONGEST_VALUE = 40


@dataclass(eq=False)
class Group:
    """Runs that differ only in their seed, and in which no seed occurs twice."""

    runs: list[Run]
    settings: dict[str, Any]
    """What the runs have in common, by dotted key."""
    name: str = ""
    named_by: list[str] = field(default_factory=list)

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.is_finished]

    @property
    def is_local(self) -> bool:
        spec = ALGORITHMS.get(self.settings.get("algorithm.name", ""))
        return spec is not None and not spec.exchanges


def gather(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Lists the items under their keys, which come in the order of their first appearance."""
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return dict(found)


def seed_of(run: Run) -> int | None:
    seed: int | None = run.config.get("seed", run.swept.get("seed"))
    return seed


def group_runs(runs: Sequence[Run]) -> list[Group]:
    # A run whose folder is gone or damaged has no config.yaml, and borrows that of another seed.
    known = {_point(run): run.settings for run in runs if run.config}

    def settings(run: Run) -> dict[str, Any]:
        label = {"label": run.swept["label"]} if run.swept.get("label") else {}
        return label | _without_seed(run.settings or known.get(_point(run), run.swept))

    groups = []
    for alike in gather(runs, lambda run: frozenset(settings(run).items())).values():
        for made_alike, origin in _by_origin(alike):
            for part, marks in _without_repeats(made_alike):
                groups.append(Group(part, _without_seed(part[0].swept) | settings(part[0]) | origin | marks))
    swept = {key for run in runs for key in run.swept}
    keys = dict.fromkeys(key for group in groups for key in group.settings)
    order = sorted(keys, key=lambda key: (key not in swept, not _is_name(key)))
    for group in groups:
        group.named_by = [key for key in ("label", "algorithm.name") if group.settings.get(key)][:1]
    for namesakes in gather(groups, _name).values():
        _tell_apart(namesakes, order)
    taken: Counter[str] = Counter()
    for group in groups:
        name = _name(group) or group.runs[0].path.name
        taken[name] += 1
        group.name = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return groups


def telling_keys(groups: Sequence[Group]) -> list[str]:
    """The keys that were swept, that name a group, or in which groups differ.

    That one algorithm lacks a key of another is no difference of its own.
    """
    keys = dict.fromkeys(key for group in groups for run in group.runs for key in run.swept)
    keys |= dict.fromkeys(key for group in groups for key in group.named_by)
    values = gather((item for group in groups for item in group.settings.items()), lambda item: item[0])
    known = sum("topology.name" in group.settings and "data.name" in group.settings for group in groups)
    for key, items in values.items():
        if len(set(items)) > 1 or (len(items) < known and not key.startswith("algorithm.")):
            keys[key] = None
    return [key for key in keys if key != "seed"]


def short(value: Any) -> str:
    """A path without its folders, and a long value cut."""
    text = re.sub(r"^/.*/", "", str(value))
    text = re.sub(r'[{}"]', "", text.replace('"name": ', "")) if text.startswith("[") else text
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"


def _describe(key: str, value: Any) -> str:
    """`ring` for a name, and `ratio=0.01` for another key."""
    if key == "label":
        return str(value)
    if _is_name(key):
        return short(value)
    return f"{key.removesuffix('.scale').rpartition('.')[2]}={short(value)}"


def _is_name(key: str) -> bool:
    return key.endswith(".name")


def _name(group: Group) -> str:
    return ", ".join(_describe(key, group.settings[key]) for key in group.named_by)


def _point(run: Run) -> Hashable:
    return run.path.parent, frozenset(_without_seed(run.swept).items())


def _without_seed(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != "seed"}


def _by_origin(runs: list[Run]) -> list[tuple[list[Run], dict[str, Any]]]:
    """Separates runs that differ in a revision, in one of the user's modules or in the user's samples.

    A run need not list all of those: one that has not started has imported less, and an old one recorded none.
    """
    parts: list[tuple[list[Run], dict[tuple[str, str], Any]]] = []
    for run in runs:
        facts = {("revisions", part): revision for part, revision in run.revisions.items()}
        facts |= {("code", module): digest for module, digest in run.summary.get("code", {}).items()}
        if run.summary.get("origin", {}).get("data"):
            facts["samples", ""] = run.summary["origin"]["data"].partition("-")[0]
        for part, known in parts:
            if all(known.get(key, value) == value for key, value in facts.items()):
                part.append(run)
                known.update(facts)
                break
        else:
            parts.append(([run], facts))
    values = gather((fact for _, known in parts for fact in known.items()), lambda fact: fact[0])
    telling = [key for key, facts in values.items() if len(set(facts)) > 1]
    return [
        (part, _describe_origin({key: known[key] for key in telling if key in known}))
        for part, known in parts
    ]


def _describe_origin(facts: dict[tuple[str, str], Any]) -> dict[str, str]:
    """Turns those differences into settings, such as `{"revisions": "sparq 2", "code": "3fa9c1"}`."""
    words = defaultdict(list)
    for (kind, name), value in facts.items():
        words[kind].append(f"{name} {value}" if kind == "revisions" else value[:6])
    return {kind: " ".join(parts) for kind, parts in words.items()}


def _without_repeats(runs: list[Run]) -> list[tuple[list[Run], dict[str, Any]]]:
    """The same seed twice is no second sample, so such runs go to different groups."""

    def has_repeats(part: list[Run]) -> bool:
        return len(set(map(seed_of, part))) < len(part)

    if not has_repeats(runs):
        return [(runs, {})]
    points = gather(runs, lambda run: frozenset(_without_seed(run.swept).items())).values()
    if all(run.swept for run in runs) and not any(map(has_repeats, points)):
        return [(part, {}) for part in points]  # a swept key that the algorithm does not read
    marks: dict[str, Callable[[Run], Any]] = {
        "runtime": lambda run: run.summary.get("runtime"),
        "workers": lambda run: run.summary.get("workers"),
        "source": lambda run: run.path.resolve().parent.name,
    }
    for key, mark in marks.items():
        parts = gather(runs, mark)
        if not any(map(has_repeats, parts.values())):
            return [(part, {key: value}) for value, part in parts.items()]
    return [([run], {"source": run.path.resolve().name}) for run in runs]


def _tell_apart(groups: list[Group], keys: list[str]) -> None:
    """Adds to each group's name the first key in which the groups differ, until each is alone."""
    for place, key in enumerate(keys):
        parts = gather(groups, lambda group: group.settings.get(key))  # noqa: B023
        if len(parts) > 1:
            for group in groups:
                if group.settings.get(key) is not None:
                    group.named_by.append(key)
            for part in parts.values():
                _tell_apart(part, keys[place + 1 :])
            return
