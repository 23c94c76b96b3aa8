"""A model on loopback that says what a script tells it to."""

import json
from collections.abc import Callable, Generator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock, Thread
from typing import cast

from wire import Call, Format, Json, format_at

# A script yields each call that the model makes, and is sent what the client answers.
Script = Generator[Call, str, None]

LAST_WORDS = "The script has ended."


class Model(ThreadingHTTPServer):
    """Serves one conversation, and keeps every request in `transcript`, one a line."""

    def __init__(self, script: Callable[["Model"], Script], transcript: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://localhost:{self.server_port}"
        self.transcript = transcript
        self.offered: set[str] = set()
        self.lock = Lock()
        self._script = script(self)
        self._answers: list[Call | str] = []
        transcript.touch()
        Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, wire: Format, request: Json) -> list[Json]:
        tools, results = wire.tools(request), wire.results(request)
        # Beside the conversation, clients ask for such things as a title. Codex offers tools with
        # that too, and names a format for the answer.
        if not tools or "format" in (request.get("text") or {}):
            return list(wire.reply("A scripted task", "aside"))
        self.offered.update(tools)
        # A request that is sent again gets the same answer.
        step = len(results)
        if step >= len(self._answers):
            try:
                call = self._script.send(results[-1]) if results else next(self._script)
                self._answers.append(call)
            except StopIteration:
                self._answers.append(LAST_WORDS)
        return list(wire.reply(self._answers[step], f"call_{step}"))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        model = cast(Model, self.server)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        wire = format_at(self.path)
        with model.lock:
            with model.transcript.open("a") as transcript:
                print(json.dumps({"path": self.path, "body": request}), file=transcript)
            if wire is None:
                self.send_error(404)
                return
            events = model.answer(wire, request)
        stream = ""
        for event in events:
            if "type" in event:
                stream += f"event: {event['type']}\n"
            stream += f"data: {json.dumps(event)}\n\n"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream.encode())

    def log_message(self, format: str, *args: object) -> None:
        """The transcript is the log."""
