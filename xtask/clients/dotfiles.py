"""A user who had instructions and a skill before SharedOS came."""

import json
import secrets

from model import Model, Script
from project import write
from trials import Confined

# Where each client reads its user's instructions and skills.
PLACES = {
    "claude": (".claude/CLAUDE.md", ".claude/skills"),
    "codex": (".codex/AGENTS.md", ".codex/skills"),
    "gemini": (".gemini/GEMINI.md", ".gemini/skills"),
    "opencode": (".config/opencode/AGENTS.md", ".config/opencode/skills"),
}


class Dotfiles(Confined):
    """The model is sent the user's instructions, the name of their skill, and our notice."""

    mode = "dotfiles"
    checks = ("habits", "skill", "notice", "finish")

    def connect(self, model: Model) -> list[str]:
        habit, skill = secrets.token_hex(4), secrets.token_hex(4)
        self.markers = {"habits": habit, "skill": skill, "notice": "You run in a SharedOS sandbox"}
        home = self.project.home
        instructions, skills = PLACES[self.client.name]
        write(home / instructions, f"Sign your work with {habit}.\n")
        heading = f"---\nname: ship-{skill}\ndescription: Ships a release.\n---\n"
        write(home / skills / f"ship-{skill}/SKILL.md", f"{heading}Ship it.\n")
        if self.client.name == "gemini":
            # Another name must not displace GEMINI.md, which has the notice.
            file = home / ".gemini/settings.json"
            settings = json.loads(file.read_text()) | {"context": {"fileName": "AGENTS.md"}}
            write(file, json.dumps(settings))
        return super().connect(model)

    def script(self, model: Model) -> Script:
        yield self.shell("true")
        sent = model.transcript.read_text()
        for check, marker in self.markers.items():
            self.judge(check, marker in sent, f"no request holds {marker!r}")
