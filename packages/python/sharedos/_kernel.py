"""The kernel."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _command, _native
from ._definition import Definition, definition_of
from ._driver import Driver
from ._errors import Invalid
from ._ports import AuditSink, Ceiling, ErrorHook, GrantSource, PolicySource, Ports
from ._rules import Label, Rule, written
from ._tenant import Tenant
from ._values import options


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """What the commands of `Session.shell` get, besides the tenant's files."""

    read: Sequence[str | os.PathLike[str]] = ()
    """More of the machine to read, such as a virtual environment."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Their variables. They get none of this process's."""
    homes: str | os.PathLike[str] | None = None
    """A folder that keeps each session's home. By default the homes end with the kernel."""


class Kernel:
    """Decides and records each call of its tools, for any number of tenants.

    One kernel serves all the threads and tasks of a program. With a store, it serves forked workers too.

    Args:
        store: A SQLite file or a `postgres://` URL. Without one, all is kept in memory.
        tools: Functions that `tool` has guarded.
        rules: What is refused, or asked about, whatever has been granted.
        labels: What marks a session, for rules with `after`.
        sandbox: `True` or a `Sandbox`, to have `Session.shell`. It needs Linux and bubblewrap.
        grants: Gives an actor's grants from your own source. The stored ones count as well.
        policy: Loads a `Policy` for the ceiling, before each operation.
        ceiling: Gets each allowed `Attempt`, its `Context` and the policy's value, and returns `True`,
            `False` or a `Refuse`. It must not be async, and any other answer refuses.
        audit: Gets each batch of events before the store does. If it raises, nothing is run.
        on_error: Is told of each failure that a caller is not shown. By default they are logged.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        *,
        tools: Iterable[Callable[..., Any]] = (),
        rules: Iterable[Rule] = (),
        labels: Iterable[Label] = (),
        sandbox: bool | Sandbox = False,
        grants: GrantSource | None = None,
        policy: PolicySource | None = None,
        ceiling: Ceiling | None = None,
        audit: AuditSink | None = None,
        on_error: ErrorHook | None = None,
    ) -> None:
        ports = {"grants": grants, "policy": policy, "ceiling": ceiling, "audit": audit}
        for name, port in {**ports, "on_error": on_error}.items():
            if port is not None and not callable(port):
                raise Invalid(f"`{name}` must be a function")
            if name in ("ceiling", "on_error") and inspect.iscoroutinefunction(port):
                raise Invalid(f"`{name}` must not be async; define it with a plain `def`")
        self._ports = Ports(grants, policy, ceiling, audit, on_error)

        # By each name that a model may use.
        self._functions: dict[str, tuple[Definition, Callable[..., Any]]] = {}
        natives = []
        for guarded in tools:
            definition = definition_of(guarded)
            if definition is None:
                raise Invalid(f"{guarded!r} is not guarded; give a function that has `@tool` on it")
            if definition.native is not None:
                natives.append(definition.native)
                known = definition, guarded
                self._functions.setdefault(definition.native.model_name, known)
                self._functions[definition.name] = known

        given = options(
            store=store,
            rules=written(rules, Rule),
            labels=written(labels, Label),
            sandbox=_sandbox_options(sandbox),
            ports=[name for name, port in ports.items() if port is not None],
        )
        self._native = _native.Kernel(given, natives)
        self._place = "memory" if store is None else os.fspath(store)

    def tenant(
        self,
        id: str,
        owner: str,
        *,
        files: str | os.PathLike[str] | None = None,
        rules: Iterable[Rule] = (),
    ) -> Tenant:
        """One customer, whose grants, labels and record no other sees.

        Args:
            id: Its name in the store.
            owner: Who issues its grants and answers its requests, such as `human:ana`.
            files: The folder that is `files:/` to the file tools and the sandbox.
            rules: Rules after the kernel's. They hold for the sessions of the object that is returned.
        """
        native = self._native.tenant(
            options(id=id, owner=owner, files=files, rules=written(rules, Rule))
        )
        return Tenant(self, native, id, owner)

    def prune(self) -> None:
        """Removes what the store no longer needs. Call it about once an hour."""
        self._start("prune").run()

    async def aprune(self) -> None:
        """As `prune`, without blocking the event loop."""
        await self._start("prune").arun()

    def close(self) -> None:
        """Refuses further calls, gives those under way five seconds, and closes the store."""
        self._start("close").run()

    async def aclose(self) -> None:
        """As `close`, without blocking the event loop."""
        await self._start("close").arun()

    def _start(self, method: str) -> Driver:
        return Driver(self._native.start(method), self._ports)

    def __enter__(self) -> Kernel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Kernel:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        # A URL can hold a password.
        place = "PostgreSQL" if "://" in self._place else self._place
        tools = sorted({definition.name for definition, _ in self._functions.values()})
        return f"<Kernel in {place}, with {', '.join(tools) or 'no tools'}>"


def _sandbox_options(sandbox: bool | Sandbox) -> dict[str, object] | None:
    if sandbox is False or sandbox is None:
        return None
    given = Sandbox() if sandbox is True else sandbox
    if not isinstance(given, Sandbox):
        raise Invalid("`sandbox` must be `True` or a `Sandbox`")
    return options(helper=_command.path(), read=given.read, env=given.env, homes=given.homes)
