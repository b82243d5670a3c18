"""Keeps the tables of docs/configuration.md and the committed JSON Schemas in step with the sections.

python tools/reference.py
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gossiplab.configfile.dump import dump_inline
from gossiplab.configfile.entry import Key
from gossiplab.configfile.keys import SectionType, all_keys, section_at
from gossiplab.configfile.schema import experiment_schema, schema_text, topology_schema
from gossiplab.paths import SHIPPED
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.schedule import Schedule
from gossiplab_node.config.section import Section

MARK = "<!-- All below is written by `python tools/reference.py`. -->\n"


def generated_files(checkout: Path) -> dict[Path, str]:
    page = checkout / "docs" / "configuration.md"
    prose, _ = page.read_text(encoding="utf-8").split(MARK)
    return {
        page: prose + MARK + "\n".join(_tables()) + "\n",
        checkout / "schemas" / "experiment.json": schema_text(experiment_schema()),
        checkout / "schemas" / "topology.json": schema_text(topology_schema()),
    }


def _tables() -> Iterator[str]:
    definitions = experiment_schema()["$defs"]
    homes: dict[SectionType, Key] = {Experiment: ()}
    for key in all_keys():
        section = section_at(key)
        if section:
            homes.setdefault(section, key)
    for section, key in homes.items():
        schema = definitions[section.__name__] if key else experiment_schema()
        properties = schema.get("anyOf", [schema])[0]["properties"]
        yield f"\n### `{'.'.join(key)}`\n" if key else "\n### Top level\n"
        yield _one_line(section.__doc__ or "") + "\n"
        base = next((base for base in section.__mro__[1:] if base in homes), None)
        if base:
            yield f"It also takes the keys of {_link(homes[base])}.\n"
        yield "| Key | Default | Meaning |\n| --- | --- | --- |"
        for name, field in section.model_fields.items():
            if base and name not in section.__annotations__:
                continue
            meaning = [_one_line(field.description or "")]
            choices, below = _choices(properties[name]), section_at((*key, name))
            if choices:
                meaning.append(f"Choices: {', '.join(f'`{choice}`' for choice in choices)}.")
            if below:
                meaning.append(f"See {_link(homes[below])}.")
            default = _default(field.get_default(call_default_factory=True), properties[name])
            yield f"| `{name}` | {default} | {' '.join(filter(None, meaning)).replace('|', '&#124;')} |"


def _default(value: Any, schema: dict[str, Any]) -> str:
    if isinstance(value, Schedule) and value.name == "constant":
        value = value.scale
    elif isinstance(value, Section):
        value = getattr(value, value.shorthand) if value.shorthand else None
    else:
        value = schema.get("default")
    return "" if value in (None, []) else f"`{dump_inline(value)}`"


def _choices(schema: dict[str, Any]) -> list[str]:
    own = ["my.py:name"] if "pattern" in schema else []
    below = [choice for form in schema.get("anyOf", ()) for choice in _choices(form)]
    return [*schema.get("enum", ()), *own, *below]


def _link(key: Key) -> str:
    return f"[`{'.'.join(key)}`](#{''.join(key)})"


def _one_line(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    for path, content in generated_files(SHIPPED).items():
        path.write_text(content, encoding="utf-8")
