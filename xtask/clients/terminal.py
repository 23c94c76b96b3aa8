"""A person's terminal, with an interactive shell in it."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from project import CommandFailed, Project

PATIENCE_SECONDS = 60
SHELL_PROMPT = "ana's shell>"

ESCAPES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_].*?(?:\x07|\x1b\\)|\x1b.", re.DOTALL)
# Programs wait to hear where the cursor is, and what kind of terminal this is.
REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


class Terminal:
    """All that it shows is kept in `terminal.log`."""

    def __init__(self, project: Project) -> None:
        self._log = project.folder / "terminal.log"
        self._since_typing = b""
        self._keyboard, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self._shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "-i"],
            cwd=project.root,
            env={**project.environment, "TERM": "xterm-256color", "PS1": SHELL_PROMPT},
            stdin=device,
            stdout=device,
            stderr=device,
        )
        os.close(device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A job that was left stopped or stuck would outlive a hang-up.
        shell = self._shell.pid
        with suppress(OSError):
            for job in Path(f"/proc/{shell}/task/{shell}/children").read_text().split():
                os.killpg(int(job), signal.SIGKILL)
        self._shell.kill()
        self._shell.wait()
        os.close(self._keyboard)

    def press(self, keys: str) -> None:
        self._since_typing = b""
        os.write(self._keyboard, keys.encode())

    def enter(self, line: str) -> None:
        self.press(line)
        # An Enter that follows at once is taken for part of a pasted text.
        self.watch(1)
        self.press("\r")

    def text(self) -> str:
        """What has been shown since the last key. Moves of the cursor often stand for spaces."""
        return " ".join(ESCAPES.sub(b" ", self._since_typing).decode(errors="replace").split())

    def wait_for(self, words: str) -> None:
        self.wait_until(lambda: words.replace(" ", "") in self.text().replace(" ", ""), repr(words))

    def wait_until(self, holds: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if time.monotonic() > deadline:
                raise CommandFailed(f"waited for {what}, and saw: {self.text()[-700:]}")
            self.watch(0.1)

    def watch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if not select.select([self._keyboard], [], [], left)[0]:
                return
            output = os.read(self._keyboard, 1 << 16)
            self._since_typing += output
            with self._log.open("ab") as log:
                log.write(output)
            for question, reply in REPLIES.items():
                os.write(self._keyboard, reply * output.count(question))
