"""The keys of a settings model, for its reference page, its template and error messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

_KINDS = {"string": "text", "object": "table", "boolean": "true or false"}
_LIMITS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"} | {
    "exclusiveMaximum": "below"
}


@dataclass(frozen=True)
class Key:
    """One key that holds a value."""

    name: str
    description: str
    allowed: str
    """Its type and range, in words."""
    default: Any
    """None where a key that is left out has no value."""
    required: bool


@dataclass(frozen=True)
class Section:
    """One `[table]`, or one kind of `[[entry]]` in a list of tables."""

    path: tuple[str, ...]
    description: str
    repeats: bool
    optional: bool
    """True where the table does not exist unless the file has it."""
    keys: tuple[Key, ...]

    @property
    def heading(self) -> str:
        name = ".".join(self.path)
        return f"[[{name}]]" if self.repeats else f"[{name}]"


def sections(model: type[BaseModel]) -> list[Section]:
    """Every table of the model, the top level first."""
    schema = model.model_json_schema()
    return list(_walk(schema, schema.get("$defs", {}), (), repeats=False, optional=False))


def _walk(
    table: dict[str, Any],
    definitions: dict[str, Any],
    path: tuple[str, ...],
    *,
    repeats: bool,
    optional: bool,
) -> Iterator[Section]:
    keys, inner = [], list[Section]()
    for name, field in table["properties"].items():
        listed = [form["items"] for form in _forms(field, definitions) if "items" in form]
        forms = _forms(listed[0] if listed else field, definitions)
        if "properties" not in forms[0]:
            allowed = _allowed(field, definitions)
            required = name in table.get("required", ())
            keys.append(Key(name, _text(field), allowed, field.get("default"), required))
            continue
        absent = optional or bool(listed) or field.get("default", {}) is None
        for form in forms:
            inner += _walk(form, definitions, (*path, name), repeats=bool(listed), optional=absent)
    yield Section(path, _text(table), repeats, optional, tuple(keys))
    yield from inner


def _forms(field: dict[str, Any], definitions: dict[str, Any]) -> list[dict[str, Any]]:
    """The alternatives of a field other than null, with references followed."""
    if "$ref" in field:
        return _forms(definitions[field["$ref"].rsplit("/", 1)[1]], definitions)
    if choices := field.get("anyOf") or field.get("oneOf"):
        return [form for choice in choices for form in _forms(choice, definitions)]
    return [] if field.get("type") == "null" else [field]


def _allowed(field: dict[str, Any], definitions: dict[str, Any]) -> str:
    words = []
    for form in _forms(field, definitions):
        if choices := form.get("enum", [form["const"]] if "const" in form else []):
            words += [f'"{value}"' if isinstance(value, str) else str(value) for value in choices]
        elif form["type"] == "array":
            item = form.get("items") or form["prefixItems"][0]
            words.append(f"list ({_allowed(item, definitions)})")
        else:
            limits = [f"{word} {form[key]:.10g}" for key, word in _LIMITS.items() if key in form]
            words.append(" ".join([_KINDS.get(form["type"], form["type"]), *limits]))
    return ", ".join(words)


def _text(schema: dict[str, Any]) -> str:
    return " ".join(schema.get("description", "").split())
