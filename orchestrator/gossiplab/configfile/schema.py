"""JSON Schemas of the files in their clean spelling, made from the sections themselves."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from gossiplab.configfile.keys import all_keys
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.config.schedule import Schedule
from gossiplab_node.config.topology import KINDS, TopologyConfig

Schema = dict[str, Any]


class _AsTyped(GenerateJsonSchema):
    """Adds the short forms: a bare name for a section, and a single value for a list."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        generated = super().default_schema(schema)
        if isinstance(generated.get("default"), dict) or generated.get("default") is None:
            generated.pop("default", None)
        return generated

    def tuple_schema(self, schema: core_schema.TupleSchema) -> Schema:
        generated = super().tuple_schema(schema)
        return {"anyOf": [generated, generated["items"]]} if "items" in generated else generated

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        generated, section = super().model_schema(schema), schema["cls"]
        if not section.shorthand:
            return generated
        bare = generated["properties"][section.shorthand]
        forms = [{key: value for key, value in bare.items() if key not in ("default", "description")}]
        if section is TopologyConfig:
            forms = [{"enum": [*KINDS, "consensus"]}, {"type": "string"}]
        if issubclass(section, Schedule):
            forms.append({"type": "number"})
        return {"description": generated.get("description", ""), "anyOf": [generated, *forms]}


def topology_schema() -> Schema:
    return {"$schema": _AsTyped.schema_dialect} | TopologyConfig.model_json_schema(schema_generator=_AsTyped)


def experiment_schema() -> Schema:
    schema = Experiment.model_json_schema(schema_generator=_AsTyped)
    dotted: Schema = {".".join(key): {} for key in all_keys()}
    grid = {"$ref": "#/$defs/Grid"}
    case = {"$ref": "#/$defs/Case"}
    schema["$defs"]["Grid"] = {
        "description": "A list of values for each swept key.",
        "type": "object",
        "properties": dotted,
    }
    schema["$defs"]["Case"] = {
        "description": "Keys that are set together, with an optional label and a grid of their own.",
        "allOf": [grid],
        "properties": {"label": {"type": "string"}, "grid": grid},
    }
    schema["properties"]["sweep"] = {
        "description": "Read by `gossiplab sweep`: every case, under every combination of the grid.",
        "type": "object",
        "properties": {"grid": grid, "cases": {"anyOf": [{"type": "array", "items": case}, case]}},
        "additionalProperties": False,
    }
    schema["patternProperties"] = {r"\.": {}}
    return {"$schema": _AsTyped.schema_dialect} | schema


def schema_text(schema: Schema) -> str:
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
