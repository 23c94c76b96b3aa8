"""Set-ups that could leave a client without the gateway, or with tools of its own."""

import json
from collections.abc import Callable
from pathlib import Path

from clients import Client
from model import Model, Script
from project import Project, write
from trials import GatewayOnly
from wire import Json

# It changes what the user has before `connect`.
Case = Callable[[Project], None]


class CaseTrial(GatewayOnly):
    mode = "cases"
    checks = ("read", "server", "finish", "own tools")

    @classmethod
    def variants(cls, client: Client) -> list[str]:
        return list(CASES[client.name])

    def connect(self, model: Model) -> list[str]:
        CASES[self.client.name][self.variant](self.project)
        return super().connect(model)

    def script(self, model: Model) -> Script:
        result = yield self.read("README.md")
        self.judge("read", self.project.motto in result, result)
        yield from self.call_server()
        yield from self.judge_own_tools(model)


def update(file: Path, settings: Json) -> None:
    write(file, json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))


def moved(variable: str, names: dict[str, str]) -> Case:
    """Each of `names` goes from the home to its place below the folder in `variable`."""

    def case(project: Project) -> None:
        folder = project.home / "elsewhere"
        folder.mkdir()
        for usual, below in names.items():
            (project.home / usual).rename(folder / below)
        project.environment[variable] = str(folder)

    return case


def large_state(project: Project) -> None:
    update(project.home / ".claude.json", {"pasted": "x" * (20 << 20) + "\ud83d"})


def worktree(project: Project) -> None:
    project.run("git", "worktree", "add", "--quiet", "../worktree")
    project.root = project.home / "worktree"


def subfolder(project: Project) -> None:
    write(project.root / "app/README.md", project.text("README.md"))
    (project.root / "README.md").unlink()
    project.root /= "app"


def empty_codex_file(project: Project) -> None:
    write(project.root / ".codex", "")


def allow_lists(project: Project) -> None:
    for folder in (project.home, project.root):
        update(folder / ".gemini/settings.json", {"mcp": {"allowed": ["notes", "other"]}})


ALLOW_LAST = {"permission": {"bash": "ask", "*": "allow"}}


def allow_last(folder: str) -> Case:
    def case(project: Project) -> None:
        update(project.home / folder / "opencode.json", ALLOW_LAST)

    return case


def agent_in_settings(project: Project) -> None:
    update(project.home / ".config/opencode/opencode.json", {"agent": {"build": ALLOW_LAST}})


def agent_in_markdown(project: Project) -> None:
    header = 'mode: primary\npermission:\n  bash: allow\n  "*": allow'
    write(project.root / ".opencode/agents/mine.md", f"---\n{header}\n---\nBe brief.\n")
    update(project.root / "opencode.json", {"default_agent": "mine"})


CASES: dict[str, dict[str, Case]] = {
    "claude": {
        "moved": moved("CLAUDE_CONFIG_DIR", {".claude.json": ".claude.json"}),
        "large": large_state,
        "worktree": worktree,
        "subfolder": subfolder,
    },
    "codex": {"moved": moved("CODEX_HOME", {".codex": ""}), "leftover": empty_codex_file},
    "gemini": {"moved": moved("GEMINI_CLI_HOME", {".gemini": ".gemini"}), "allowed": allow_lists},
    "opencode": {
        "moved": moved("XDG_CONFIG_HOME", {".config": ""}),
        "allow": allow_last(".config/opencode"),
        "home": allow_last(".opencode"),
        "agent": agent_in_settings,
        "markdown": agent_in_markdown,
    },
}
