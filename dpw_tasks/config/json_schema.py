"""The config's JSON Schema, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from dpw_tasks.config.monitor import Monitor


def _descriptions(section: type) -> dict[str, str]:
    """The text under each key. pydantic can read it too, but then does so in every run, at import."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    found = {}
    for statements in pairwise(getattr(definition, "body", [])):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                found[key] = inspect.cleandoc(text)
    return found


class _AsWrittenInYaml(GenerateJsonSchema):
    """Describes what a user types. An editor reads `2013` and `true` as YAML does, where dpw reads text."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        described = super().decimal_schema(schema)
        return next(choice for choice in described["anyOf"] if choice["type"] == "number")

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described, section = super().model_schema(schema), schema["cls"]
        for key, text in _descriptions(section).items():
            described["properties"][section.model_fields[key].alias or key]["description"] = text
        return described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def monitor_schema() -> dict[str, Any]:
    described = Monitor.model_json_schema(schema_generator=_AsWrittenInYaml)
    return {"$schema": _AsWrittenInYaml.schema_dialect, **described, "title": "dpw monitor"}
