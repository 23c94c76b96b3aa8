"""The kernel in a LangChain agent: `create_agent(model, tools, middleware=[Guard()])`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NoReturn

from . import _adapters, _driver
from ._context import current_session
from ._definition import Definition, definition_of
from ._errors import ApprovalRequired
from ._records import ToolInfo
from ._values import Words

with _adapters.importing("langchain", extra="langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool, Tool
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt

__all__ = ["Guard"]

_driver.control_exceptions.append(GraphBubbleUp)


class Guard(AgentMiddleware[Any, Any]):
    """Lists only what the current session may use, words refusals, and pauses for a person.

    Put it last in `middleware`, so that it sees the tools that the others add. A pause is an interrupt
    whose value has `request_id`, `tool`, `arguments` and `text`. Resume with `invoke(None, config)`:
    the call is made again, and the kernel decides.

    Args:
        unguarded: The names of tools without `sharedos.tool` that are listed and run all the same.
            A provider's own tool goes by its `name`, or else by its `type`.
    """

    def __init__(self, *, unguarded: Words = ()) -> None:
        super().__init__()
        self.unguarded = _adapters.names(unguarded)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        """Leaves out the tools that the session may not use."""
        return handler(self._filtered(request, current_session().tools()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """As `wrap_model_call`, in an async run."""
        return await handler(self._filtered(request, await current_session().atools()))

    def wrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], ToolMessage | Command[Any]],
    ) -> ToolMessage | Command[Any]:
        """Makes the call, and turns a refusal into a message or a pause."""
        if not self._may_try(request):
            return _refusal(request, _adapters.refuse_unguarded(request.tool_call["name"]))
        try:
            return handler(request)
        except ApprovalRequired as asked:
            _pause(request, asked)
        except _adapters.FOR_THE_MODEL as error:
            return _refusal(request, error.text)

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        """As `wrap_tool_call`, in an async run."""
        if not self._may_try(request):
            return _refusal(request, await _adapters.arefuse_unguarded(request.tool_call["name"]))
        try:
            return await handler(request)
        except ApprovalRequired as asked:
            _pause(request, asked)
        except _adapters.FOR_THE_MODEL as error:
            return _refusal(request, error.text)

    def _filtered(
        self, request: ModelRequest[Any], usable: Sequence[ToolInfo]
    ) -> ModelRequest[Any]:
        return request.override(
            tools=[
                tool
                for tool in request.tools
                if _adapters.is_listed(_name_of(tool), _guard_of(tool), usable, self.unguarded)
            ]
        )

    def _may_try(self, request: ToolCallRequest) -> bool:
        # A guarded tool that was not listed is refused by its own guard.
        return _guard_of(request.tool) is not None or request.tool_call["name"] in self.unguarded

    def __repr__(self) -> str:
        return f"Guard(unguarded={sorted(self.unguarded)})"


def _name_of(tool: BaseTool | dict[str, Any]) -> str:
    if isinstance(tool, BaseTool):
        return tool.name
    # Google's have neither key, and are written as `{"google_search": {}}`.
    return str(tool.get("function", tool).get("name") or tool.get("type") or "+".join(tool))


def _guard_of(tool: object) -> Definition | None:
    """The tool's guard, if both its sync and its async way lead through one."""
    ways: list[object]
    if isinstance(tool, StructuredTool | Tool):
        ways = [way for way in (tool.func, tool.coroutine) if way is not None]
    elif isinstance(tool, BaseTool):
        ways = [tool._run] if type(tool)._arun is BaseTool._arun else [tool._run, tool._arun]
    else:
        return None
    guards = [definition_of(way) for way in ways]
    return guards[0] if guards and all(guards) else None


def _refusal(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def _pause(request: ToolCallRequest, asked: ApprovalRequired) -> NoReturn:
    shown = {
        "request_id": asked.request_id,
        "tool": request.tool_call["name"],
        "arguments": request.tool_call["args"],
        "text": asked.text,
    }
    # `interrupt` returns each value that the run was resumed with, and then raises. None of them
    # counts, since the kernel has just said that the request is still open.
    while True:
        interrupt(shown)
