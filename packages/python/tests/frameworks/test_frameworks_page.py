"""Runs each Python block of docs/guides/python-frameworks.md, after the one that they all continue."""

import asyncio
import re
from pathlib import Path

import pytest
from mcp import Client

PAGE = Path(__file__).parents[4] / "docs/guides/python-frameworks.md"
BLOCKS = [
    (section.partition("\n")[0], block)
    for section in PAGE.read_text().split("\n## ")
    for block in re.findall(r"^```python\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
]
(_, DESK), *EXAMPLES = BLOCKS


def run(example):
    names = {"__name__": "example"}
    exec(DESK + example, names)
    return names


@pytest.mark.parametrize("example", [pytest.param(code, id=title) for title, code in EXAMPLES])
def test_the_example_runs(example):
    run(example)


def test_the_server_for_the_claude_agent_sdk_answers_a_client():
    names = run(dict(EXAMPLES)["Claude Agent SDK"])
    acme, server = names["acme"], names["options"].mcp_servers["desk"]["instance"]

    async def main():
        async with Client(server) as client:
            assert "shop_refund" in [it.name for it in (await client.list_tools()).tools]
            denied = await client.call_tool("shop_refund", {"order": "1002", "total": 1})
            assert denied.is_error and "no_matching_grant" in denied.content[0].text

            waiting = asyncio.ensure_future(client.call_tool("shop_refund", names["wanted"]))
            while not (requests := await acme.arequests()) and not waiting.done():
                await asyncio.sleep(0)
            await acme.aapprove(requests[0], by="human:ana")
            assert "refunded 900" in (await waiting).content[0].text

    asyncio.run(main())
