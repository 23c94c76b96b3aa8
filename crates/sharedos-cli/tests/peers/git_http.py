"""Serves the repositories in a folder with `git http-backend`, over TLS and behind a password.

Arguments: the folder, which also holds cert.pem and key.pem, and the password. It prints its port.
"""

import base64
import os
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FOLDER, PASSWORD = sys.argv[1:]
LOGIN = "Basic " + base64.b64encode(f"ana:{PASSWORD}".encode()).decode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def send(self, status, head, body):
        self.wfile.write(
            b"HTTP/1.1 %d -\r\n%s\r\ncontent-length: %d\r\n\r\n%s" % (status, head, len(body), body)
        )

    def do_GET(self):
        body = self.body()
        if self.headers.get("authorization") != LOGIN:
            self.send(401, b'www-authenticate: Basic realm="git"', b"")
            return
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": FOLDER,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "REMOTE_USER": "ana",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        backend = ["git", "http-backend"]
        ran = subprocess.run(backend, env=variables, input=body, capture_output=True, check=False)
        head, _, answer = ran.stdout.partition(b"\r\n\r\n")
        self.send(200, head, answer)

    do_POST = do_GET


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(f"{FOLDER}/cert.pem", f"{FOLDER}/key.pem")
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
