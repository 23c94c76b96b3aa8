"""The bounds that a grant or a delegation may have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypedDict

from ._values import Amount, Duration


class Bounds(TypedDict, total=False):
    """They have the names of a `[[grant]]` table's keys."""

    exact: bool
    """Whether it covers nothing below its resources."""
    for_: Duration | None
    """For how long it lasts, such as `"8h"`."""
    until: datetime | str | None
    uses: int | None
    amount: Amount | None
    """How much its calls may spend in all."""
    per: Duration | None
    """The window within which `uses` and `amount` are counted, such as `"1d"`."""
    if_arguments: Mapping[str, object] | None
    """A JSON Schema that a call's arguments must fit."""
    view: str | Sequence[str] | None
    """The only fields of a result that the holder gets."""
    waive: str | Sequence[str] | None
    """Rules that ask, and are lifted for it."""
    purpose: str | Sequence[str] | None
    """It counts only in sessions that have one of these purposes."""
    delegable: int | None
    """How many times over it can be passed on."""
