"""What the kernel tells a program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, TypeVar

from ._errors import Error, Permission, from_native, permissions

__all__ = ["Permission"]

_Record = TypeVar("_Record")


# By the annotation of a field.
_READERS: dict[str, Callable[[Any], object]] = {
    "datetime": datetime.fromisoformat,
    "Decimal": Decimal,
    "Error": from_native,
    "tuple[str, ...]": tuple,
    "tuple[Permission, ...]": permissions,
}


@functools.cache
def _keys(kind: Any) -> list[tuple[str, str, Callable[[Any], object] | None]]:
    keys = []
    for one in fields(kind):
        first, *others = one.name.split("_")
        reader = _READERS.get(str(one.type).removesuffix(" | None"))
        keys.append((one.name, first + "".join(map(str.title, others)), reader))
    return keys


def read(kind: type[_Record], shown: Mapping[str, Any]) -> _Record:
    """A record from the kernel's JSON, whose keys are in camel case."""
    values = {}
    dataclass_type: Any = kind
    for name, key, reader in _keys(dataclass_type):
        if key in shown:
            value = shown[key]
            values[name] = value if reader is None or value is None else reader(value)
    return kind(**values)


@dataclass(frozen=True, slots=True)
class Grant:
    """A grant, and what has become of it."""

    id: str
    holder: str
    status: Literal["live", "spent", "expired", "revoked", "damaged"]
    allows: tuple[Permission, ...]
    view: tuple[str, ...] | None
    """The only fields of a result that its holder gets."""
    uses_left: int | None
    amount_left: Decimal | None
    per: str | None
    """The window within which its uses and amount are counted."""
    until: datetime | None
    parent_id: str | None
    """The grant that it was delegated from."""


@dataclass(frozen=True, slots=True)
class Request:
    """Something that waits for a person's answer. `arguments` and `reason` are a model's text."""

    id: str
    actor: str
    session: str
    tool: str | None
    arguments: dict[str, Any] | None
    amount: Decimal | None
    rules: tuple[str, ...]
    """The rules that asked."""
    needs: tuple[Permission, ...]
    reason: str
    at: datetime
    digest: str | None = field(repr=False)
    """A hash of the tool and the arguments, by which an approval knows the call again."""


@dataclass(frozen=True, slots=True)
class Answer:
    """How a request stands."""

    id: str
    status: Literal["pending", "approved", "rejected", "expired"]
    reason: str | None
    """What the person said in rejecting it."""


@dataclass(frozen=True, slots=True)
class Event:
    """One entry of the record. It holds no argument or result."""

    type: str
    """Such as `authorization.checked` for a decision, and `tool.invoked` for a call's ending."""
    outcome: Literal["allowed", "denied", "succeeded", "failed", "interrupted", "escalated"]
    at: datetime
    actor: str
    session: str
    tool: str | None
    action: str | None
    resource: str | None
    code: str | None
    rule: str | None
    grant_id: str | None
    call_id: str | None
    record: dict[str, Any] = field(repr=False)
    """The whole event, as the store keeps it."""


@dataclass(frozen=True, slots=True)
class ToolInfo:
    """A tool that a session may use."""

    name: str
    model_name: str
    """Its name as model providers accept it, such as `shop_refund`."""
    description: str
    read_only: bool
    schema: dict[str, Any] = field(repr=False)
    """The JSON Schema of its arguments."""


@dataclass(frozen=True, slots=True)
class Result:
    """How a call ended, for a model."""

    text: str
    """What to send to the model, whether or not the call succeeded."""
    output: Any
    """The tool's result as JSON."""
    error: Error | None
    """What a direct call would have raised."""

    @property
    def ok(self) -> bool:
        """Whether it succeeded."""
        return self.error is None


@dataclass(frozen=True, slots=True)
class Explanation:
    """What would be decided, and why. It names grants, so keep it from models."""

    allowed: bool
    code: str
    rule: str | None
    asks: bool
    """Whether an approval would lift the refusal."""
    needs: tuple[Permission, ...]
    grant_id: str | None
    """The grant that allows the call, or that a rule overrode."""
    near_misses: list[dict[str, str]]
    """The grants that came closest, each with the reason why it does not count."""
    views: list[list[str]]
    problem: str | None
    """What is wrong with a call that could not be decided at all."""


@dataclass(frozen=True, slots=True)
class ShellOutput:
    """How a confined command ended."""

    exit_code: int
    stdout: str
    stderr: str
    truncated: bool
    """Whether the middle of a long output was left out."""
    refused: tuple[Permission, ...]
    """What the sandbox turned down."""
    requests: list[dict[str, str]] = field(default_factory=list)
    """The `id` and `status` of each request that was put to a person for some of that."""
    cut_off: str | None = None
    """Why it was ended early, such as `timeout`."""
