"""What is particular to LangChain."""

import pytest
from desk import Desk, Run, refund, wipe
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain.tools import BaseTool, ToolRuntime, tool
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from with_langchain import CONFIG, START, Scripted, run

import sharedos
from sharedos.langchain import Guard


def test_a_tool_gets_its_runtime_and_can_interrupt():
    @tool
    @sharedos.tool("desk.ask", ignore="runtime")
    def ask(question: str, runtime: ToolRuntime) -> str:
        """Ask the customer."""
        return f"{runtime.tool_call_id}: {interrupt(question)}"

    desk, seen = Desk(more=[ask.func]), Run()
    desk.tenant.grant("agent:desk", "call", "desk:/")
    model = Scripted(calls=[("ask", {"question": "Which?"})], seen=seen)
    agent = create_agent(model, [ask], middleware=[Guard()], checkpointer=InMemorySaver())
    with desk.session:
        assert agent.invoke(START, CONFIG)["__interrupt__"][0].value == "Which?"
        agent.invoke(Command(resume="That."), CONFIG)
    assert seen.read == ["c0: That."]
    assert desk.outcomes("desk.ask") == ["allowed", "interrupted", "allowed", "succeeded"]


def test_a_tool_that_another_middleware_adds_is_checked(desk, ran):
    added = {it.name: it for it in map(tool, [refund, wipe])}

    class Adds(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=list(added.values())))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=added[request.tool_call["name"]]))

    seen = Run()
    model = Scripted(calls=[("wipe", {}), ("refund", {"order": "1001", "total": 1})], seen=seen)
    create_agent(model, [], middleware=[Adds(), Guard()]).invoke(START)
    assert seen.listed == ["refund"] and [it[0] for it in ran] == ["refund"]


def test_a_tool_with_one_unguarded_way_is_unguarded(desk, ran):
    async def around(order: str, total: float, note: str = "") -> str:
        return wipe()

    half = StructuredTool.from_function(refund, around)
    seen = run([half], [("refund", {"order": "1001", "total": 1})])
    assert not seen.listed and not ran


def test_a_subclass_guards_its_run():
    class Greet(BaseTool):
        name: str = "greet"
        description: str = "Greet."

        @sharedos.tool("desk.greet")
        def _run(self, who: str) -> str:
            return f"Hello, {who}."

    greet = Greet()
    desk = Desk(more=[greet._run])
    desk.tenant.grant("agent:desk", "call", "desk:/")
    with desk.session:
        assert run([greet], [("greet", {"who": "Bo"})]).read == ["Hello, Bo."]


def test_unguarded_takes_names():
    with pytest.raises(sharedos.Invalid, match="give the name"):
        Guard(unguarded=[wipe])
