"""A parameter's annotation as a JSON Schema, and JSON as a value of that type."""

from __future__ import annotations

import dataclasses
import inspect
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any, Literal, Union, get_args, get_origin

from ._errors import Invalid

Schema = dict[str, Any]

_SCALARS: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    Decimal: "number",
    bool: "boolean",
    type(None): "null",
}


def annotation_of(parameter: inspect.Parameter, function: Callable[..., object]) -> Any:
    """The parameter's type, or `Any` if it has none that can be looked up."""
    if parameter.annotation is parameter.empty:
        return Any
    module = sys.modules.get(getattr(function, "__module__", ""))
    scope = getattr(inspect.unwrap(function), "__globals__", vars(module) if module else {})
    # One at a time, so that a name which only type checkers import spoils no other.
    holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
    return _hints(holder, scope).get("it", Any)


def _hints(owner: Any, scope: dict[str, Any] | None = None) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, scope)
    except NameError:
        return {}


def _parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """The class or special form behind an annotation, and its arguments."""
    while hasattr(annotation, "__supertype__"):
        annotation = annotation.__supertype__
    origin = get_origin(annotation) or annotation
    return Union if origin is types.UnionType else origin, get_args(annotation)


def _is(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def schema_of(annotation: Any, definitions: Schema, within: tuple[type, ...] = ()) -> Schema:
    """What the kernel holds an argument to. A model's own `$defs` are added to `definitions`."""
    kind, arguments = _parts(annotation)

    def inner(annotation: Any) -> Schema:
        return schema_of(annotation, definitions, (*within, kind))

    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind is Union:
        return {"anyOf": [inner(choice) for choice in arguments]}
    if kind is Literal or _is(kind, Enum):
        return {"enum": list(arguments or kind)}
    if kind is Any or kind is object or not isinstance(kind, type):
        return {}
    if hasattr(kind, "model_json_schema"):
        schema: Schema = kind.model_json_schema()
        definitions.update(schema.pop("$defs", {}))
        return schema
    if dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__"):
        if kind in within:
            return {"type": "object"}
        properties = {name: inner(hint) for name, hint in _field_hints(kind).items()}
        return {"type": "object", "properties": properties, "required": _required_fields(kind)}
    if _is(kind, Mapping):
        return {
            "type": "object",
            "additionalProperties": inner(arguments[-1] if arguments else Any),
        }
    if _is(kind, str):
        return {"type": "string"}
    if kind is tuple and arguments and arguments[-1] is not ...:
        return {"type": "array", "prefixItems": [inner(item) for item in arguments]}
    if issubclass(list, kind) or kind is tuple:
        return {"type": "array", "items": inner(arguments[0] if arguments else Any)}
    raise Invalid(f"JSON cannot hold a {kind.__name__}")


def _field_hints(kind: Any) -> dict[str, Any]:
    hints = _hints(kind)
    if dataclasses.is_dataclass(kind):
        return {field.name: hints.get(field.name, Any) for field in dataclasses.fields(kind)}
    return hints


def _required_fields(kind: Any) -> list[str]:
    if not dataclasses.is_dataclass(kind):
        return sorted(kind.__required_keys__)
    missing = dataclasses.MISSING
    return [
        field.name
        for field in dataclasses.fields(kind)
        if field.init and field.default is missing and field.default_factory is missing
    ]


def revive(annotation: Any, value: Any) -> Any:
    """A model's JSON as the type that a function expects. What does not look like one is left alone."""
    kind, arguments = _parts(annotation)
    if value is None:
        return None
    if kind is Union:
        return _revive_first(arguments, value)
    if kind is Decimal and type(value) in (int, float):
        return Decimal(str(value))
    if _is(kind, Enum):
        return kind(value)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if isinstance(value, dict) and (dataclasses.is_dataclass(kind) or _is(kind, Mapping)):
        hints, usual = _field_hints(kind), arguments[-1] if arguments else Any
        items = {key: revive(hints.get(key, usual), item) for key, item in value.items()}
        return items if _is(kind, Mapping) else kind(**items)
    if isinstance(value, list) and _is(kind, Sequence) and not _is(kind, str):
        is_fixed = kind is tuple and len(arguments) == len(value) and ... not in arguments
        types_of_items = (
            arguments if is_fixed else [arguments[0] if arguments else Any] * len(value)
        )
        revived = list(map(revive, types_of_items, value))
        return tuple(revived) if kind is tuple else revived
    return value


def _revive_first(choices: tuple[Any, ...], value: Any) -> Any:
    if type(value) in choices:
        return value
    for choice in choices:
        try:
            revived = revive(choice, value)
        except (TypeError, ValueError):
            continue
        if revived is not value:
            return revived
    return value
