"""What is particular to Pydantic AI."""

import asyncio

import pytest
from desk import Desk, Run, close_account, refund, wipe
from pydantic_ai import (
    Agent,
    CallDeferred,
    DeferredToolRequests,
    ExternalToolset,
    FunctionToolset,
    ModelRetry,
    RunContext,
    ToolDefinition,
)
from pydantic_ai.models.test import TestModel
from with_pydantic_ai import scripted

import sharedos
from sharedos.pydantic_ai import Guard


@pytest.mark.parametrize(
    ("raised", "outcome"), [(CallDeferred(), "interrupted"), (ModelRetry("Again."), "failed")]
)
def test_a_tool_gets_its_context_and_its_control_exceptions_pass(raised, outcome):
    seen = Run()
    agent = Agent(
        scripted([("ask", {})], seen),
        capabilities=[Guard()],
        output_type=[str, DeferredToolRequests],
    )

    @agent.tool
    @sharedos.tool("desk.ask", ignore="ctx")
    def ask(ctx: RunContext[Exception]) -> str:
        raise ctx.deps

    desk = Desk(more=[ask])
    desk.tenant.grant("agent:desk", "call", "desk:/")
    with desk.session:
        output = agent.run_sync("Help.", deps=raised).output
    assert output.calls if outcome == "interrupted" else seen.read == ["Again."]
    assert desk.outcomes("desk.ask") == ["allowed", outcome]


def test_the_toolsets_of_a_run_are_checked(desk, ran):
    seen = Run()
    calls = [("shop_wipe", {}), ("outside", {}), ("shop_refund", {"order": "1001", "total": 1})]
    toolsets = [
        FunctionToolset([refund, wipe, close_account]).prefixed("shop"),
        ExternalToolset([ToolDefinition(name="outside")]),
    ]
    Agent(scripted(calls, seen), capabilities=[Guard()]).run_sync("Help.", toolsets=toolsets)
    assert seen.listed == ["shop_refund"] and [it[0] for it in ran] == ["refund"]
    assert desk.outcomes("unguarded.outside") == ["denied"]


def test_runs_of_one_agent_each_have_their_own_session(desk):
    agent = Agent(tools=[refund], capabilities=[Guard()])

    async def listed(actor):
        model = TestModel(call_tools=[])
        with desk.tenant.session(actor, "ticket-89"):
            await agent.run("Help.", model=model)
        return [it.name for it in model.last_model_request_parameters.function_tools]

    async def both():
        return await asyncio.gather(listed("agent:desk"), listed("agent:guest"))

    assert asyncio.run(both()) == [["refund"], []]
