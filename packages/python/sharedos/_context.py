"""The session and the call that the running code belongs to."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ._errors import NoSession

if TYPE_CHECKING:
    from ._session import Session


class Entered(NamedTuple):
    """A `with` block. Each context has its own chain, so tasks can enter one session at once."""

    session: Session
    outer: Entered | None


entered: ContextVar[Entered | None] = ContextVar("sharedos.session", default=None)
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


def current_session() -> Session:
    """The session of the innermost `with` block."""
    block = entered.get()
    if block is None:
        raise NoSession(
            "there is no session here; call tools inside `with tenant.session(actor, id):`, and "
            "start a thread with `contextvars.copy_context().run` to take the session along"
        )
    return block.session
