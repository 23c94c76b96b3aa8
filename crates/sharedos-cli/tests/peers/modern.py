"""A server on the official SDK, which speaks the stateless revision: on stdio, or on a loopback port."""

import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("modern", log_level="ERROR")


@server.tool()
def revision(context: Context) -> str:
    headers = getattr(context.request_context.request, "headers", {})
    return f"{context.request_context.protocol_version} {headers.get('authorization')}"


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
