#!/usr/bin/env python3
"""The server of the manual's examples. Each tool answers with made-up data, and does nothing."""

import json
import sys

ARGUMENTS = {
    "send_mail": ["to", "text"],
    "refund": ["order", "total"],
    "fetch": ["url"],
    "customer": ["id"],
}
CUSTOMER = {"name": "Bo Lind", "card": "4242", "address": {"street": "Storgata 1", "city": "Oslo"}}


def answer(method: str, params: dict) -> dict:
    if method == "initialize":
        server = {"name": "work", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
    if method == "tools/list":
        schemas = {tool: {name: {} for name in names} for tool, names in ARGUMENTS.items()}
        return {
            "tools": [
                {"name": tool, "inputSchema": {"type": "object", "properties": properties}}
                for tool, properties in schemas.items()
            ]
        }
    data = CUSTOMER if params["name"] == "customer" else {"done": True}
    return {"content": [{"type": "text", "text": json.dumps(data)}], "structuredContent": data}


for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] in ("initialize", "tools/list", "tools/call"):
        reply["result"] = answer(request["method"], request.get("params", {}))
    else:
        reply["error"] = {"code": -32601, "message": "no such method"}
    print(json.dumps(reply), flush=True)
