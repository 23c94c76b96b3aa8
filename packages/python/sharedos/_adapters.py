"""What the adapters for agent frameworks have in common."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import NoReturn

from ._context import current_session
from ._definition import Definition
from ._driver import Body, Driver
from ._errors import Denied, Invalid, ToolFailed, Unavailable
from ._records import ToolInfo
from ._tool import tool
from ._values import Words

FOR_THE_MODEL = (Denied, Unavailable, Invalid, ToolFailed)
"""The errors whose `text` a model reads. `NoSession` is the program's mistake, so it is raised."""


@contextlib.contextmanager
def importing(package: str, extra: str) -> Iterator[None]:
    """Says what to install if a framework's import fails."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"this adapter needs a recent version of the package {package} ({error}); "
            f"install it with `pip install 'sharedos[{extra}]'`",
            name=error.name,
        ) from error


def names(unguarded: Words) -> frozenset[str]:
    """The value of an adapter's `unguarded`."""
    given = [unguarded] if isinstance(unguarded, str) else list(unguarded)
    for name in given:
        if not isinstance(name, str):
            raise Invalid(f"`unguarded` holds {name!r}; give the name that the model calls it by")
    return frozenset(given)


def is_listed(
    name: str, guard: Definition | None, usable: Iterable[ToolInfo], unguarded: frozenset[str]
) -> bool:
    """Whether a model is shown the tool that the framework calls `name`."""
    if guard is None:
        return name in unguarded
    return any(it.name == guard.name for it in usable)


# A function that is not guarded may share its name with one of the kernel's tools. So the kernel is
# asked about a stand-in that it does not have, which it refuses, records and words like any other.


def refuse_unguarded(name: str) -> str:
    """Has the kernel refuse a call of a tool that is not guarded, and gives its words."""
    try:
        return tool(_stand_in(name))(lambda: "")()
    except FOR_THE_MODEL as error:
        return error.text


async def arefuse_unguarded(name: str) -> str:
    """As `refuse_unguarded`, without blocking the event loop."""

    async def nothing() -> str:
        return ""

    try:
        return await tool(_stand_in(name))(nothing)()
    except FOR_THE_MODEL as error:
        return error.text


async def arefuse_hidden(name: str, guard: Definition | None) -> str:
    """As `arefuse_unguarded`, for any tool that was left out of the list. It runs nothing."""
    if guard is None:
        return await arefuse_unguarded(name)
    # Not `prepare`, whose refusal points to a tool for asking that no adapter offers.
    session = current_session()
    try:
        if guard.native is None:
            # Without a command, nothing can run.
            await session._start("shell", {}).arun()
        else:
            body = Body(guard.name, _granted_since, {}, session)
            await Driver(session._native.invoke(guard.native, {}), session._ports, body).arun()
    except FOR_THE_MODEL as error:
        return error.text
    _granted_since()


def _granted_since(**_: object) -> NoReturn:
    raise ToolFailed("The tool was not yet in your list. Call it again.", unchanged=True)


def _stand_in(name: str) -> str:
    return "unguarded." + (re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_")
