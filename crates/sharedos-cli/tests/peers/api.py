"""A web service for the proxy's tests, which also answers gh as GitHub does.

Arguments: its certificate, its key, and a file that gets a line of JSON for each request. Its one
port takes TLS, plain HTTP, and CONNECT from a proxy, after which it answers as that host.
"""

import base64
import gzip
import hashlib
import json
import socket
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain(sys.argv[1], sys.argv[2])
LOG = Path(sys.argv[3])
REPOSITORY = {
    "id": "R_1",
    "name": "site",
    "owner": {"login": "acme"},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}


def github(query):
    if "createPullRequest" in query:
        made = {"id": "P_8", "url": "https://github.com/acme/site/pull/8"}
        return {"createPullRequest": {"pullRequest": made}}
    pulls = [{"number": 7, "title": "Mend the roof", "state": "OPEN", "headRefName": "roof"}]
    if "PullRequestForBranch" in query:
        return {"repository": {"pullRequests": {"nodes": []}}}
    if "pullRequests" in query:
        return {"repository": {"pullRequests": {"totalCount": 1, "nodes": pulls}}}
    if "repo_000" in query:
        return {"repo_000": REPOSITORY, "viewer": {"login": "ana"}}
    return {"repository": REPOSITORY} if "repository(" in query else {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self.request.recv(1, socket.MSG_PEEK) == b"\x16":
            self.request = TLS.wrap_socket(self.request, server_side=True)
        super().setup()

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.setup()
        self.close_connection = False

    def chunks(self):
        if "chunked" in self.headers.get("transfer-encoding", ""):
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
            return
        left = int(self.headers.get("content-length", 0))
        while left and (chunk := self.rfile.read(min(left, 1 << 20))):
            left -= len(chunk)
            yield chunk

    def send(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks):
        self.send_response(200)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            time.sleep(0.001)
        self.wfile.write(b"0\r\n\r\n")

    def events(self):
        yield b"data: first\n\n"
        while not LOG.with_name("go-on").exists():
            time.sleep(0.02)
        yield b"data: second\n\n"

    def websocket(self, key):
        nonce = self.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(nonce.encode()).digest()).decode()
        self.send(b"", 101, connection="upgrade", upgrade="websocket", sec_websocket_accept=accept)
        self.close_connection = True
        while line := self.rfile.readline():
            self.wfile.write(key.encode() if line == b"key\n" else b"")
            self.wfile.write(line)

    def answer(self):
        body, size = b"", 0
        for chunk in self.chunks():
            body, size = (body + chunk)[:4096], size + len(chunk)
        key = self.headers.get("authorization", "")
        seen = {
            "line": f"{self.command} {self.path}",
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "body": body.decode(errors="replace"),
            "size": size,
        }
        with LOG.open("a") as log:
            log.write(json.dumps(seen) + "\n")

        file = LOG.with_name("files") / self.path.split("?")[0].strip("/")
        if file.is_dir():
            file /= "index.html"
        if "stale" in key:
            self.send(b"bad credentials", 401)
        elif self.path.endswith("/quote"):
            self.send(str(self.headers).encode(), 503)
        elif self.path == "/graphql" and self.command == "POST":
            self.send(json.dumps({"data": github(seen["body"])}).encode())
        elif self.path == "/echo":
            decoded = base64.b64decode(key[6:]) if key.startswith("Basic ") else b""
            self.stream(bytes([byte]) for byte in key.encode() + b" " + decoded)
        elif self.path == "/echo-header":
            self.send(b"", x_key=key)
        elif self.path == "/gzip":
            self.send(gzip.compress(key.encode()), content_encoding="gzip")
        elif self.path == "/events":
            self.stream(self.events())
        elif self.path in ("/until-closed", "/cut-short"):
            length = b"content-length: 99\r\n" if self.path == "/cut-short" else b""
            self.wfile.write(b"HTTP/1.1 200 OK\r\n%s\r\nserved" % length)
            self.close_connection = True
        elif self.path == "/large":
            self.stream(b"x" * (1 << 20) for _ in range(200))
        elif self.path == "/moved":
            self.send(b"", 302, location="/admin")
        elif self.path == "/socket":
            self.websocket(key)
        elif file.is_file():
            self.send(file.read_bytes(), content_type="text/html")
        else:
            self.send(b"served", 404 if LOG.with_name("files").exists() else 200)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_TRACE = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Tests cut connections on purpose."""


server = Server(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
