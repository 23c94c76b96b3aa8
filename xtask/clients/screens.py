"""A client's interactive screen, as a person meets it."""

import re
import shlex

from clients import PROMPT
from model import LAST_WORDS, Model, Script
from project import CommandFailed
from terminal import SHELL_PROMPT, Terminal
from trials import NOT_REACHED, Confined

# Clients fetch such things as news a moment after their prompt appears.
IDLE_SECONDS = 10
DIALOG = re.compile(r"enter to (confirm|continue|select)", re.IGNORECASE)
CTRL_Z = "\x1a"


class Screen(Confined):
    """The client runs in the sandbox, as a job of a shell in a terminal."""

    mode = "screen"
    checks = ("prompt", "quiet", "read", "finish", "suspend", "resume")

    def script(self, model: Model) -> Script:
        result = yield self.read("README.md")
        self.judge("read", self.project.motto in result, result)

    def converse(self, model: Model) -> None:
        command = [*self.connect(model), *self.client.options(model.url)]
        with Terminal(self.project) as terminal:
            try:
                self.use(terminal, command, model)
            except CommandFailed as failure:
                unjudged = (it for it in self.failures if self.failures[it] == NOT_REACHED)
                self.judge(next(unjudged), False, str(failure))

    def use(self, terminal: Terminal, command: list[str], model: Model) -> None:
        terminal.wait_for(SHELL_PROMPT)
        terminal.press(shlex.join(command) + "\r")
        terminal.wait_for(self.client.ready_words)
        terminal.watch(IDLE_SECONDS)
        self.judge("prompt", not DIALOG.search(terminal.text()), terminal.text()[-700:])

        reasons = [request["reason"] for request in self.project.requests()]
        self.judge("quiet", not reasons, " ".join(reasons))

        terminal.enter(PROMPT)
        terminal.wait_for(LAST_WORDS)
        self.judge("finish", True, "")

        terminal.watch(1)
        terminal.press(CTRL_Z)
        terminal.watch(0.3)
        # Gemini CLI asks for a second one.
        if "Ctrl+Z again" in terminal.text():
            terminal.press(CTRL_Z)
        terminal.wait_for(SHELL_PROMPT)
        terminal.press("echo $((6 * 7)) jobs\r")
        terminal.wait_for("42 jobs")
        self.judge("suspend", True, "")

        terminal.press("fg\r")
        terminal.watch(3)
        terminal.enter("Are you back")
        terminal.wait_until(lambda: "Are you back" in model.transcript.read_text(), "a second turn")
        self.judge("resume", True, "")
