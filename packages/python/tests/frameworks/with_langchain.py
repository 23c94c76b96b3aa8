"""Runs a LangChain agent whose model makes the given calls, one a turn."""

from __future__ import annotations

import asyncio
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from desk import Call, Run
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from sharedos.langchain import Guard

HOSTED = {"type": "web_search"}
CONFIG: Any = {"configurable": {"thread_id": "ticket-88"}}
START: Any = {"messages": [("user", "Help.")]}


class Scripted(BaseChatModel):
    calls: list[Call]
    seen: Any

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **_: Any) -> Scripted:
        self.seen.listed = [it["type"] if isinstance(it, dict) else it.name for it in tools]
        return self

    def _generate(self, messages: Any, *_: Any, **__: Any) -> ChatResult:
        self.seen.read = [it.text for it in messages if isinstance(it, ToolMessage)]
        turn = len(self.seen.read)
        calls = [{"name": n, "args": a, "id": f"c{turn}"} for n, a in self.calls[turn : turn + 1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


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
    given: Any = {None: START, "plain": None, "yes": Command(resume=True)}[resume]

    def agent(saver: Any) -> Any:
        model, guard = Scripted(calls=calls, seen=seen), Guard(unguarded=unguarded)
        return create_agent(model, tools, middleware=[guard], checkpointer=saver)

    async def in_a_loop() -> Any:
        async with AsyncSqliteSaver.from_conn_string(str(saved)) if saved else nullcontext() as it:
            if how == "async":
                return await agent(it).ainvoke(given, CONFIG)
            return [step async for step in agent(it).astream(given, CONFIG)][-1]

    if how == "sync":
        with SqliteSaver.from_conn_string(str(saved)) if saved else nullcontext() as saver:
            last = agent(saver).invoke(given, CONFIG)
    else:
        last = asyncio.run(in_a_loop())
    seen.requests = [it.value["request_id"] for it in last.get("__interrupt__", ())]
    return seen
