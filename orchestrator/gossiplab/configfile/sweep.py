"""The `sweep` section: every case, under every combination of the grid."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gossiplab.configfile.entry import Entry, Key, Origin
from gossiplab.configfile.keys import clean_key, section_at, takes
from gossiplab.configfile.overrides import Override, to_overrides
from gossiplab_node.config.section import spelling, suggest

MAX_RUNS = 10_000

Grid = dict[Key, list[list[Override]]]
"""For each swept key, the overrides that each of its values makes."""


@dataclass
class Case:
    label: str | None = None
    overrides: list[Override] = field(default_factory=list)
    grid: Grid = field(default_factory=dict)


class Sweep:
    """A file's `sweep` section with the command line's overrides. Its values are checked only in each run."""

    def __init__(self, section: Entry | None, overrides: Sequence[tuple[str, Entry]]) -> None:
        self._grid: Grid = {}
        self._cases = [Case()]
        self._origin: Origin | None = None
        self.fixed: list[Override] = []
        """The overrides from the command line that give one value."""
        self.listed: Grid = {}
        """The overrides from the command line that give a list, each of which is an axis of the grid."""
        if section:
            self._set([], section)
        for typed, entry in overrides:
            first, *rest = typed.split(".", 2)
            if spelling(first) == "sweep":
                self._set(rest, entry)
            elif self._is_axis(clean_key(typed, entry.origin), entry):
                self.listed |= _read_grid(Entry({typed: entry}, entry.origin))
                self._origin = entry.origin
            else:
                self.fixed += to_overrides(typed, entry)

    @property
    def is_empty(self) -> bool:
        return not self._grid and not self.listed and self._cases == [Case()]

    def _is_axis(self, key: Key, entry: Entry) -> bool:
        if not isinstance(entry.value, list):
            return False
        return not takes(key, tuple) or any(key in self._grid | case.grid for case in self._cases)

    def _set(self, key: list[str], entry: Entry) -> None:
        self._origin = entry.origin
        match [spelling(name) for name in key[:1]] + key[1:]:
            case []:
                self._grid, self._cases = {}, [Case()]
                for name, item in _items(entry, "sweep", "{grid: {seed: [0, 1]}}"):
                    self._set([name], item)
            case ["grid"]:
                self._grid = _read_grid(entry)
            case ["grid", typed]:
                self._grid |= _read_grid(Entry({typed: entry}, entry.origin))
            case ["cases"]:
                self._cases = [_read_case(case) for case in entry.as_list()] or [Case()]
            case _:
                cause = f"unknown key; {suggest(key[0], ('grid', 'cases'))}"
                raise entry.origin.error(cause, ("sweep", *key))

    def expand(self) -> Iterator[tuple[str | None, list[Override]]]:
        """Yields each run's label and overrides, weakest first: grid, case, the case's grid, command line."""
        plans = []
        for case in self._cases:
            shadowed = {override.key for override in case.overrides} | set(case.grid)
            shared = {key: axis for key, axis in self._grid.items() if key not in shadowed}
            axes = [*self._axes(shared), [case.overrides], *self._axes(case.grid), *self.listed.values()]
            plans.append((case.label, axes))
        runs = sum(math.prod(map(len, axes)) for _, axes in plans)
        if runs > MAX_RUNS:
            assert self._origin is not None
            raise self._origin.error(f"has {runs:,} runs; the limit is {MAX_RUNS:,}", ["sweep"])
        for label, axes in plans:
            for choice in itertools.product(*axes):
                yield label, list(itertools.chain(*choice))

    def _axes(self, grid: Grid) -> list[list[list[Override]]]:
        """An axis that the command line fixes keeps one value, and an axis that it lists anew is dropped."""
        fixed = {override.key for override in self.fixed}
        return [axis[:1] if key in fixed else axis for key, axis in grid.items() if key not in self.listed]


def _items(entry: Entry, key: str, example: str) -> list[tuple[str, Entry]]:
    if entry.value is not None and not entry.is_mapping:
        raise entry.origin.error(f"must hold keys, such as {example}", [key])
    return list((entry.value or {}).items())


def _read_grid(entry: Entry, above: str = "") -> Grid:
    grid: Grid = {}
    for name, values in _items(entry, "sweep.grid", "{seed: [0, 1]}"):
        typed = above + name
        key = clean_key(typed, values.origin)
        if values.is_mapping and (section_at(key) or takes(key, dict)):
            axes = _read_grid(values, f"{typed}.")
        elif values.value in (None, []):
            raise values.origin.error("has no values to sweep", key)
        else:
            axes = {key: [list(to_overrides(typed, value)) for value in values.as_list()]}
        twice = grid.keys() & axes.keys()
        if twice:
            raise values.origin.error("is in the grid twice; keep one", twice.pop())
        grid |= axes
    return grid


def _read_case(entry: Entry) -> Case:
    case = Case()
    for typed, item in _items(entry, "sweep.cases", "[{algorithm: dpsgd}, {algorithm: sparq}]"):
        if spelling(typed) == "label":
            case.label = item.as_text().value
            if not isinstance(case.label, str):
                raise item.origin.error("must be text", ["label"])
        elif spelling(typed) == "grid":
            case.grid = _read_grid(item)
        else:
            for override in to_overrides(typed, item):
                if any(override.key == earlier.key for earlier in case.overrides):
                    raise item.origin.error("is given twice in this case; keep one", override.key)
                case.overrides.append(override)
    return case
