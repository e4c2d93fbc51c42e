"""The JSON Schema with which an editor completes and checks a contract."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from stagepost.contract.model import ContractSpec

FILE_NAME = "contract.schema.json"
EDITOR_LINE = f"# yaml-language-server: $schema={FILE_NAME}"
_VARIABLE = {"type": "string", "pattern": r"\$\{\w+(:-[^}]*)?\}"}
_TYPES = ["text", "varchar(255)", "int", "bigint", "decimal(10,2)", "float", "bool", "date", "timestamp", "timestamptz"]


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def contract_schema() -> dict[str, Any]:
    schema = ContractSpec.model_json_schema(schema_generator=_AsWritten, mode="validation")
    sections = schema.pop("$defs")
    for section in (schema, *sections.values()):
        section["properties"] = {key: _key(value) for key, value in section["properties"].items()}
        section["patternProperties"] = {"^<<$": {}}
    sections["ColumnSpec"]["properties"]["type"]["examples"] = _TYPES
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A Stagepost contract"}
    return schema | head | {"definitions": sections}


def _key(schema: dict[str, Any]) -> dict[str, Any]:
    """A key may be left empty, which is the same as leaving it out."""
    notes = {"description": schema["description"]} if "description" in schema else {}
    if isinstance(schema.get("default"), str | int | float):
        notes["default"] = schema["default"]
    return notes | _value(schema)


def _value(schema: dict[str, Any]) -> dict[str, Any]:
    options = [option for one in schema.get("anyOf", [schema]) for option in _spellings(one)] + [{"type": "null"}]
    return {"anyOf": [option for at, option in enumerate(options) if option not in options[:at]]}


def _spellings(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The loader takes every scalar as text, after it has filled in ${VARIABLES}. An editor does neither."""
    schema = {key: value for key, value in schema.items() if key not in ("description", "default")}
    if "$ref" in schema:
        return [{"$ref": schema["$ref"].replace("$defs", "definitions")}]
    if schema.get("type") in ("array", "object"):
        inner = "items" if schema["type"] == "array" else "additionalProperties"
        return [schema | {inner: _value(schema[inner])} if isinstance(schema.get(inner), dict) else schema]
    if schema == {"type": "string"}:
        return [{"type": ["string", "number", "boolean"]}]
    return [schema] if schema == {"type": "null"} else [schema, _VARIABLE]
