"""What all sections of an experiment share: strict keys, forgiving names, and paths to the user's files."""

import difflib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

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


def spelling(name: str) -> str:
    """What is left of a name without case and separators: `ResNet-18` and `resnet18` are one name."""
    return re.sub(r"[\s_-]", "", name).casefold()


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, then all of them."""
    by_spelling = {spelling(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(spelling(word), by_spelling, n=1, cutoff=0.5)
    hint = f"did you mean `{by_spelling[nearest[0]]}`? " if nearest else ""
    return f"{hint}The choices are {', '.join(by_spelling.values())}"


def locate(path: str | Path, info: ValidationInfo) -> Path:
    """An absolute path. A relative one starts at the validation context's `folder`."""
    return (Path((info.context or {}).get("folder", ".")) / Path(path).expanduser()).resolve()


def choose(value: Any, names: Iterable[str], info: ValidationInfo, *, plugin: bool = False) -> str:
    """The one of `names` that `value` spells or, with `plugin`, a `my.py:name` with an absolute path."""
    text = str(value).strip()
    if plugin and is_plugin(text):
        file, attribute = split_plugin(text)
        if not (file := locate(file, info)).is_file():
            raise ValueError(f"there is no file {file}")
        return f"{file}:{attribute}"
    for name in names:
        if spelling(name) == spelling(text):
            return name
    own = ", or your own as my.py:name" if plugin else ""
    raise ValueError(f"`{text}` is unknown; {suggest(text, names)}{own}")


def one_of(*names: str, plugin: bool = False) -> BeforeValidator:
    """For `Annotated[str, one_of(...)]`."""
    return BeforeValidator(lambda value, info: choose(value, names, info, plugin=plugin))
