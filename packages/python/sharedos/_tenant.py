"""One tenant, as its owner administers it."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Unpack

from . import _native
from ._driver import Driver
from ._records import Event, Grant, Request, read
from ._session import Session
from ._terms import Bounds
from ._values import Amount, Duration, Words, options

if TYPE_CHECKING:
    from ._kernel import Kernel


class Tenant:
    """One customer's grants, requests and record. `Kernel.tenant` gives it."""

    def __init__(self, kernel: Kernel, native: _native.Tenant, id: str, owner: str) -> None:
        self.kernel = kernel
        self.id = id
        self.owner = owner
        self._native = native

    def session(
        self, actor: str, id: str, *, purpose: str | None = None, via: str | None = None
    ) -> Session:
        """One conversation of one agent. Enter it with `with` to call guarded functions in it.

        Args:
            actor: Who acts, such as `agent:desk`.
            id: The conversation, such as a ticket. Sessions of one actor and id share their labels.
            purpose: What it acts for, for grants that name a purpose.
            via: The agent that delegated its grants, if they are not the owner's.
        """
        native = self._native.session(options(actor=actor, id=id, purpose=purpose, via=via))
        return Session(self, native, actor, id, purpose, via)

    def grant(
        self,
        to: str,
        actions: Words,
        resources: Words,
        *,
        id: str | None = None,
        **bounds: Unpack[Bounds],
    ) -> Grant:
        """Lets `to` do `actions` to `resources` and all below them.

        A grant is known by its meaning, so asking for the same one again adds no second budget, and
        does not bring back one that has ended. A new `id` issues it anew.

        The bounds are `exact`, `for_`, `until`, `uses`, `amount`, `per`, `if_arguments`, `view`,
        `waive`, `purpose` and `delegable`.
        """
        return read(
            Grant,
            self._start(
                "grant", to=to, actions=actions, resources=resources, id=id, **bounds
            ).run(),
        )

    async def agrant(
        self,
        to: str,
        actions: Words,
        resources: Words,
        *,
        id: str | None = None,
        **bounds: Unpack[Bounds],
    ) -> Grant:
        """As `grant`, without blocking the event loop."""
        return read(
            Grant,
            await self._start(
                "grant", to=to, actions=actions, resources=resources, id=id, **bounds
            ).arun(),
        )

    def grants(self, *, all: bool = False) -> list[Grant]:
        """The grants that have not ended, oldest first, or with `all` every one."""
        return [read(Grant, it) for it in self._start("grants", all=all).run()]

    async def agrants(self, *, all: bool = False) -> list[Grant]:
        """As `grants`, without blocking the event loop."""
        return [read(Grant, it) for it in await self._start("grants", all=all).arun()]

    def revoke(self, grant: Grant | str) -> bool:
        """Ends a grant and all that was delegated from it. Returns false if it was revoked already."""
        return bool(self._start("revoke", id=_id(grant)).run())

    async def arevoke(self, grant: Grant | str) -> bool:
        """As `revoke`, without blocking the event loop."""
        return bool(await self._start("revoke", id=_id(grant)).arun())

    def requests(self) -> list[Request]:
        """The requests that wait for an answer, oldest first."""
        return [read(Request, it) for it in self._start("requests").run()]

    async def arequests(self) -> list[Request]:
        """As `requests`, without blocking the event loop."""
        return [read(Request, it) for it in await self._start("requests").arun()]

    def approve(
        self,
        request: Request | str,
        *,
        by: str,
        for_: Duration | None = None,
        amount: Amount | None = None,
    ) -> Grant:
        """Allows the very call that was asked about, once and within an hour.

        Args:
            request: The request, or its id.
            by: Who says so, for the record. Check first that they may.
            for_: Allows such calls for this long instead.
            amount: How much they may spend in that time, if they spend any.
        """
        return read(
            Grant, self._start("approve", id=_id(request), by=by, for_=for_, amount=amount).run()
        )

    async def aapprove(
        self,
        request: Request | str,
        *,
        by: str,
        for_: Duration | None = None,
        amount: Amount | None = None,
    ) -> Grant:
        """As `approve`, without blocking the event loop."""
        return read(
            Grant,
            await self._start("approve", id=_id(request), by=by, for_=for_, amount=amount).arun(),
        )

    def reject(
        self, request: Request | str, *, by: str | None = None, reason: str | None = None
    ) -> None:
        """Turns a request down. The agent is told `reason`, and cannot ask again for an hour."""
        self._start("reject", id=_id(request), by=by, reason=reason).run()

    async def areject(
        self, request: Request | str, *, by: str | None = None, reason: str | None = None
    ) -> None:
        """As `reject`, without blocking the event loop."""
        await self._start("reject", id=_id(request), by=by, reason=reason).arun()

    def events(
        self,
        *,
        actor: str | None = None,
        session: str | None = None,
        tool: str | None = None,
        outcome: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        limit: int | None = None,
    ) -> list[Event]:
        """The latest events that pass each filter, oldest first. `limit` is 10,000 by default.

        `since` and `until` take a time, or a length of time before now such as `"2h"`.
        """
        search = self._events(actor, session, tool, outcome, since, until, limit)
        return [read(Event, it) for it in search.run()]

    async def aevents(
        self,
        *,
        actor: str | None = None,
        session: str | None = None,
        tool: str | None = None,
        outcome: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        limit: int | None = None,
    ) -> list[Event]:
        """As `events`, without blocking the event loop."""
        search = self._events(actor, session, tool, outcome, since, until, limit)
        return [read(Event, it) for it in await search.arun()]

    def _events(
        self,
        actor: str | None,
        session: str | None,
        tool: str | None,
        outcome: str | None,
        since: datetime | Duration | None,
        until: datetime | Duration | None,
        limit: int | None,
    ) -> Driver:
        return self._start(
            "events",
            actor=actor,
            session=session,
            tool=tool,
            outcome=outcome,
            since=since,
            until=until,
            limit=limit,
        )

    def _start(self, method: str, /, **given: object) -> Driver:
        return Driver(self._native.start(method, options(**given)), self.kernel._ports)

    def __repr__(self) -> str:
        return f"<Tenant {self.id} of {self.owner}>"


def _id(record: Grant | Request | str) -> str:
    return record.id if isinstance(record, Grant | Request) else record
