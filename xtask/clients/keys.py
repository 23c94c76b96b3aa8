"""Each client finishes a turn with a placeholder, at its maker's own host.

That host is played by a server on loopback, which SharedOS takes for the machine's proxy.
"""

import base64
import hashlib
import json
import ssl
import struct
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import cast

from model import LAST_WORDS
from project import CommandFailed
from trials import Confined
from wire import Json, OpenAi, format_at

HOSTS = ("api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
KEY = "sk-made-up-key-0123456789"
TEXT_FRAME = 0x81


class Maker(ThreadingHTTPServer):
    def __init__(self, tls: ssl.SSLContext) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.tls = tls
        # For each request to the model: whether it had the real key, and came over a WebSocket.
        self.turns: list[tuple[bool, bool]] = []
        Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client also tries hosts for which there is no certificate."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.request = cast(Maker, self.server).tls.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        wire = format_at(self.path)
        if wire is None:
            self.send_error(404)
            return
        self.note_turn(is_websocket=False)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for event in wire.reply(LAST_WORDS, "only"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def do_GET(self) -> None:
        if "Sec-WebSocket-Key" not in self.headers:
            self.send_error(404)
            return
        nonce = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(nonce.encode()).digest()).decode()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", accept)
        self.end_headers()
        self.close_connection = True
        while self.skip_text_frame():
            self.note_turn(is_websocket=True)
            for event in OpenAi().reply(LAST_WORDS, "only"):
                self.send_frame(event)

    def skip_text_frame(self) -> bool:
        head = self.rfile.read(2)
        if len(head) < 2 or head[0] != TEXT_FRAME:
            return False
        length = head[1] & 0x7F
        if length >= 126:
            length = int.from_bytes(self.rfile.read(2 if length == 126 else 8))
        # Its mask comes first.
        self.rfile.read(4 + length)
        return True

    def send_frame(self, event: Json) -> None:
        text = json.dumps(event).ljust(126).encode()
        self.wfile.write(struct.pack("!BBH", TEXT_FRAME, 126, len(text)) + text)

    def note_turn(self, is_websocket: bool) -> None:
        has_key = any(value.endswith(KEY) for value in self.headers.values())
        cast(Maker, self.server).turns.append((has_key, is_websocket))

    def log_message(self, format: str, *args: object) -> None:
        """The verdicts tell enough."""


class Keys(Confined):
    mode = "keys"
    checks = ("hidden", "sent", "finish")

    def run(self) -> None:
        project, client = self.project, self.client
        is_codex = client.name == "codex"
        variable = "CODEX_API_KEY" if is_codex else client.key_variable
        with Maker(self.make_certificates()) as maker:
            project.environment |= {
                variable: KEY,
                "HTTPS_PROXY": f"http://127.0.0.1:{maker.server_port}",
                "SSL_CERT_FILE": str(project.folder / "ca.pem"),
            }
            # The last of Codex's usual arguments is the prompt, and the others choose a provider.
            arguments = client.arguments("")
            arguments = ["exec", arguments[-1]] if is_codex else arguments
            try:
                project.run("sharedos", "connect", client.name, "--yes")
                inside = project.run("sharedos", "run", "--", "env")
                self.judge("hidden", f"{variable}=sk-" in inside and KEY not in inside, inside)
                output = project.run("sharedos", "run", "--", client.name, *arguments)
                self.judge("finish", LAST_WORDS in output, output)
            except CommandFailed as failure:
                self.judge("finish", False, str(failure))
            self.judge("sent", set(maker.turns) == {(True, is_codex)}, str(maker.turns))
            maker.shutdown()

    def make_certificates(self) -> ssl.SSLContext:
        ca, ca_key, certificate, key = (
            str(self.project.folder / name) for name in ("ca.pem", "ca.key", "cert.pem", "cert.key")
        )
        new = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes")
        self.project.run(*new, "-subj", "/CN=authority", "-keyout", ca_key, "-out", ca)
        names = ",".join(f"DNS:{host}" for host in HOSTS)
        signed = ("-subj", "/CN=maker", "-CA", ca, "-CAkey", ca_key)
        uses = ("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
        self.project.run(*new, *signed, *uses, "-keyout", key, "-out", certificate)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        return tls
