"""The call that the running code belongs to."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._blocks import current_session
from ._errors import NoSession

if TYPE_CHECKING:
    from ._session import Session


__all__ = ["Call", "current_call", "current_session", "running"]

running: ContextVar[tuple[str, str, Session] | None] = ContextVar("sharedos.call", default=None)


@dataclass(frozen=True, slots=True)
class Call:
    """A call that the kernel has allowed."""

    id: str
    """The id on its events, which also serves as a key for idempotency."""
    tool: str
    session: Session

    @property
    def actor(self) -> str:
        """Who calls."""
        return self.session.actor

    @property
    def tenant(self) -> str:
        """The id of the tenant that it is for."""
        return self.session.tenant.id


def current_call() -> Call:
    """Within a tool's function, the call that it is running for."""
    call = running.get()
    if call is None:
        raise NoSession("no tool is running here; call `current_call()` inside a tool's function")
    return Call(*call)
