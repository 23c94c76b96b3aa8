"""Runs an agent of the OpenAI Agents SDK whose model makes the given calls, one a turn."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import Any

from agents import RunConfig, Runner, RunState, WebSearchTool, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from desk import Call, Run

from sharedos.openai_agents import GuardedAgent, pending_request, release_answered, run_config

HOSTED = WebSearchTool()
CONFIG = run_config(RunConfig(tracing_disabled=True))


def scripted(calls: list[Call], seen: Run) -> ScriptedModel:
    def answer(asked: Any) -> Any:
        seen.listed = [it.name for it in asked.tools]
        seen.read = [it["output"] for it in asked.input if it.get("type") == "function_call_output"]
        turn = len(seen.read)
        if turn == len(calls):
            return [assistant_message("Done.")]
        return [function_call(*calls[turn], call_id=f"c{turn}")]

    return ScriptedModel([ModelStep.respond(answer)] * (len(calls) + 1))


def run(
    tools: list[Any],
    calls: list[Call],
    *,
    how: str = "async",
    unguarded: Any = (),
    saved: Path | None = None,
    resume: str | None = None,
) -> Run:
    """`resume` is `plain` for the documented way, or `yes` for the framework's own approval."""
    seen = Run()
    agent = GuardedAgent(
        name="desk",
        model=scripted(calls, seen),
        tools=[function_tool(it) if callable(it) else it for it in tools],
        unguarded=unguarded,
    )

    async def given() -> Any:
        if not (saved and resume):
            return "Help."
        state = await RunState.from_string(agent, saved.read_text())
        if resume == "plain":
            await release_answered(state)
        else:
            for interruption in state.get_interruptions():
                state.approve(interruption)
        return state

    async def in_a_loop() -> Any:
        if how == "async":
            return await Runner.run(agent, await given(), run_config=CONFIG)
        streamed = Runner.run_streamed(agent, await given(), run_config=CONFIG)
        async for _ in streamed.stream_events():
            pass
        return streamed

    if how == "sync":
        result = Runner.run_sync(agent, asyncio.run(given()), run_config=CONFIG)
    else:
        result = asyncio.run(in_a_loop())
    if saved:
        saved.write_text(result.to_state().to_string())
    seen.requests = [str(asyncio.run(pending_request(it))) for it in result.interruptions]
    return seen
