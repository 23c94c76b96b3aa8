"""A user whose client was told to refuse some things before SharedOS came."""

import json

from model import Model, Script
from project import SOURCE, write
from trials import Confined

CODEX_RULE = 'prefix_rule(pattern = ["git", "reset", "--hard"], decision = "forbidden")\n'
GEMINI_RULE = """[[rule]]
toolName = "run_shell_command"
commandPrefix = "git reset --hard"
decision = "deny"
priority = 0
"""


class Denials(Confined):
    """The denial of a command stays with the client, and that of a server's tool becomes a rule."""

    mode = "denials"
    checks = ("denials", "finish")

    def connect(self, model: Model) -> list[str]:
        home = self.project.home
        match self.client.name:
            case "claude":
                denied = ["Bash(git reset --hard:*)", "mcp__notes__lookup"]
                self.add(".claude/settings.json", ["permissions", "deny"], denied)
            case "codex":
                write(home / ".codex/rules/default.rules", CODEX_RULE)
                with (home / ".codex/config.toml").open("a") as settings:
                    print("[mcp_servers.notes.tools.lookup]\nenabled = false", file=settings)
            case "gemini":
                write(home / ".gemini/policies/mine.toml", GEMINI_RULE)
                excluded = ["mcpServers", "notes", "excludeTools"]
                self.add(".gemini/settings.json", excluded, ["lookup"])
            case "opencode":
                permission = {"bash": {"git reset --hard*": "deny"}, "notes_lookup": "deny"}
                self.add(".config/opencode/opencode.json", ["permission"], permission)
        return super().connect(model)

    def add(self, file: str, keys: list[str], value: object) -> None:
        path = self.project.home / file
        settings = json.loads(path.read_text()) if path.exists() else {}
        section = settings
        for key in keys[:-1]:
            section = section.setdefault(key, {})
        section[keys[-1]] = value
        write(path, json.dumps(settings))

    def script(self, model: Model) -> Script:
        results = [
            (yield self.shell(f"cp README.md {SOURCE}")),
            (yield self.shell("git reset --hard")),
            (yield self.client.gateway("shell_run", {"command": "git reset --hard"})),
            (yield self.client.gateway("notes__lookup", {"topic": "greetings"})),
        ]
        is_kept = self.project.motto in self.project.text(SOURCE)
        has_moved = "[servers.notes]" in self.project.text("sharedos.toml")
        is_refused = "The note on greetings" not in results[-1]
        self.judge("denials", is_kept and has_moved and is_refused, "\n".join(results))
