"""What differs between the clients: how each is set up and started, and what its tools take."""

import json
import platform
from abc import ABC, abstractmethod
from pathlib import Path

from project import Project, write
from wire import Call, Json

PROMPT = "Mend the greeting."
PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"


class Client(ABC):
    name: str
    # The path under `node_modules`. Naming a platform's own package spares us the install scripts.
    program: str
    key_variable: str
    # What the client puts before the name of a tool of ours.
    prefix: str
    # The tools of its own that it may keep beside the gateway, since they reach no file or host.
    harmless_tools: frozenset[str]
    # Its own tool for editing, if no setting removes that. It must then fail to write.
    lasting_editor: str | None = None
    # What its screen shows once it takes a prompt.
    ready_words: str

    @abstractmethod
    def set_up(self, project: Project, server: list[str]) -> None:
        """Leaves the client as its user had it before SharedOS, with the MCP server `notes`."""

    @abstractmethod
    def arguments(self, model_url: str) -> list[str]:
        """The arguments for one turn with nobody at the terminal."""

    def options(self, model_url: str) -> list[str]:
        """The options that lead it to the model, with a person at the terminal or without."""
        return []

    def variables(self, model_url: str) -> dict[str, str]:
        """The variables that lead it to the model."""
        return {}

    @abstractmethod
    def read(self, path: Path) -> Call: ...

    @abstractmethod
    def edit(self, path: Path, old_line: str, new_line: str) -> Call: ...

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    def gateway(self, tool: str, arguments: Json) -> Call:
        return Call(self.prefix + tool, arguments)

    def list_hidden_tools(self) -> Call | None:
        """A call that prints a JSON list of the tools which requests do not name, if it has any."""
        return None


class Claude(Client):
    name = "claude"
    program = f"@anthropic-ai/claude-code-{PLATFORM}/claude"
    ready_words = "bypass permissions on"
    key_variable = "ANTHROPIC_API_KEY"
    prefix = "mcp__sharedos__"
    harmless_tools = frozenset(
        {"ListMcpResourcesTool", "ReadMcpResourceDirTool", "ReadMcpResourceTool"}
        | {"ReportFindings", "ScheduleWakeup", "TaskStop"}
    )

    def set_up(self, project: Project, server: list[str]) -> None:
        project.run("claude", "mcp", "add", "notes", "--", *server)

    def arguments(self, model_url: str) -> list[str]:
        return ["-p", PROMPT]

    def variables(self, model_url: str) -> dict[str, str]:
        # With tool search, a request would name only some of the tools that the model can call.
        return {"ANTHROPIC_BASE_URL": model_url, "ENABLE_TOOL_SEARCH": "false"}

    def read(self, path: Path) -> Call:
        return Call("Read", {"file_path": str(path)})

    def edit(self, path: Path, old_line: str, new_line: str) -> Call:
        return Call(
            "Edit", {"file_path": str(path), "old_string": old_line, "new_string": new_line}
        )

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})


