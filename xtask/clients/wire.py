"""The three wire formats in which the clients talk to a model, as far as a script needs them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call of the model's. Its input is text only for a tool that takes no JSON."""

    tool: str
    input: Json | str


class Format(Protocol):
    def tools(self, request: Json) -> list[str]:
        """The names of the tools that the client offers."""
        ...

    def results(self, request: Json) -> list[str]:
        """What each tool call of the conversation gave, in order."""
        ...

    def reply(self, answer: Call | str, call_id: str) -> Iterator[Json]:
        """The events that stream a call, or the text that ends the turn."""
        ...


def text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


class Anthropic:
    """The Messages API."""

    def tools(self, request: Json) -> list[str]:
        return [tool["name"] for tool in request.get("tools", [])]

    def results(self, request: Json) -> list[str]:
        return [
            text_of(block.get("content", ""))
            for message in request["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def reply(self, answer: Call | str, call_id: str) -> Iterator[Json]:
        if isinstance(answer, Call):
            block = {"type": "tool_use", "id": call_id, "name": answer.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.input)}
            stop_reason = "tool_use"
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": answer}
            stop_reason = "end_turn"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "type": "message",
            "id": f"msg_{call_id}",
            "role": "assistant",
            "model": "scripted",
            "content": [],
            "usage": usage,
        }
        yield {"type": "message_start", "message": message}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
        yield {"type": "message_stop"}


class OpenAi:
    """The Responses API. A tool in a namespace is called `NAMESPACE.NAME` here."""

    def tools(self, request: Json) -> list[str]:
        offered = list(request.get("tools", []))
        for item in request["input"]:
            offered += item.get("tools", [])
        names = []
        for tool in offered:
            if tool["type"] == "namespace":
                names += [f"{tool['name']}.{inner['name']}" for inner in tool["tools"]]
            else:
                names.append(tool.get("name", tool["type"]))
        return names

    def results(self, request: Json) -> list[str]:
        kinds = ("function_call_output", "custom_tool_call_output")
        return [text_of(item["output"]) for item in request["input"] if item.get("type") in kinds]

    def reply(self, answer: Call | str, call_id: str) -> Iterator[Json]:
        item: Json
        if isinstance(answer, Call):
            namespace, _, name = answer.tool.rpartition(".")
            item = {"call_id": call_id, "name": name}
            if namespace:
                item["namespace"] = namespace
            if isinstance(answer.input, str):
                item |= {"type": "custom_tool_call", "input": answer.input}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(answer.input)}
        else:
            content = [{"type": "output_text", "text": answer}]
            item = {"type": "message", "role": "assistant", "content": content}
        response = {"id": f"resp_{call_id}"}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": response}


class Gemini:
    """The `generateContent` API."""

    def tools(self, request: Json) -> list[str]:
        names = []
        for group in request.get("tools", []):
            names += [tool["name"] for tool in group.get("functionDeclarations", [])]
            names += [built_in for built_in in group if built_in != "functionDeclarations"]
        return names

    def results(self, request: Json) -> list[str]:
        return [
            "\n".join(map(str, part["functionResponse"]["response"].values()))
            for content in request["contents"]
            for part in content["parts"]
            if "functionResponse" in part
        ]

    def reply(self, answer: Call | str, call_id: str) -> Iterator[Json]:
        part: Json
        if isinstance(answer, Call):
            part = {"functionCall": {"id": call_id, "name": answer.tool, "args": answer.input}}
        else:
            part = {"text": answer}
        content = {"role": "model", "parts": [part]}
        yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


def format_at(path: str) -> Format | None:
    """The format of the endpoint that streams a model's answers at `path`, if it is one."""
    endpoint = path.partition("?")[0]
    if endpoint.endswith("/messages"):
        return Anthropic()
    if endpoint.endswith("/responses"):
        return OpenAi()
    if endpoint.endswith(":streamGenerateContent"):
        return Gemini()
    return None
