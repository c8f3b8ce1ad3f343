"""JSON Schemas that every client can read: no `anyOf`, `oneOf` or `$ref`, and nothing that only takes up space."""

from functools import cache
from typing import Any

from pydantic import BaseModel

from arena_mcp.domain.requests import Commands, Limits, Start

Schema = dict[str, Any]

_FOR_INPUT = {"type", "description", "default", "enum", "required", "minimum", "maximum", "minItems", "maxItems"}
_FOR_OUTPUT = {"type", "enum", "required"}


@cache
def input_schema(request: type[BaseModel]) -> Schema:
    """An optional argument is left out, never null. A tool's own arguments come before those that all share."""
    schema = request.model_json_schema()
    fields = schema.get("properties", {})
    order = sorted(fields, key=lambda name: [name in shared.model_fields for shared in (Limits, Start, Commands)])
    flat = _flatten(schema, schema.get("$defs", {}), _FOR_INPUT, nullable=False)
    flat.pop("description", None)
    return flat | {"properties": {name: flat["properties"][name] for name in order}, "additionalProperties": False}


@cache
def output_schema(result: type[BaseModel]) -> Schema:
    schema = result.model_json_schema()
    return _flatten(schema, schema.get("$defs", {}), _FOR_OUTPUT, nullable=True)


def outline(schema: Schema) -> Schema:
    """Its own fields, without those inside them."""
    fields = {name: _without(field, "properties", "items", "required") for name, field in schema["properties"].items()}
    return schema | {"properties": fields}


def _flatten(schema: Schema, definitions: Schema, keep: set[str], *, nullable: bool) -> Schema:
    def walk(node: Schema) -> Schema:
        if "$ref" in node:
            return walk(definitions[node["$ref"].rpartition("/")[2]] | _without(node, "$ref"))
        if "anyOf" in node:
            options = [option for option in node["anyOf"] if option != {"type": "null"}]
            flat = walk(_without(node, "anyOf") | (options[0] if len(options) == 1 else {}))
            return _or_null(flat) if nullable else flat
        flat = {key: value for key, value in node.items() if key in keep and _informs(key, value)}
        if "properties" in node:
            flat["properties"] = {name: walk(field) for name, field in node["properties"].items()}
        if "items" in node:
            flat["items"] = walk(node["items"])
        return flat

    return walk(schema)


def _informs(key: str, value: Any) -> bool:
    return key != "default" or value not in (None, [])


def _or_null(schema: Schema) -> Schema:
    if "type" not in schema:
        return schema
    return schema | {"type": [schema["type"], "null"]} | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})


def _without(schema: Schema, *keys: str) -> Schema:
    return {name: value for name, value in schema.items() if name not in keys}
