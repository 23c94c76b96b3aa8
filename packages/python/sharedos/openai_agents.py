"""The kernel in the OpenAI Agents SDK: `GuardedAgent` in place of `Agent`."""

from __future__ import annotations

import copy
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from . import _adapters
from ._context import current_session
from ._definition import Definition, definition_of
from ._errors import ApprovalRequired, Invalid
from ._records import Explanation, Result, read
from ._values import Words, options

with _adapters.importing("openai-agents", extra="openai-agents"):
    from agents import (
        Agent,
        FunctionTool,
        Handoff,
        RunConfig,
        RunContextWrapper,
        RunState,
        Tool,
        ToolApprovalItem,
        ToolErrorFormatterArgs,
    )
    from agents.function_schema import function_schema
    from agents.run_context import TContext
    from agents.tool import (
        maybe_invoke_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from agents.tool_context import ToolContext

__all__ = ["GuardedAgent", "pending_request", "release_answered", "run_config"]

# What the latest list of each run left out, for `run_config`.
_hidden: WeakKeyDictionary[RunContextWrapper[Any], dict[str, Definition | None]]
_hidden = WeakKeyDictionary()


@dataclass
class GuardedAgent(Agent[TContext]):
    """An `Agent` that lists only what the current session may use, words refusals, and pauses.

    A pause is one of the result's `interruptions`; see `pending_request` and `release_answered`. The
    agent may hand off to another `GuardedAgent`, which goes on in the same session.
    """

    unguarded: Words = field(default=(), kw_only=True)
    """The names of tools without `sharedos.tool` that are listed and run all the same, be they hosted,
    from an MCP server or agents as tools. It also takes the tool names of handoffs to plain agents."""

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        self.unguarded = _adapters.names(self.unguarded)
        self._check_handoffs()

    async def get_all_tools(self, run_context: RunContextWrapper[TContext]) -> list[Tool]:
        """The enabled tools that the session may use. The SDK asks before each turn."""
        self._check_handoffs()
        usable = await current_session().atools()
        unguarded = _adapters.names(self.unguarded)
        listed: list[Tool] = []
        hidden = {}
        for tool in await super().get_all_tools(run_context):
            name = tool.qualified_name if isinstance(tool, FunctionTool) else tool.name
            guard = definition_of(_function_of(tool))
            if not _adapters.is_listed(name, guard, usable, unguarded):
                hidden[name] = guard
            else:
                listed.append(_adapted(tool) if guard and isinstance(tool, FunctionTool) else tool)
        _hidden[run_context] = hidden
        return listed

    def _check_handoffs(self) -> None:
        # The SDK reads `handoffs` itself, so one cannot be left out of a turn's list.
        for handoff in self.handoffs:
            target: object
            if isinstance(handoff, Handoff):
                name, target = handoff.tool_name, handoff._agent_ref and handoff._agent_ref()
            else:
                name, target = Handoff.default_tool_name(handoff), handoff
            if not isinstance(target, GuardedAgent) and name not in self.unguarded:
                raise Invalid(
                    f"the agent {self.name} hands off to one whose tools are not checked; make that "
                    f"a GuardedAgent, or name {name!r} in `unguarded`"
                )


def run_config(config: RunConfig | None = None) -> RunConfig:
    """A copy of `config` with which the kernel refuses and records a call of a hidden tool.

    Without it the SDK ends such a run with `ModelBehaviorError`, and the kernel never hears of the call.
    """
    config = RunConfig() if config is None else config
    own = config.tool_error_formatter

    async def word(failure: ToolErrorFormatterArgs[Any]) -> str | None:
        hidden = _hidden.get(failure.run_context, {})
        if failure.kind == "tool_not_found" and failure.tool_name in hidden:
            return await _adapters.arefuse_hidden(failure.tool_name, hidden[failure.tool_name])
        text = None if own is None else own(failure)
        return await text if inspect.isawaitable(text) else text

    return replace(
        config, tool_not_found_behavior="return_error_to_model", tool_error_formatter=word
    )


async def pending_request(interruption: ToolApprovalItem) -> str | None:
    """The id of the request that a paused call waits for, or `None` if it waits for none.

    It asks the kernel, so call it within the session. That works in any process.
    """
    tool = _guarded_tool_of(interruption)
    return None if tool is None else await _ask(tool, interruption.arguments or "{}")


async def release_answered(state: RunState[Any, Any]) -> None:
    """Lets each paused call go on whose request has been approved or rejected.

    The kernel decides it when the run resumes. The other calls stay paused, as do those of a tool with
    a `needs_approval` of its own, which are yours to `state.approve`.
    """
    for interruption in state.get_interruptions():
        tool = _guarded_tool_of(interruption)
        if tool and not tool.needs_approval and await pending_request(interruption) is None:
            state.approve(interruption)


def _function_of(tool: Tool) -> Callable[..., Any] | None:
    return getattr(tool, "__wrapped__", None) if isinstance(tool, FunctionTool) else None


def _guarded_tool_of(interruption: ToolApprovalItem) -> FunctionTool | None:
    for tool in interruption.agent.tools:
        if isinstance(tool, FunctionTool) and tool.qualified_name == interruption.qualified_name:
            return tool if definition_of(_function_of(tool)) else None
    return None


def _adapted(tool: FunctionTool) -> FunctionTool:
    """A copy of a guarded tool that words refusals, and pauses when the kernel asks a person."""

    async def word(context: RunContextWrapper[Any], error: Exception) -> Any:
        if isinstance(error, _adapters.FOR_THE_MODEL):
            return error.text
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=error
        )

    worded = set_function_tool_failure_error_function(copy.copy(tool), word)

    # With its own invoker in sight, the SDK pauses unasked whenever validation changes an argument,
    # as by filling in a default. `_ask` validates first, so it needs no such caution.
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        return await worded.on_invoke_tool(context, arguments)

    async def needs_approval(
        context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        written = json.dumps(arguments)
        if await _ask(tool, written) is not None:
            return True
        if not callable(tool.needs_approval):
            return tool.needs_approval
        # The tool's own check does need that caution.
        if _validated(tool, written) != arguments:
            return True
        answer = tool.needs_approval(context, arguments, call_id)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    adapted = copy.copy(worded)
    adapted.on_invoke_tool, adapted.needs_approval = invoke, needs_approval
    return adapted


def _validated(tool: FunctionTool, written: str) -> dict[str, Any] | None:
    """The arguments that the kernel will see when the SDK makes this call, if it gets that far."""
    function = _function_of(tool)
    guard = definition_of(function)
    if function is None or guard is None:
        return None
    schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
    try:
        try:
            parsed = schema.params_pydantic_model(**json.loads(written))
        except ValueError:
            # A strict model takes such values as an enum's only from JSON.
            parsed = schema.params_pydantic_model.model_validate_json(written)
        args, kwargs = schema.to_call_args(parsed)
        # The receiver and the context are ignored, so only their places matter.
        places = [None] * (inspect.ismethod(function) + schema.takes_context)
        return guard.decided(guard.bind((*places, *args), kwargs))
    except Exception:
        # The call itself fails in the same way, and the SDK reports that.
        return None


async def _ask(tool: FunctionTool, written: str) -> str | None:
    """Prepares the call if a rule asks, and gives the id of its request while that is open."""
    guard, arguments = definition_of(_function_of(tool)), _validated(tool, written)
    if guard is None or arguments is None:
        return None
    if guard.native is None:
        arguments = options(**arguments)
    session = current_session()
    # Not `aexplain` and `aprepare`, which would convert the arguments a second time.
    call = {"tool": guard.name, "arguments": arguments}
    try:
        if not read(Explanation, await session._start("explain", call).arun()).asks:
            # It goes on to its function, so that it is decided and recorded once.
            return None
        error = read(Result, await session._start("prepare", call).arun()).error
    except _adapters.FOR_THE_MODEL:
        # The call itself is refused in the same way, and the model reads that.
        return None
    return error.request_id if isinstance(error, ApprovalRequired) else None
