"""Reads YAML into entries, within limits.

PyYAML parses; the values are built here, because its own rules (YAML 1.1) read `1e-3` as text, `010` as 8
and `1:30` as 90, let a repeated key win, and set no bound on nesting or aliases. No tag builds an object.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from gossiplab.configfile.entry import MAX_DEPTH, Entry, Origin

MAX_FILE_BYTES = 2 * 2**20
MAX_ALIASED_VALUES = 100_000
MAX_VALUE_LENGTH = 4096

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null")),
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}
_INTEGER = re.compile(r"[-+]?\d{1,30}(_\d{3}){0,9}", re.ASCII)
_REAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def read_scalar(text: str) -> Any:
    """Returns the value that `text` means when it is not quoted."""
    number = text.replace("−", "-")
    if _INTEGER.fullmatch(number):
        return int(number)
    return float(number) if _REAL.fullmatch(number) else _WORDS.get(text.lower(), text)


def read_file(path: Path) -> Entry:
    origin = Origin(str(path), path.absolute().parent)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise origin.error(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise origin.error(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise origin._replace(line=line).error("is not UTF-8 text; save the file as UTF-8") from None
    return read_text(text, origin._replace(line=1))


def read_text(text: str, origin: Origin) -> Entry:
    """Reads a file's text or an override's value. Entries get line numbers if `origin` has one."""
    text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    text = re.sub(r"(?m)^[ \t]+(?=#|$)", "", text)
    if "\n " not in text:  # beside spaces, a tab's width would be a guess
        text = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text)
    try:
        return _Builder(yaml.parse(text, _PARSER), origin).document()
    except yaml.MarkedYAMLError as error:
        raise _explain_syntax(error, text.split("\n"), origin) from None
    except (yaml.YAMLError, UnicodeError):
        raise origin._replace(line=None).error(
            "holds characters that are not text; save it as UTF-8"
        ) from None


def _explain_syntax(error: yaml.MarkedYAMLError, lines: list[str], origin: Origin) -> Exception:
    context, problem = error.context or "", error.problem or ""
    unclosed = any(word in context for word in ("flow", "quoted", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    number = min(mark.line, len(lines) - 1) if mark else 0
    if re.match(r" *\t", lines[number]):
        cause = "tabs and spaces are mixed in the indentation; use spaces"
    elif lines[number].startswith("```"):
        cause = "this is a Markdown fence; remove it"
    elif "escape" in problem or "hexdecimal" in problem:
        cause = "a backslash inside double quotes starts an escape; use / or single quotes"
    elif "nesting" in problem:
        cause = f"nested more than {MAX_DEPTH} deep"
    elif "flow" in context:
        cause = "a comma or a closing bracket is missing"
    elif "quoted" in context:
        cause = "a quote is not closed"
    else:
        cause = f"{problem}; check the indentation, and that each key is followed by a colon and a space"
    shown = f" in `{lines[number].strip()[:60]}`" if origin.line else ""
    return origin._replace(line=origin.line and number + 1).error(f"not valid YAML{shown}: {cause}")


class _Builder:
    """Builds entries from the parser's events, and stops as soon as a limit is passed."""

    def __init__(self, events: Iterator[Any], origin: Origin) -> None:
        self._events = events
        self._origin = origin
        self._anchors: dict[str, Entry] = {}
        self._aliased = 0

    def document(self) -> Entry:
        documents = [self._entry(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        filled = [entry for entry in documents if entry.value is not None]
        if len(filled) > 1:
            raise filled[1].origin.error("a second document starts after `---`; a file holds one")
        return filled[0] if filled else Entry(None, self._origin)

    def _at(self, event: Any) -> Origin:
        return self._origin._replace(line=event.start_mark.line + 1) if self._origin.line else self._origin

    def _entry(self, event: Any, depth: int) -> Entry:
        origin = self._at(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise origin.error(f"`*{event.anchor}` refers to no finished `&{event.anchor}` above it")
            self._count_repeated(self._anchors[event.anchor], depth, origin)
            return self._anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise origin.error(f"tags such as `{event.tag}` are not read; write the plain value")
        origin.check_depth(depth)
        if isinstance(event, yaml.ScalarEvent):
            entry = _scalar(event.value, origin, quoted=bool(event.style or event.tag))
        elif isinstance(event, yaml.SequenceStartEvent):
            entry = self._sequence(depth, origin)
        else:
            entry = self._mapping(depth, origin)
        if event.anchor:
            self._anchors[event.anchor] = entry
        return entry

    def _count_repeated(self, entry: Entry, depth: int, origin: Origin) -> None:
        """Holds the values that an alias repeats to the limits, as if they were written out in its place."""
        self._aliased += 1
        if self._aliased > MAX_ALIASED_VALUES:
            raise origin.error(f"aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values")
        origin.check_depth(depth)
        for item in entry.children():
            self._count_repeated(item, depth + 1, origin)

    def _children(self) -> Iterator[Any]:
        return takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self._events)

    def _sequence(self, depth: int, origin: Origin) -> Entry:
        items, typed, end = [], [], -2
        for event in self._children():
            items.append(self._entry(event, depth + 1))
            # An item that starts one character after the last has a comma before it, and no space.
            typed += ["," if event.start_mark.index == end + 1 else " ", items[-1].text or "?"]
            end = event.end_mark.index
        doubtful = _decimal_comma("".join(typed).split())
        if doubtful:
            raise origin.error(f"`{doubtful}` could be one number or two; {decimal_advice(doubtful)}")
        return Entry(items, origin)

    def _mapping(self, depth: int, origin: Origin) -> Entry:
        items: dict[str, Entry] = {}
        merged: dict[str, Entry] = {}
        for event in self._children():
            where = self._at(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise where.error("a key must be a plain name")
            key, item = event.value, self._entry(next(self._events), depth + 1)
            if key in items:
                earlier = f" (first on line {items[key].origin.line})" if where.line else ""
                raise where.error(f"`{key}` is given twice{earlier}; keep one")
            # YAML reads `{alpha: 0,5}` as `alpha: 0` and a key `5` that has no value.
            if items and item.value is None and re.match(r"\d", key):
                name, before = next(reversed(items.items()))
                if isinstance(before.value, int):
                    typed = f"{before.text},{key}"
                    raise where.error(f"`{typed}` is not one number; {decimal_advice(typed)}", [name])
            if key != "<<":
                items[key] = Entry(item.value, where, item.text)
            elif all(base.is_mapping for base in item.as_list()):
                for base in item.as_list():
                    merged = base.value | merged
            else:
                raise where.error("`<<` takes a mapping, such as `*base`")
        return Entry(merged | items, origin)


def _decimal_comma(groups: list[str]) -> str | None:
    """Returns what looks like a number with a decimal comma, given a list's text split at its spaces.

    It finds the `0,1` in `[0,1, 0,2]` and the `0,05` in `[0,05]`, but nothing in `[0,1]` or `[1,2,3]`.
    """
    is_spaced = len(groups) > 1 and all(group.count(",") < 2 for group in groups)
    pattern = r"\d+,\d+%?" if is_spaced else r"\d+,0\d+%?"
    return next((group for group in groups if re.fullmatch(pattern, group)), None)


def _scalar(text: str, origin: Origin, *, quoted: bool) -> Entry:
    if len(text) > MAX_VALUE_LENGTH:
        raise origin.error(f"a value is longer than the limit of {MAX_VALUE_LENGTH:,} characters")
    curly = re.fullmatch("[“‘„](.*)[”’“]", text)
    if curly and not quoted:
        return Entry(curly[1], origin, text)
    return Entry(text if quoted else read_scalar(text), origin, text)


def decimal_advice(typed: str) -> str:
    as_list = f"a list as [{typed.replace(',', ', ')}]"
    point = f" ({typed.replace(',', '.')})" if typed.count(",") == 1 else ""
    return f"write a decimal with a point{point}, thousands with no comma, and {as_list}"
