"""The ports that a program can write itself."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from ._errors import Unavailable
from ._records import Event, read
from ._values import Amount, Duration, options


@dataclass(frozen=True, slots=True)
class Context:
    """Who acts, for whom and why."""

    tenant: str
    actor: str
    authority: str
    """Whose grants the actor uses: the owner's, or its delegator's."""
    owner: str
    purpose: str
    session: str
    trace_id: str


@dataclass(frozen=True, slots=True)
class Attempt:
    """Something that a grant allows, and that a ceiling may still refuse."""

    action: str
    resource: str
    extent: Literal["exact", "subtree", "eachEntry"]
    tool: str | None
    arguments: dict[str, Any] | None
    amount: Decimal | None
    is_discovery: bool
    """Whether the question is only if the tool is listed. Refuse then only what you always would."""
    parties: tuple[str, ...]
    """The actor and all who delegated to it. A rule about an actor should hold for each."""
    labels: tuple[str, ...]
    grant_id: str


@dataclass(frozen=True, slots=True)
class Refuse:
    """A ceiling's refusal in the name of a `rule`. With `ask`, a person may approve the call."""

    rule: str | Sequence[str]
    """If several rules ask, name them all. The call runs once each that is named has been waived."""
    ask: bool = False


class Policy(NamedTuple):
    """Any `value` for the ceiling, and the `version` that the record names it by."""

    value: Any
    version: str


class _Needed(TypedDict):
    actions: str | Sequence[str]
    resources: str | Sequence[str]


class GrantTerms(_Needed, total=False):
    """A grant from your own source to the context's actor. The keys are as for `Tenant.grant`."""

    id: str
    exact: bool
    until: datetime | str
    uses: int
    amount: Amount
    per: Duration
    if_arguments: Mapping[str, object]
    view: str | Sequence[str]
    waive: str | Sequence[str]
    purpose: str | Sequence[str]
    delegable: int


_Grants: TypeAlias = Iterable[GrantTerms | Mapping[str, Any]]
GrantSource: TypeAlias = Callable[[Context], _Grants | Awaitable[_Grants]]
PolicySource: TypeAlias = Callable[[Context], Policy | Awaitable[Policy]]
Ceiling: TypeAlias = Callable[[Attempt, Context, Any], bool | Refuse]
AuditSink: TypeAlias = Callable[[list[Event]], object]
ErrorHook: TypeAlias = Callable[[Unavailable], object]


@dataclass(frozen=True, slots=True)
class Ports:
    """Those that one kernel was given."""

    grants: GrantSource | None
    policy: PolicySource | None
    ceiling: Ceiling | None
    audit: AuditSink | None
    on_error: ErrorHook | None

    def call(self, port: str, shown: Any) -> Any:
        """Calls a port with what the kernel asks it about. The result may be awaitable."""
        asked = [read(Event, event) for event in shown] if port == "audit" else read(Context, shown)
        return getattr(self, port)(asked)

    def report(self, error: Unavailable) -> None:
        """Tells the hook, or else the log."""
        import logging

        log = logging.getLogger("sharedos")
        if self.on_error is None:
            log.warning("%s", error, exc_info=error.__cause__)
            return
        try:
            self.on_error(error)
        except Exception:
            log.exception("on_error failed while it was told: %s", error)


def written_grants(given: _Grants) -> list[object]:
    return [grant if "capabilities" in grant else options(**grant) for grant in given]
