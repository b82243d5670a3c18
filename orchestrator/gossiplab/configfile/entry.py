"""A value that remembers where it was written, for error messages and as the start of relative paths."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from gossiplab_node.errors import InputError

MAX_DEPTH = 32

Key = tuple[str, ...]


class Origin(NamedTuple):
    source: str
    """A file, or an override, as a message names it."""
    folder: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}" if self.line else self.source

    def error(self, cause: str, key: Iterable[str] = ()) -> InputError:
        return InputError(": ".join(filter(None, (str(self), ".".join(key), cause))))

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(f"nested more than {MAX_DEPTH} deep")


@dataclass(frozen=True, slots=True)
class Entry:
    """A value with its origin. It is never changed in place, since aliases and a sweep's points share entries."""

    value: Any
    """A scalar, a list of entries, or a dict of them."""
    origin: Origin
    text: str | None = None
    """A scalar as it was typed."""

    @classmethod
    def of(cls, value: Any, origin: Origin, depth: int = 0) -> "Entry":
        """Makes an entry of a Python value, a NumPy value, a path or a section."""
        origin.check_depth(depth)
        if isinstance(value, BaseModel):
            value = value.model_dump(mode="json", exclude_none=True)
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            return cls({str(key): cls.of(item, origin, depth + 1) for key, item in value.items()}, origin)
        if isinstance(value, list | tuple | range):
            return cls([cls.of(item, origin, depth + 1) for item in value], origin)
        if not isinstance(value, str | int | float | None):
            raise origin.error(f"{value!r} cannot stand in an experiment; name your own code as my.py:name")
        return cls(value, origin)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, dict)

    def children(self) -> Iterable["Entry"]:
        if isinstance(self.value, dict):
            return self.value.values()
        return self.value if isinstance(self.value, list) else []

    def as_list(self) -> list["Entry"]:
        """A single value stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def as_text(self) -> "Entry":
        """Returns the entry as it was typed, so that a name such as `no` or `1e3` is not a truth value or a number."""
        is_number = isinstance(self.value, int | float)
        return Entry(self.text or str(self.value), self.origin) if is_number else self

    def plain(self) -> Any:
        if self.is_mapping:
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def nearest(self, key: Iterable[str | int]) -> tuple[Key, "Entry"]:
        """Returns the longest beginning of `key` that the user wrote, and the entry there."""
        entry = self
        found: list[str] = []
        for part in key:
            if entry.is_mapping and str(part) in entry.value:
                entry = entry.value[str(part)]
                found.append(str(part))
            elif isinstance(entry.value, list) and isinstance(part, int) and part < len(entry.value):
                entry = entry.value[part]
                found[-1] += f"[{part}]"
        return tuple(found), entry

    def origins(self) -> Iterator[Origin]:
        yield self.origin
        for item in self.value.values() if self.is_mapping else ():
            yield from item.origins()
