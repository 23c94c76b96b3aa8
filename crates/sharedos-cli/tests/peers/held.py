"""Usage: held.py MODE COMMAND...  Cancels one held call and approves another, with the official SDK."""

import asyncio
import os
import subprocess
import sys

from mcp import Client, StdioServerParameters


async def main(mode, command, *args):
    async with Client(StdioServerParameters(command=command, args=list(args), env=dict(os.environ)), mode=mode) as client:

        async def hold(path):
            """The call, and the request that its first report of progress names."""
            reports = asyncio.Queue()

            async def on_progress(progress, total, message):
                reports.put_nowait(message.split()[-1])

            call = asyncio.create_task(client.call_tool("files_create", {"path": path, "content": "x"}, progress_callback=on_progress))
            return call, await asyncio.wait_for(reports.get(), 40)

        def approve(request):
            subprocess.run([command, "approve", request], check=True)

        call, cancelled = await hold("ci/cancelled")
        call.cancel()
        await asyncio.wait([call])

        call, request = await hold("ci/approved")
        approve(cancelled)
        approve(request)
        result = await call
        print(result if result.is_error else "went on")


asyncio.run(main(*sys.argv[1:]))
