"""Holds a connection and a cached file, learns a text, and at once uses both.

The arguments are a port, the way to learn (`file` or `relay`), and a path.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

port, way, path = sys.argv[1:]


def through_the_relay():
    pipe = subprocess.PIPE
    gateway = subprocess.Popen(["sharedos", "mcp"], stdin=pipe, stdout=pipe)

    def send(**message):
        gateway.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        gateway.stdin.flush()

    def ask(method, **params):
        send(id=method, method=method, params=params)
        return next(line for line in gateway.stdout if json.loads(line).get("id") == method)

    client = {"name": "test", "version": "1"}
    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    send(method="notifications/initialized")
    return ask("tools/call", name="files_read", arguments={"path": path})


connection = socket.create_connection(("127.0.0.1", int(port)))
connection.sendall(b"?")
assert connection.recv(1) == b"!"
held = os.open("README.md", os.O_RDONLY)
os.pread(held, 5, 0)

text = through_the_relay() if way == "relay" else os.read(os.open(path, os.O_RDONLY), 100)
with suppress(OSError):
    connection.sendall(text)
try:
    os.pread(held, 5, 0)
    print("still readable")
except PermissionError:
    print("no longer readable")
with suppress(OSError):
    connection.shutdown(socket.SHUT_WR)
    connection.recv(1)
print(text)
