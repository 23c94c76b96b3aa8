"""The exceptions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

UNFIT = "invalid_tool_arguments"
"""The code of an `Invalid` that a model could have caused, as opposed to the program."""


@dataclass(frozen=True, slots=True)
class Permission:
    """Some actions on a resource, and on all below it unless it is `exact`."""

    actions: tuple[str, ...]
    resource: str
    exact: bool


def permissions(shown: Iterable[Mapping[str, Any]]) -> tuple[Permission, ...]:
    return tuple(
        Permission(tuple(one["actions"]), one["resource"], one.get("scope") != "descendants")
        for one in shown
    )


class Error(Exception):
    """What every exception of this package is. `str(error)` is for you, and `text` for a model."""

    text: str
    """What happened and what to do about it, in words that a model may read."""
    code: str | None = None
    """The kernel's code for it, such as `no_matching_grant`."""
    rule: str | None = None
    """The rule that refused."""
    needs: tuple[Permission, ...] = ()
    """What was lacking, if a grant could help."""
    request_id: str | None = None
    """The request that was put to a person."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.text = message


class Denied(Error):
    """The kernel refused, and nothing was run."""


class ApprovalRequired(Denied):
    """A rule asks a person about this call. Once they approve, make exactly the same call again."""

    request_id: str


class Unavailable(Error):
    """Something that the decision depends on could not be established, so it was refused."""

    port: str | None = None
    """For `on_error`, the port that failed, such as `grants`, `policy`, `audit` or `tool`."""


class Invalid(Error, ValueError):
    """A definition, an option or an argument is wrong."""


class NoSession(Error, RuntimeError):
    """A tool was called outside any session, and was not run."""


class ToolFailed(Error):
    """The tool was allowed, and has no result that the caller may get.

    Raise it in a tool to give a model your `message` and `code`; `Session.call` keeps the text of any
    other exception from the model. With `unchanged=True` you promise that nothing was changed, and
    the grant gets back what the call spent.
    """

    def __init__(self, message: str, *, code: str | None = None, unchanged: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.unchanged = unchanged
        # The promise is one tool's. It says nothing of a tool that called that one.
        self._is_claimed = False


_KINDS = {
    kind.__name__: kind for kind in (Denied, ApprovalRequired, Unavailable, Invalid, ToolFailed)
}


def from_native(shown: Mapping[str, Any]) -> Error:
    error = _KINDS[shown["kind"]](shown["message"])
    error.text = shown["text"]
    error.code = shown["code"]
    error.rule = shown["rule"]
    error.needs = permissions(shown["needs"])
    error.request_id = shown["requestId"]
    return error
