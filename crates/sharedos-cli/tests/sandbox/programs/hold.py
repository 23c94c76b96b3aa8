"""Holds two descriptors and a connection, and says after each line of input which still work."""

import os
import socket
import sys

reading = os.open("README.md", os.O_RDONLY)
writing = os.open("log", os.O_WRONLY | os.O_CREAT)
connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))

USES = {
    "read": lambda: os.pread(reading, 5, 0),
    "write": lambda: os.write(writing, b"x"),
    "create": lambda: os.open(f"made-{os.urandom(8).hex()}", os.O_CREAT),
    "talk": lambda: connection.send(b"x") and connection.recv(1),
}


def works(use):
    try:
        return use()
    except OSError:
        return False


for _ in sys.stdin:
    print(*[name for name, use in USES.items() if works(use)], flush=True)
