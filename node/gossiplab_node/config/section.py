"""What all sections of an experiment share: strict keys, forgiving names, and paths to the user's files."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from gossiplab_node.plugins import is_plugin, split_plugin


class Section(BaseModel):
    """A mapping in the experiment file. A dump of it validates to an equal section."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for: `mlp` is `{name: mlp}`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return cls.expand(value)

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_key(cls, value: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """Tells `locate` which key is being read, and keeps `true` from passing for 1."""
        key = (info.context or {}).get("key", [])
        key.append(info.field_name)
        try:
            result = read(value)
        finally:
            key.pop()
        if _truth_became_number(value, result):
            raise ValueError("must be a number, not true or false")
        return result

    @classmethod
    def expand(cls, value: Any) -> Any:
        """The mapping that `value` stands for."""
        if cls.shorthand and isinstance(value, str | int | float):
            return {cls.shorthand: value}
        return value

    def plugins(self) -> Iterator[str]:
        """Every `my.py:name` in this section and those below it."""
        for _, value in self:
            if isinstance(value, Section):
                yield from value.plugins()
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, str) and is_plugin(item):
                    yield item


def _truth_became_number(given: Any, result: Any) -> bool:
    if isinstance(result, tuple):
        items = given if isinstance(given, list | tuple) else [given]
        return any(map(_truth_became_number, items, result))
    return isinstance(given, bool) and type(result) in (int, float)


def spelling(name: str) -> str:
    """What is left of a name without case and separators: `ResNet-18` and `resnet18` are one name."""
    return re.sub(r"[\s_-]", "", name).casefold()


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, then all of them."""
    by_spelling = {spelling(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(spelling(word), by_spelling, n=1, cutoff=0.5)
    hint = f"did you mean `{by_spelling[nearest[0]]}`? " if nearest else ""
    return f"{hint}{'The' if hint else 'the'} choices are {', '.join(by_spelling.values())}"


def locate(path: str | Path, info: ValidationInfo) -> Path:
    """An absolute path. A relative one starts at the validation context's `folder`.

    Where keys come from several places, the context has an empty list as `key`, and a function from that
    list of names to a folder as `folder`.
    """
    context = info.context or {}
    folder = context["folder"](context["key"]) if "key" in context else context.get("folder", ".")
    return (Path(folder) / os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises on ~nobody)


def choose(value: Any, names: Iterable[str], info: ValidationInfo, *, plugin: bool = False) -> str:
    """The one of `names` that `value` spells or, with `plugin`, a `my.py:name` with an absolute path."""
    text = str(value).strip()
    if plugin and is_plugin(text):
        file, attribute = split_plugin(text)
        if file.is_absolute() and not info.context:
            return text  # From a plan or a run folder: the run has its own copy of the file.
        if not (file := locate(file, info)).is_file():
            raise ValueError(f"there is no file {file}")
        return f"{file}:{attribute}"
    for name in names:
        if spelling(name) == spelling(text):
            return name
    if not names:
        raise ValueError(f"`{text}` does not name something in your own file; write it like my.py:name")
    own = ", or your own as my.py:name" if plugin else ""
    raise ValueError(f"`{text}` is unknown; {suggest(text, names)}{own}")


@dataclass(frozen=True)
class _Choices(BeforeValidator):
    names: tuple[str, ...] = ()
    plugin: bool = False

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        forms: list[dict[str, Any]] = [{"enum": list(self.names)}] if self.names else []
        return {"anyOf": [*forms, {"type": "string", "pattern": r"\.py:"}] if self.plugin else forms}


def one_of(*names: str, plugin: bool = False) -> BeforeValidator:
    """For `Annotated[str, one_of(...)]`."""
    return _Choices(lambda value, info: choose(value, names, info, plugin=plugin), names=names, plugin=plugin)
