"""What a tool needs, what is refused, and what is labelled. The keys are those of `sharedos.toml`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from decimal import Decimal
from typing import Any

from . import _native
from ._errors import Invalid
from ._values import options


class _Table:
    """A dataclass whose fields are the keys of a table."""

    def _written(self) -> dict[str, object]:
        table: Any = self
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(table)}
        return options(
            **{key: value for key, (value, default) in values.items() if value is not default}
        )

    def __repr__(self) -> str:
        keys = ", ".join(f"{key}={value!r}" for key, value in self._written().items())
        return f"{type(self).__name__}({keys})"


def written(tables: object, kind: type[_Table]) -> list[dict[str, object]]:
    """One table of this `kind` or several, as the kernel reads them."""
    several: list[Any] = list(tables) if isinstance(tables, Iterable) else [tables]
    for table in several:
        if not isinstance(table, kind):
            raise Invalid(
                f"{table!r} is not a {kind.__name__}; make one with sharedos.{kind.__name__}"
            )
    return [table._written() for table in several]


@dataclass(frozen=True, repr=False)
class Need(_Table):
    """One thing that a tool's calls need a grant for, such as `Need("refund", "orders:/{order}")`."""

    action: str
    """What is done."""
    resource: str | None = None
    """What it is done to. `{order}` stands for an argument, as do `{to:email}` and `{link:url}`."""
    _: KW_ONLY
    file: str | None = None
    """In place of `resource`, the argument that holds a path among the tenant's files."""
    amount: str | None = None
    """The argument that says how much the call spends."""
    optional: bool = False
    """Whether it needs nothing of a call that gives none of its arguments."""

    def __post_init__(self) -> None:
        _native.check_need(self._written())


@dataclass(frozen=True, repr=False)
class _Conditions(_Table):
    name: str
    _: KW_ONLY
    after: str | Sequence[str] | None = None
    """The session has every one of these labels."""
    actors: str | Sequence[str] | None = None
    """The actor, or someone who delegated to it, is one of these."""
    except_actors: str | Sequence[str] | None = None
    tools: str | Sequence[str] | None = None
    """The call is of one of these tools."""
    except_tools: str | Sequence[str] | None = None
    namespaces: str | Sequence[str] | None = None
    """The tool's name starts with one of these, and a dot."""
    resources: str | Sequence[str] | None = None
    """The resource lies at or below a match of one of these patterns, such as `orders:/9*`."""
    except_resources: str | Sequence[str] | None = None
    actions: str | Sequence[str] | None = None
    """The action is one of these."""
    unless_arguments: Mapping[str, object] | None = None
    """The arguments do not fit this JSON Schema; see `at_most`."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Rule(_Conditions):
    """Refuses each call for which all of its conditions hold, whatever has been granted."""

    ask: bool = False
    """Whether a person is asked, and may approve the call."""


@dataclass(frozen=True, repr=False)
class Label(_Conditions):
    """Marks the session of each allowed call for which all of its conditions hold.

    A `Rule` with `after` then limits what that session may do.
    """


def at_most(**limits: float | Decimal) -> dict[str, object]:
    """The JSON Schema of calls in which each of these arguments is a number within its limit."""
    bounds = {name: {"type": "number", "maximum": limit} for name, limit in limits.items()}
    return {"required": list(limits), "properties": bounds}
