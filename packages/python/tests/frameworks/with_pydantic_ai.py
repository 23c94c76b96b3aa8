"""Runs a Pydantic AI agent whose model makes the given calls, one a turn."""

from __future__ import annotations

import asyncio
import json
from pathlib import Path
from typing import Any

from desk import Call, Run
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, WebSearchTool
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from sharedos.pydantic_ai import Guard

HOSTED = NativeTool(WebSearchTool())


def scripted(calls: list[Call], seen: Run) -> FunctionModel:
    def answer(messages: Any, info: Any) -> Any:
        hosted = info.model_request_parameters.native_tools
        seen.listed = [it.name for it in info.function_tools] + [it.kind for it in hosted]
        parts = [part for message in messages for part in message.parts]
        seen.read = [str(it.content) for it in parts if it.part_kind in RESULTS]
        turn = len(seen.read)
        if turn == len(calls):
            return ModelResponse([TextPart("Done.")])
        return ModelResponse([ToolCallPart(*calls[turn], tool_call_id=f"c{turn}")])

    async def stream(messages: Any, info: Any) -> Any:
        [part] = answer(messages, info).parts
        if isinstance(part, TextPart):
            yield part.content
        else:
            written = json.dumps(part.args)
            yield {0: DeltaToolCall(part.tool_name, written, tool_call_id=part.tool_call_id)}

    return FunctionModel(answer, stream_function=stream)


RESULTS = ("tool-return", "retry-prompt")


def run(
    tools: list[Any],
    calls: list[Call],
    *,
    how: str = "async",
    unguarded: Any = (),
    saved: Path | None = None,
    resume: str | None = None,
) -> Run:
    """Both ways to `resume` are the same here."""
    seen = Run()
    agent = Agent(
        scripted(calls, seen),
        tools=[it for it in tools if it is not HOSTED],
        capabilities=[Guard(unguarded=unguarded), *(it for it in tools if it is HOSTED)],
        output_type=[str, DeferredToolRequests],
    )
    given: dict[str, Any] = {"user_prompt": "Help."}
    if saved and resume:
        history = ModelMessagesTypeAdapter.validate_json(saved.read_bytes())
        paused = [it for it in history if isinstance(it, ModelResponse)][-1]
        yes = DeferredToolResults(approvals={it.tool_call_id: True for it in paused.tool_calls})
        given = {"message_history": history, "deferred_tool_results": yes}

    async def in_a_loop() -> Any:
        if how == "async":
            result = await agent.run(**given)
            return result, result.output
        async with agent.run_stream(**given) as streamed:
            return streamed, await streamed.get_output()

    if how == "sync":
        result = agent.run_sync(**given)
        output = result.output
    else:
        result, output = asyncio.run(in_a_loop())
    if saved:
        saved.write_bytes(result.all_messages_json())
    if isinstance(output, DeferredToolRequests):
        seen.requests = [it["request_id"] for it in output.metadata.values()]
    return seen
