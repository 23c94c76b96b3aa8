"""An MCP server with unusual definitions and results. Its arguments choose its revision and manners."""

import json
import sys
import time
from pathlib import Path

FLAGS = sys.argv[1:]
ANY = {"type": "object"}
TYPED = {
    "type": "object",
    "properties": {
        "total": {"type": "integer"},
        "url": {"type": "string", "format": "uri"},
        "note": {"type": "string", "nullable": True, "pattern": "(?<broken"},
        "region": {"type": "string", "x-mcp-header": "Region"},
    },
}
TOOLS = [
    {"name": "typed", "inputSchema": TYPED, "novelty": {"b": 1, "a": 2}, "description": None},
    {"name": "a/b", "inputSchema": ANY, "outputSchema": {"type": "object", "pattern": "(?<broken"}},
    *({"name": name, "inputSchema": ANY} for name in ["raw", "ask", "busy"]),
    *({"name": f"t{n}", "inputSchema": ANY} for flag in FLAGS if flag.isdigit() for n in range(int(flag))),
]
QUESTION = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(said):
    return {"content": [{"type": "text", "text": json.dumps(said)}], "structuredContent": {"said": said}}


def ask(params):
    if "stateless" not in FLAGS:
        answers = []
        for _ in range(2):
            send(id="q", method="elicitation/create", params=QUESTION)
            answers.append(json.loads(sys.stdin.readline()).get("result"))
        return text(answers)
    answers = json.loads(params.get("requestState", "[]")) + list(params.get("inputResponses", {}).values())
    if len(answers) == 2:
        return text(answers)
    method = params["arguments"].get("method", "elicitation/create")
    questions = {"q": {"method": method, "params": QUESTION}}
    return {"resultType": "input_required", "inputRequests": questions, "requestState": json.dumps(answers)}


def call(number, params):
    name, arguments = params["name"], params["arguments"]
    if "error" in arguments:
        send(id=number, error=arguments["error"])
        return None
    if "impatient" in arguments:
        send(id="q", method="elicitation/create", params=QUESTION)
        time.sleep(0.5)
        return text("went on")
    if "silent" in arguments:
        send(method="notifications/progress", params={"progressToken": number, "progress": 1})
        return None
    if name == "raw":
        result = arguments["result"].replace("MANY", arguments.get("item", "") * arguments.get("count", 0))
        print(f'{{"result":{result},"jsonrpc":"2.0","id":{number}}}', flush=True)
        return None
    while name == "busy":
        send(method="notifications/progress", params={"progressToken": number, "progress": time.time()})
        time.sleep(0.02)
    return ask(params) if name == "ask" else text(params)


def introduction():
    words = Path("instructions").read_text() if Path("instructions").exists() else "Be brief."
    return {"capabilities": {"tools": {}, "resources": {}, "prompts": {}, "completions": {}}, "instructions": words}


for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    answer = {
        "tools/list": {"tools": TOOLS},
        "resources/list": {"resources": []},
        "resources/templates/list": {"resourceTemplates": []},
        "resources/read": {"contents": [{"uri": params.get("uri"), "text": " ".join(FLAGS)}]},
        "prompts/list": {"prompts": [{"name": "greet"}]},
        "completion/complete": {"completion": {"values": [json.dumps(params.get("argument"))]}},
    }.get(method)
    if method == ("server/discover" if "stateless" in FLAGS else "initialize"):
        answer = {"protocolVersion": "2025-11-25", "supportedVersions": ["2026-07-28"], **introduction()}
    elif method == "tools/call":
        answer = call(message["id"], params)
    elif answer is None and "id" in message and method and "deaf" not in FLAGS:
        send(id=message["id"], error={"code": -32601, "message": "no such method"})
    if answer is not None:
        send(id=message["id"], result=answer)
