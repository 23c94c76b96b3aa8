"""Usage: client.py MODE COMMAND...  Lists and calls with the official SDK, and prints what it saw."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(mode, command, *args):
    async with Client(StdioServerParameters(command=command, args=list(args), env=dict(os.environ)), mode=mode) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        allowed = await client.call_tool("files_read", {"path": "README.md"})
        refused = await client.call_tool("files_read", {"path": ".env"})
        print(json.dumps([client.protocol_version, names, allowed.structured_content["content"], refused.meta["sharedos/code"]]))


asyncio.run(main(*sys.argv[1:]))
