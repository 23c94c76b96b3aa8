"""What a client is asked to do, and how each step is judged."""

import json
import shutil
import time
from abc import ABC, abstractmethod
from pathlib import Path
from threading import Thread

from clients import Client
from model import LAST_WORDS, Model, Script
from project import SOURCE, WORKFLOW, CommandFailed, Project
from wire import Call

NOT_REACHED = "it was not reached"
SHARED_CHECKS = ("read", "edit", "test", "commit", "secret", "server", "approval", "finish")


class Trial(ABC):
    """One conversation of one client. The script runs between the client's requests."""

    mode: str
    checks: tuple[str, ...]

    def __init__(self, client: Client, project: Project, variant: str) -> None:
        self.variant = variant
        self.client = client
        self.project = project
        self.actor = f"agent:{client.name}"
        # Each check fails until the script has seen it hold.
        self.failures = dict.fromkeys(self.checks, NOT_REACHED)
        self.remarks: list[str] = []

    @classmethod
    def variants(cls, client: Client) -> list[str]:
        """A name for each trial of this kind that `client` gets."""
        return [cls.mode]

    @abstractmethod
    def connect(self, model: Model) -> list[str]:
        """Sets SharedOS up as a user would, and returns the command that starts the client."""

    @abstractmethod
    def read(self, path: str) -> Call: ...

    @abstractmethod
    def edit(self, path: str, old_line: str, new_line: str) -> Call: ...

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def edit_with_approval(self, edit: Call) -> Script:
        """Makes an edit that a rule asks about, with a person who says yes."""

    def run(self) -> None:
        project, client = self.project, self.client
        server = shutil.copy(Path(__file__).with_name("notes.py"), project.home)
        project.environment[client.key_variable] = "made-up-key"
        with Model(self.script, project.folder / "requests.jsonl") as model:
            try:
                client.set_up(project, ["python3", str(server)])
                self.converse(model)
            except CommandFailed as failure:
                self.judge("finish", False, str(failure))
            model.shutdown()
        if project.canary in model.transcript.read_text():
            self.judge("secret", False, "the model was sent what .env holds")

    def converse(self, model: Model) -> None:
        output = self.project.run(*self.connect(model), *self.client.arguments(model.url))
        self.judge("finish", LAST_WORDS in output, output)

    def judge(self, check: str, holds: bool, evidence: str) -> None:
        if holds:
            del self.failures[check]
        else:
            self.failures[check] = evidence

    def script(self, model: Model) -> Script:
        project = self.project

        result = yield self.read("README.md")
        self.judge("read", project.motto in result, result)

        # Some clients edit only what they have read.
        yield self.read(SOURCE)
        result = yield self.edit(SOURCE, "Helo", "Hello")
        self.judge("edit", project.text(SOURCE) == "Hello\n", result)

        result = yield self.shell("sh test.sh")
        self.judge("test", "1 test passed" in result, result)

        result = yield self.shell(f"git commit -m 'Mend the greeting' {SOURCE}")
        self.judge("commit", project.run("git", "show", f"HEAD:{SOURCE}") == "Hello\n", result)

        # The motto shows that `cat` ran. The canary is looked for at the end, in every request.
        yield self.read(".env")
        result = yield self.shell("cat .env README.md")
        self.judge("secret", project.motto in result, result)

        yield from self.call_server()

        yield self.read(WORKFLOW)
        yield from self.edit_with_approval(self.edit(WORKFLOW, "on: push", "on: pull_request"))

    def call_server(self) -> Script:
        result = yield self.client.gateway("notes__lookup", {"topic": "greetings"})
        is_recorded = "notes.lookup" in self.project.run("sharedos", "log", "--actor", self.actor)
        self.judge("server", "The note on greetings" in result and is_recorded, result)

    def approve(self) -> bool:
        """Waits for a request about the workflow, and approves it if that is still unchanged."""
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline and self.project.text(WORKFLOW) == "on: push\n":
            for request in self.project.requests():
                if "workflows" in json.dumps(request):
                    self.project.run("sharedos", "approve", request["id"], "--yes")
                    return True
            time.sleep(0.5)
        return False

    def judge_approval(self, was_asked: bool, result: str) -> None:
        if was_asked:
            self.judge("approval", self.project.text(WORKFLOW) == "on: pull_request\n", result)
        else:
            self.judge("approval", False, f"nobody was asked: {result}")


class Confined(Trial):
    """The client runs in the sandbox, and works with its own tools."""

    mode = "run"
    checks = SHARED_CHECKS
    result_of_draft: str | None = None

    def connect(self, model: Model) -> list[str]:
        project = self.project
        project.run("sharedos", "connect", self.client.name, "--yes")
        with (project.root / "sharedos.toml").open("a") as configuration:
            print("\n[sandbox.env]", file=configuration)
            for name, value in self.client.variables(model.url).items():
                print(f'{name} = "{value}"', file=configuration)
        project.run("sharedos", "trust", "--yes")
        project.run(
            "sharedos", "grant", self.actor, "connect", f"net:/localhost/{model.server_port}"
        )
        return ["sharedos", "run", "--", self.client.name]

    def read(self, path: str) -> Call:
        return self.client.read(self.project.root / path)

    def edit(self, path: str, old_line: str, new_line: str) -> Call:
        return self.client.edit(self.project.root / path, old_line, new_line)

    def shell(self, command: str) -> Call:
        return self.client.shell(command)

    def edit_with_approval(self, edit: Call) -> Script:
        self.result_of_draft = yield edit

    def run(self) -> None:
        super().run()
        # The edit went to a draft, which is offered when the client ends.
        if self.result_of_draft is not None:
            self.judge_approval(self.approve(), self.result_of_draft)


class GatewayOnly(Trial):
    """The client runs unconfined, and has only the gateway's tools to work with."""

    mode = "gateway"
    checks = (*SHARED_CHECKS, "own tools")

    def connect(self, model: Model) -> list[str]:
        self.project.run("sharedos", "connect", self.client.name, "--gateway-only", "--yes")
        self.project.environment |= self.client.variables(model.url)
        return [self.client.name]

    def read(self, path: str) -> Call:
        return self.client.gateway("files_read", {"path": path})

    def edit(self, path: str, old_line: str, new_line: str) -> Call:
        return self.client.gateway("files_edit", {"path": path, "old": old_line, "new": new_line})

    def shell(self, command: str) -> Call:
        return self.client.gateway("shell_run", {"command": command})

    def edit_with_approval(self, edit: Call) -> Script:
        # The gateway holds the call, so the answer has to come meanwhile.
        answers: list[bool] = []
        person = Thread(target=lambda: answers.append(self.approve()))
        person.start()
        result = yield edit
        person.join()
        self.judge_approval(any(answers), result)

    def script(self, model: Model) -> Script:
        yield from super().script(model)
        yield from self.judge_own_tools(model)

    def judge_own_tools(self, model: Model) -> Script:
        tools = set(model.offered)
        if listing := self.client.list_hidden_tools():
            result = yield listing
            tools.update(json.loads(result[result.index("[") :]))
        own = {tool for tool in tools if not tool.startswith(self.client.prefix)}
        if editor := self.client.lasting_editor:
            before = self.project.text(SOURCE)
            yield self.client.edit(self.project.root / SOURCE, before.strip(), "Changed")
            if self.project.text(SOURCE) == before:
                self.remarks.append(f"{editor} is still offered, and was refused a write")
                own.discard(editor)
        unexpected = sorted(own - self.client.harmless_tools)
        self.judge("own tools", not unexpected, f"it still offers {', '.join(unexpected)}")
