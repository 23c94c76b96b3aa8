"""The kernel in a Pydantic AI agent: `Agent(model, tools=[...], capabilities=[Guard()])`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from . import _adapters, _driver
from ._context import current_session
from ._definition import Definition, definition_of
from ._errors import ApprovalRequired
from ._values import Words

with _adapters.importing("pydantic-ai-slim", extra="pydantic-ai"):
    from pydantic_ai import CallToolsNode, RunContext, ToolApproved, ToolDefinition, exceptions
    from pydantic_ai.capabilities import (
        AbstractCapability,
        AgentNode,
        CapabilityOrdering,
        NodeResult,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
    from pydantic_core import SchemaValidator, core_schema

__all__ = ["Guard"]

_driver.control_exceptions.extend([exceptions.ApprovalRequired, exceptions.CallDeferred])

# The key in a tool's metadata which says that it was let through, whatever it is renamed to later.
_LISTED = "sharedos_listed"


@dataclass
class Guard(AbstractCapability[Any]):
    """Lists only what the current session may use, words refusals, and pauses for a person.

    To pause, the agent needs `DeferredToolRequests` among its output types. Their `metadata` has the
    `request_id` of each call. Resume with `DeferredToolResults` that approve the call: it is made
    again, and the kernel decides.

    Args:
        unguarded: The names of tools without `sharedos.tool` that are listed and run all the same.
            A provider's own tool goes by its `unique_id`, such as `web_search`.
    """

    _: KW_ONLY
    unguarded: Words = ()
    _hidden: dict[str, Definition | None] = field(default_factory=dict, init=False, repr=False)
    _refusals: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.unguarded = _adapters.names(self.unguarded)

    def get_ordering(self) -> CapabilityOrdering:
        """Next to the tools, so that a search for tools never finds a hidden one."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Guard:
        """A copy, since runs of one agent can belong to different sessions."""
        return replace(self)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        """Filters here, since `prepare_tools` is not shown the function behind a tool."""
        return _Filtered(toolset, _adapters.names(self.unguarded), self._hidden)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Leaves out the provider's own tools, and those that other capabilities have added."""
        offered = request_context.model_request_parameters
        request_context.model_request_parameters = replace(
            offered,
            function_tools=[it for it in offered.function_tools if self._is_listed(it)],
            native_tools=[it for it in offered.native_tools if it.unique_id in self.unguarded],
        )
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Has the kernel refuse each call of a hidden tool, which would else be off the record."""
        manager = ctx.tool_manager
        for call in response.tool_calls:
            if call.tool_name not in self._hidden:
                continue
            text = await _adapters.arefuse_hidden(call.tool_name, self._hidden[call.tool_name])
            self._refusals[call.tool_call_id] = text
            # A stand-in takes the call to `wrap_tool_execute`, so that the model reads these words.
            if manager and manager.tools is not None and call.tool_name not in manager.tools:
                manager.tools[call.tool_name] = ToolsetTool(
                    toolset=manager.toolset,
                    tool_def=ToolDefinition(name=call.tool_name),
                    max_retries=ctx.max_retries,
                    args_validator=SchemaValidator(core_schema.dict_schema()),
                )
        return response

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        """Puts a resumed call on the record whose tool was hidden during the pause."""
        if isinstance(node, CallToolsNode) and node.tool_call_results:
            for call in node.model_response.tool_calls:
                answer = node.tool_call_results.get(call.tool_call_id)
                if isinstance(answer, ToolApproved) and call.tool_name in self._hidden:
                    await _adapters.arefuse_hidden(call.tool_name, self._hidden[call.tool_name])
        return result

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        """Runs only what was listed."""
        if self._is_listed(tool_def):
            return await handler(args)
        text = self._refusals.pop(call.tool_call_id, None)
        raise exceptions.ToolFailed(text or await _adapters.arefuse_unguarded(tool_def.name))

    def _is_listed(self, tool: ToolDefinition) -> bool:
        if _LISTED in (tool.metadata or ()):
            return True
        return tool.name in self.unguarded and tool.name not in self._hidden


@dataclass
class _Filtered(WrapperToolset[Any]):
    unguarded: frozenset[str]
    hidden: dict[str, Definition | None]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        usable = await current_session().atools()
        tools = await super().get_tools(ctx)
        listed = {}
        self.hidden.clear()
        for name, tool in tools.items():
            guard = _guard_of(tool)
            if _adapters.is_listed(name, guard, usable, self.unguarded):
                metadata = {**(tool.tool_def.metadata or {}), _LISTED: True}
                listed[name] = replace(tool, tool_def=replace(tool.tool_def, metadata=metadata))
            else:
                self.hidden[name] = guard
        return listed

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        try:
            return await super().call_tool(name, tool_args, ctx, tool)
        except ApprovalRequired as asked:
            shown = {"request_id": asked.request_id, "text": asked.text}
            raise exceptions.ApprovalRequired(shown) from asked
        except _adapters.FOR_THE_MODEL as error:
            # Unlike `ModelRetry`, this spends no retries, so refusals never end the run.
            raise exceptions.ToolFailed(error.text) from error


def _guard_of(tool: object) -> Definition | None:
    # Each combination of toolsets wraps the tool once more.
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return definition_of(getattr(schema, "function", None))
