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
        return value.model_dump(mode="json", by_alias=True, round_trip=not is_output)
    if not is_output:
        return NotImplemented

    from uuid import UUID

    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | os.PathLike):
        return str(value)
    return list(value) if isinstance(value, Set) else NotImplemented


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
