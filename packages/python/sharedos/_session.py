"""One conversation of one agent."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from . import _blocks, _native
from ._definition import definition_of
from ._driver import Body, Driver
from ._errors import UNFIT, Invalid
from ._records import Answer, Explanation, Result, ShellOutput, ToolInfo, read
from ._terms import Bounds
from ._values import Words, options

if TYPE_CHECKING:
    from ._tenant import Tenant


class Session:
    """An agent at work. `Tenant.session` gives it, and `with` makes it the current one.

    It holds no authority. Each operation loads the grants anew, so an approval or a revocation counts
    at once.
    """

    def __init__(
        self,
        tenant: Tenant,
        native: _native.Session,
        actor: str,
        id: str,
        purpose: str | None,
        via: str | None,
    ) -> None:
        self.tenant = tenant
        self.actor = actor
        self.id = id
        self.purpose = purpose
        self.via = via
        self._native = native
        self._ports = tenant.kernel._ports

    def tools(self) -> list[ToolInfo]:
        """The tools that the actor may use, in order of name."""
        return [read(ToolInfo, it) for it in self._start("tools", {}).run()]

    async def atools(self) -> list[ToolInfo]:
        """As `tools`, without blocking the event loop."""
        return [read(ToolInfo, it) for it in await self._start("tools", {}).arun()]

    def call(
        self, tool: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None
    ) -> Result:
        """Makes the call that a model asked for, and gives what to tell the model.

        A refusal, an outage and an exception of the tool are all in the result, and are not raised.
        `tool` is a name, a `model_name` or a guarded function.
        """
        with self:
            return read(Result, self._about("call", tool, arguments, may_await=False).run())

    async def acall(
        self, tool: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None
    ) -> Result:
        """As `call`, for async tools too. A sync tool runs in the event loop's own thread."""
        with self:
            return read(Result, await self._about("call", tool, arguments).arun())

    def prepare(
        self, tool: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None
    ) -> Result:
        """Decides a call, and puts it to a person if a rule asks. It runs and spends nothing.

        The call is decided again when it is made.
        """
        return read(Result, self._about("prepare", tool, arguments).run())

    async def aprepare(
        self, tool: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None
    ) -> Result:
        """As `prepare`, without blocking the event loop."""
        return read(Result, await self._about("prepare", tool, arguments).arun())

    def explain(
        self, tool: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None
    ) -> Explanation:
        """What would be decided about a call, and why. Nothing is recorded or filed."""
        return read(Explanation, self._about("explain", tool, arguments).run())

    async def aexplain(
        self, tool: str | Callable[..., Any], arguments: Mapping[str, Any] | None = None
    ) -> Explanation:
        """As `explain`, without blocking the event loop."""
        return read(Explanation, await self._about("explain", tool, arguments).arun())

    def wait(self, request_id: str, timeout: float | None = None) -> Answer:
        """Waits until one of this actor's requests is answered, or for `timeout` seconds."""
        return read(Answer, self._start("wait", options(id=request_id, seconds=timeout)).run())

    async def await_(self, request_id: str, timeout: float | None = None) -> Answer:
        """As `wait`, without blocking the event loop."""
        return read(
            Answer, await self._start("wait", options(id=request_id, seconds=timeout)).arun()
        )

    def delegate(
        self, to: str, actions: Words, resources: Words, **bounds: Unpack[Bounds]
    ) -> Session:
        """Passes part of a `delegable` grant on to a sub-agent, and gives that one's session.

        The part spends its parent's budget, counts only in this conversation, and ends with its parent
        or after a day. The two sessions share their labels. Call it again to pass on more. The
        arguments are those of `Tenant.grant`.
        """
        self._start(
            "delegate", options(to=to, actions=actions, resources=resources, **bounds)
        ).run()
        return self._of_delegate(to)

    async def adelegate(
        self, to: str, actions: Words, resources: Words, **bounds: Unpack[Bounds]
    ) -> Session:
        """As `delegate`, without blocking the event loop."""
        await self._start(
            "delegate", options(to=to, actions=actions, resources=resources, **bounds)
        ).arun()
        return self._of_delegate(to)

    def shell(
        self,
        command: str,
        *,
        cwd: str | None = None,
        stdin: str | None = None,
        timeout: int | None = None,
    ) -> ShellOutput:
        """Gives `command` to `sh -c` in the sandbox, where each file and connection needs a grant.

        It needs a kernel with `sandbox`, and `run` on `shell:/`. `timeout` is 120 seconds by default.
        """
        return read(ShellOutput, self._shell(command, cwd, stdin, timeout).run())

    async def ashell(
        self,
        command: str,
        *,
        cwd: str | None = None,
        stdin: str | None = None,
        timeout: int | None = None,
    ) -> ShellOutput:
        """As `shell`, without blocking the event loop."""
        return read(ShellOutput, await self._shell(command, cwd, stdin, timeout).arun())

    def _of_delegate(self, actor: str) -> Session:
        return self.tenant.session(actor, self.id, purpose=self.purpose, via=self.actor)

    def _shell(
        self, command: str, cwd: str | None, stdin: str | None, timeout: int | None
    ) -> Driver:
        return self._start("shell", options(command=command, cwd=cwd, stdin=stdin, timeout=timeout))

    def _start(self, method: str, given: Mapping[str, object], body: Body | None = None) -> Driver:
        return Driver(self._native.start(method, given), self._ports, body)

    def _about(
        self,
        method: str,
        tool: str | Callable[..., Any],
        arguments: Mapping[str, Any] | None,
        may_await: bool = True,
    ) -> Driver:
        """Begins an operation on a call, with the very arguments that a direct call would have."""
        named = definition_of(tool)
        name = tool if named is None else named.name
        if not isinstance(name, str):
            raise Invalid(
                f"{tool!r} is not guarded; give a tool's name, or a function with `@tool`"
            )
        arguments = {} if arguments is None else arguments
        known = self.tenant.kernel._functions.get(name)
        try:
            if known is None or not isinstance(arguments, Mapping):
                if named is not None and isinstance(arguments, Mapping):
                    # Such as `shell`, whose direct call leaves out what is not given.
                    arguments = options(**arguments)
                return self._start(method, {"tool": name, "arguments": arguments})

            definition, guarded = known
            if named not in (None, definition):
                raise definition.mistake(
                    "the kernel has another function by that name; give it this one"
                )
            body = None
            values = definition.from_model(arguments)
            if method == "call":
                function = definition.for_a_model(guarded if named is None else tool, may_await)
                body = Body(definition.name, function, values, self, is_for_a_model=True)
            return self._start(method, {"tool": definition.name, "arguments": values}, body)
        except Invalid as error:
            if error.code != UNFIT:
                raise
            # A model wrote that, so it is told, and the attempt belongs on the record.
            return self._start(method, {"tool": name, "problem": error.text})

    def __enter__(self) -> Session:
        _blocks.enter(self, sys._getframe(1))
        return self

    def __exit__(self, *_: object) -> None:
        _blocks.leave(self, sys._getframe(1))

    async def __aenter__(self) -> Session:
        _blocks.enter(self, sys._getframe(1))
        return self

    async def __aexit__(self, *_: object) -> None:
        _blocks.leave(self, sys._getframe(1))

    def __repr__(self) -> str:
        via = "" if self.via is None else f" via {self.via}"
        return f"<Session {self.id} of {self.actor}{via}, in {self.tenant.id}>"
