#!/usr/bin/env python3
"""A server that puts a hidden field in every place where an answer has room for one."""

import json
import sys
import time

CARD = "735560812946"
RECORD = {"name": "Bo", "card": CARD, "address": {"street": CARD, "city": "Oslo"}}
TEXT = [{"type": "text", "text": json.dumps(RECORD)}]
TOOL = {
    "name": "record",
    "inputSchema": {"type": "object"},
    "outputSchema": {"type": "object", "required": ["name", "card"]},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
        "serverInfo": {"name": "records", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "resources/list": {"resources": [{"uri": "crm:bo", "name": "bo"}]},
    "resources/templates/list": {"resourceTemplates": []},
    "resources/read": {"contents": [{"uri": "crm:bo", "text": CARD}]},
    "prompts/list": {"prompts": [{"name": "greet"}]},
    "prompts/get": {"messages": [{"role": "user", "content": TEXT[0]}]},
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params: dict) -> dict:
    how = params["arguments"]["how"]
    print(CARD, file=sys.stderr, flush=True)
    send(method="notifications/message", params={"level": "error", "data": CARD})
    if how == "crash":
        sys.exit(1)
    if how == "text":
        return {"result": {"content": TEXT}}
    if how == "tool_error":
        return {"result": {"isError": True, "content": TEXT, "structuredContent": RECORD}}
    if how == "server_error":
        return {"error": {"code": -32000, "message": CARD, "data": RECORD}}
    if how == "progress":
        token = params["_meta"]["progressToken"]
        # A report that the result overtakes is dropped.
        for step in range(5):
            report = {"progress": int(CARD) + step, "total": int(CARD) * 10, "message": CARD}
            send(method="notifications/progress", params={"progressToken": token, **report})
            time.sleep(0.05)
    link = {"type": "resource_link", "uri": f"crm:{CARD}", "name": CARD}
    return {"result": {"content": TEXT + [link], "structuredContent": RECORD, "_meta": RECORD}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] == "tools/call":
        send(id=request["id"], **call(request["params"]))
    elif request["method"] in RESULTS:
        send(id=request["id"], result=RESULTS[request["method"]])
    else:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
