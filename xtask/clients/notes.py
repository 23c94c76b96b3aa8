"""An MCP server with one tool, which stands for those that a user has set up in a client."""

import json
import sys

LOOKUP = {
    "name": "lookup",
    "description": "Gives the note on a topic.",
    "inputSchema": {"type": "object", "properties": {"topic": {"type": "string"}}},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    response = {"jsonrpc": "2.0", "id": request["id"]}
    match request["method"]:
        case "initialize":
            response["result"] = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "notes", "version": "1"},
            }
        case "ping":
            response["result"] = {}
        case "tools/list":
            response["result"] = {"tools": [LOOKUP]}
        case "tools/call":
            note = f"The note on {request['params']['arguments']['topic']}"
            response["result"] = {"content": [{"type": "text", "text": note}]}
        case _:
            response["error"] = {"code": -32601, "message": "Method not found"}
    print(json.dumps(response), flush=True)