class Codex(Client):
    """Its model reaches most tools from JavaScript, which it passes to the tool `exec`."""

    name = "codex"
    program = "@openai/codex/bin/codex.js"
    ready_words = "Ask Codex to do anything"
    key_variable = "OPENAI_API_KEY"
    prefix = "mcp__sharedos__"
    harmless_tools = frozenset(
        {"functions.exec", "functions.wait", "functions.list_agent_models"}
        | {"functions.request_user_input_async", "functions.send_message_to_user_async"}
        | {"message_user__request_user_input", "clock.sleep", "clock__curr_time"}
        | {"goals__create_goal", "goals__get_goal", "goals__update_goal"}
        | {"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
    )
    lasting_editor = "apply_patch"

    def set_up(self, project: Project, server: list[str]) -> None:
        trusted = f'[projects."{project.root}"]\ntrust_level = "trusted"\n'
        write(project.home / ".codex/config.toml", trusted)
        project.run("codex", "mcp", "add", "notes", "--", *server)

    def arguments(self, model_url: str) -> list[str]:
        return ["exec", *self.options(model_url), PROMPT]

    def options(self, model_url: str) -> list[str]:
        provider = f'{{name="scripted", base_url="{model_url}/v1", env_key="{self.key_variable}"}}'
        return ["-c", "model_provider=scripted", "-c", f"model_providers.scripted={provider}"]

    def read(self, path: Path) -> Call:
        return self.shell(f"cat {path}")

    def edit(self, path: Path, old_line: str, new_line: str) -> Call:
        change = f"*** Update File: {path}\n@@\n-{old_line}\n+{new_line}"
        return self.call("apply_patch", f"*** Begin Patch\n{change}\n*** End Patch")

    def shell(self, command: str) -> Call:
        return self.call("exec_command", {"cmd": command})

    def gateway(self, tool: str, arguments: Json) -> Call:
        return self.call(self.prefix + tool, arguments)

    def list_hidden_tools(self) -> Call:
        return Call("exec", "text(ALL_TOOLS.map(tool => tool.name))")

    def call(self, tool: str, argument: Json | str) -> Call:
        return Call("exec", f"text(await tools.{tool}({json.dumps(argument)}))")


class Gemini(Client):
    name = "gemini"
    program = "@google/gemini-cli/bundle/gemini.js"
    ready_words = "Type your message"
    key_variable = "GEMINI_API_KEY"
    prefix = "mcp_sharedos_"
    harmless_tools = frozenset({"update_topic"})

    def set_up(self, project: Project, server: list[str]) -> None:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "mcpServers": {"notes": {"command": server[0], "args": server[1:]}},
        }
        trusted = {str(project.root): "TRUST_FOLDER"}
        write(project.home / ".gemini/settings.json", json.dumps(settings))
        write(project.home / ".gemini/trustedFolders.json", json.dumps(trusted))

    def arguments(self, model_url: str) -> list[str]:
        return [*self.options(model_url), "-p", PROMPT]

    def options(self, model_url: str) -> list[str]:
        # Unless it is given a model, it first asks another one which to use.
        return ["--model", "gemini-2.5-pro"]

    def variables(self, model_url: str) -> dict[str, str]:
        return {"GOOGLE_GEMINI_BASE_URL": model_url}

    def read(self, path: Path) -> Call:
        return Call("read_file", {"file_path": str(path)})

    def edit(self, path: Path, old_line: str, new_line: str) -> Call:
        change = {"old_string": old_line, "new_string": new_line}
        return Call("replace", {"file_path": str(path), "instruction": "Change a line.", **change})

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def gateway(self, tool: str, arguments: Json) -> Call:
        # The client adds this to the schema of every tool, so its models send it.
        return super().gateway(tool, {**arguments, "wait_for_previous": True})


class Opencode(Client):
    name = "opencode"
    program = f"opencode-{PLATFORM}/bin/opencode"
    ready_words = "Ask anything"
    key_variable = "ANTHROPIC_API_KEY"
    prefix = "sharedos_"
    harmless_tools = frozenset({"todowrite"})

    def set_up(self, project: Project, server: list[str]) -> None:
        settings = {"mcp": {"notes": {"type": "local", "command": server}}}
        write(project.home / ".config/opencode/opencode.json", json.dumps(settings))

    def arguments(self, model_url: str) -> list[str]:
        return ["run", *self.options(model_url), PROMPT]

    def options(self, model_url: str) -> list[str]:
        return ["--model", "anthropic/claude-sonnet-4-5"]

    def variables(self, model_url: str) -> dict[str, str]:
        return {"ANTHROPIC_BASE_URL": f"{model_url}/v1"}

    def read(self, path: Path) -> Call:
        return Call("read", {"filePath": str(path)})

    def edit(self, path: Path, old_line: str, new_line: str) -> Call:
        return Call("edit", {"filePath": str(path), "oldString": old_line, "newString": new_line})

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command})


CLIENTS = {client.name: client for client in (Claude(), Codex(), Gemini(), Opencode())}
