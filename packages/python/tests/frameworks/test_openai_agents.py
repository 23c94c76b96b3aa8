"""What is particular to the OpenAI Agents SDK."""

import asyncio
from decimal import Decimal

import pytest
from agents import Agent, RunContextWrapper, Runner, function_tool, handoff
from desk import Desk, Run, close_account, refund, wipe
from pydantic import BaseModel, field_validator
from with_openai_agents import CONFIG, run, scripted

import sharedos
from sharedos.openai_agents import GuardedAgent, pending_request, release_answered


class Line(BaseModel):
    item: str
    count: int = 1

    @field_validator("item")
    @classmethod
    def tidy(cls, item):
        return item.strip()


def test_the_approval_covers_the_validated_arguments(tmp_path):
    @sharedos.tool("desk.order", ignore="ctx")
    async def order(ctx: RunContextWrapper[None], line: Line, price: Decimal, rush: bool = False):
        """Order something."""
        return f"{ctx.tool_call_id} {line.count} {line.item} {price}"

    kernel = sharedos.Kernel(
        tools=[order], rules=[sharedos.Rule("all", ask=True, tools="desk.order")]
    )
    acme = kernel.tenant("acme", "human:ana")
    acme.grant("agent:desk", "call", "desk:/")
    acme.grant("agent:desk", "request", "sharedos:/escalation")
    calls = [("order", {"line": {"item": " tea "}, "price": "2.50"})]
    with acme.session("agent:desk", "ticket-88"):
        [request] = run([order], calls, saved=tmp_path / "run").requests
        acme.approve(request, by="human:ana")
        resumed = run([order], calls, saved=tmp_path / "run", resume="plain")
    assert resumed.read == ["c0 1 tea 2.50"]


@pytest.mark.parametrize("arguments", [{"order": "1001"}, {"order": "1001", "total": "nan"}, "{"])
def test_wrong_arguments_ask_nobody(arguments, desk, ran, tmp_path):
    calls = [("refund", arguments)]
    seen = run([refund], calls, saved=tmp_path / "run")
    if arguments == "{":
        seen = run([refund], calls, saved=tmp_path / "run", resume="plain")
    assert len(seen.read) == 1 and not ran and not desk.tenant.requests()


def test_a_tool_keeps_its_own_settings(desk, ran):
    async def above_ten(context, arguments, call_id):
        return arguments["total"] > 10

    careful = function_tool(refund, needs_approval=above_ten)
    calls = [("refund", {"order": "1001", "total": total, "note": ""}) for total in (5, 20)]
    agent = GuardedAgent(name="desk", model=scripted(calls, Run()), tools=[careful])

    async def main():
        paused = await Runner.run(agent, "Help.", run_config=CONFIG)
        assert await pending_request(paused.interruptions[0]) is None
        state = paused.to_state()
        await release_answered(state)
        assert (await Runner.run(agent, state, run_config=CONFIG)).interruptions

    asyncio.run(main())
    assert [it[2] for it in ran] == [5]
    assert run([function_tool(refund, is_enabled=False)], []).listed == []


def test_tools_added_later_and_agents_as_tools_are_checked(desk, ran):
    seen = Run()
    agent = GuardedAgent(name="desk").clone(model=scripted([("wipe", {}), ("aide", {})], seen))
    agent.tools += [function_tool(wipe), function_tool(refund), Agent("aide").as_tool("aide", "")]
    asyncio.run(Runner.run(agent, "Help.", run_config=CONFIG))
    assert seen.listed == ["refund"] and not ran
    assert desk.outcomes("unguarded.aide") == ["denied"]


def test_a_handoff_leads_to_a_guarded_agent_or_is_named(desk):
    seen = Run()
    tools = [function_tool(refund), function_tool(close_account)]
    calls = [("transfer_to_billing", {})]
    billing = GuardedAgent(name="billing", model=scripted(calls, seen), tools=tools)
    agent = GuardedAgent(name="desk", model=scripted(calls, Run()), handoffs=[handoff(billing)])
    assert asyncio.run(Runner.run(agent, "Help.", run_config=CONFIG)).last_agent is billing
    assert seen.listed == ["refund"]

    GuardedAgent(name="desk", handoffs=[Agent("plain")], unguarded="transfer_to_plain")
    agent.handoffs.append(Agent("plain"))
    with pytest.raises(sharedos.Invalid, match="'transfer_to_plain' in `unguarded`"):
        asyncio.run(Runner.run(agent, "Help.", run_config=CONFIG))


def test_a_method_is_a_tool():
    class Till:
        @sharedos.tool("desk.count")
        def count(self, drawer: int = 1) -> str:
            """Count a drawer."""
            return f"drawer {drawer}"

    till = Till()
    desk = Desk(more=[till.count])
    desk.tenant.grant("agent:desk", "call", "desk:/")
    with desk.session:
        assert run([till.count], [("count", {})]).read == ["drawer 1"]
    assert desk.outcomes("desk.count") == ["allowed", "succeeded"]
