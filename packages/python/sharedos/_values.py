"""Python's richer values in terms of those that JSON holds."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, TypeAlias

from ._errors import Invalid

__all__ = ["Decimal"]

Words: TypeAlias = str | Iterable[str]
Amount: TypeAlias = int | float | Decimal | str
Duration: TypeAlias = str | timedelta


def plainer(value: Any, is_output: bool) -> object:
    """One step toward JSON, or `NotImplemented`. The native module calls this."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, type):
        return NotImplemented
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True) if is_output else _fields_of(value)
    if not is_output:
        return NotImplemented
    return list(value) if isinstance(value, Set) else _as_text(value)


def _fields_of(model: Any) -> object:
    """What a Pydantic model really holds. Its own dump may mask a field, or leave it out."""
    if getattr(model, "__pydantic_root_model__", False):
        return _with_text(model.root)
    fields = dict(model.model_extra or {})
    for name, field in type(model).model_fields.items():
        alias = field.validation_alias
        fields[alias if isinstance(alias, str) else name] = getattr(model, name)
    return _with_text(fields)


def _with_text(value: Any) -> object:
    """A model's schema takes these as text, and Pydantic reads them back."""
    if isinstance(value, dict):
        return {key: _with_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text(item) for item in value]
    text = _as_text(value)
    return value if text is NotImplemented else text


def _as_text(value: object) -> object:
    from uuid import UUID

    if isinstance(value, date | time):
        return value.isoformat()
    is_url = hasattr(value, "unicode_string")
    return str(value) if is_url or isinstance(value, UUID | os.PathLike) else NotImplemented


def options(**given: object) -> dict[str, object]:
    """Keyword arguments as the kernel reads them. Those that are `None` are left out."""
    return {key.rstrip("_"): _option(value) for key, value in given.items() if value is not None}


def _option(value: object) -> object:
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise Invalid(f"the time {value} has no zone; give it a `tzinfo`")
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return [_option(item) for item in value]
    return value
