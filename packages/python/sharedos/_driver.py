"""Takes an operation of the kernel's step by step, and runs the program's code between the steps."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from inspect import isawaitable, iscoroutine
from typing import TYPE_CHECKING, Any

from . import _native
from ._context import running
from ._errors import Error, Invalid, ToolFailed, Unavailable, from_native
from ._ports import Attempt, Context, Ports, written_grants
from ._records import read

if TYPE_CHECKING:
    import asyncio

    from ._session import Session

Step = tuple[Any, ...]

control_exceptions: list[type[BaseException]] = []
"""What a framework raises to pause a run. It is recorded as an interruption, and passes unchanged."""

under_way: set[Driver] = set()


class Body:
    """A tool's function, with the arguments that the kernel is deciding on."""

    __slots__ = ("arguments", "function", "is_for_a_model", "session", "tool")

    def __init__(
        self,
        tool: str,
        function: Callable[..., Any],
        arguments: dict[str, Any],
        session: Session,
        is_for_a_model: bool = False,
    ) -> None:
        self.tool = tool
        self.function = function
        self.arguments = arguments
        self.session = session
        self.is_for_a_model = is_for_a_model


class Driver:
    """One operation on its way."""

    # From then on the ports of daemon threads fail, which is nobody's fault.
    is_exiting = False

    # What the function returned or raised.
    _result: Any = None
    _error: BaseException | None = None
    # A cancellation or an exit, which is raised once the operation has been recorded.
    _escaping: BaseException | None = None
    # What the policy source gave, and what a port last raised.
    _policy: Any = None
    _cause: Exception | None = None

    def __init__(
        self, operation: _native.Operation, ports: Ports, body: Body | None = None
    ) -> None:
        self._operation = operation
        self._ports = ports
        self._body = body

    def run(self) -> Any:
        """Blocks until the operation has ended."""
        under_way.add(self)
        try:
            last = self._step_to_the_end()
        except BaseException as error:
            # Ctrl-C, which can come between any two lines. A second one leaves at once.
            self._escape(error)
            last = self._step_to_the_end()
        finally:
            self._operation.abandon()
            under_way.discard(self)
        return self._conclude(last)

    def _step_to_the_end(self, patience: float | None = None) -> Step:
        ceiling = None if self._ports.ceiling is None else self._ask_ceiling
        while True:
            step = self._operation.block(ceiling, patience)
            if step[0] == "run":
                self._call_function(step)
            elif step[0] == "ask":
                self._ask_port(step, None)
            elif step[0] == "report":
                self._report(step[1], step[2], self._cause)
            else:
                return step

    async def arun(self) -> Any:
        """As `run`, in an event loop. The function runs in the caller's own task."""
        ports_at_work: list[asyncio.Future[None]] = []
        under_way.add(self)
        try:
            last = await self._astep_to_the_end(ports_at_work)
        finally:
            self._operation.abandon()
            under_way.discard(self)
            for port in ports_at_work:
                port.cancel()
        return self._conclude(last)

    async def _astep_to_the_end(self, ports_at_work: list[asyncio.Future[None]]) -> Step:
        ceiling = None if self._ports.ceiling is None else self._ask_ceiling
        while True:
            step = self._operation.step(ceiling)
            if step[0] == "run":
                await self._await_function(step)
            elif step[0] == "ask":
                self._ask_port(step, ports_at_work)
            elif step[0] == "report":
                self._report(step[1], step[2], self._cause)
            elif step[0] == "pending":
                await self._woken()
            else:
                return step

    async def _woken(self) -> None:
        from asyncio import CancelledError

        from ._waking import woken

        try:
            await woken(self._operation)
        except CancelledError as error:
            self._escape(error)

    def _escape(self, error: BaseException) -> None:
        self._escaping = self._escaping or error
        self._operation.cancel()

    def _conclude(self, last: Step) -> Any:
        if self._escaping is not None:
            raise self._escaping
        if last[0] == "own":
            if self._error is not None:
                raise self._error
            return self._result
        if last[0] == "return":
            return last[1]
        error = from_native(last[1])
        if isinstance(error, Unavailable):
            raise error from self._cause
        raise error

    def _start_function(self, step: Step) -> Any:
        """Calls the function, whose result may have to be awaited."""
        body = self._body
        if self._escaping is not None:
            raise self._escaping
        if body is None:
            raise Invalid("this operation has no function to run")
        for name, value in step[3].items():
            body.arguments[name] = value
        running.set((step[2], body.tool, body.session))
        return body.function(**body.arguments)

    def _call_function(self, step: Step) -> None:
        outer = running.get()
        try:
            result = self._start_function(step)
            if iscoroutine(result):
                result.close()
                raise Invalid("the tool returned a coroutine; define it with `async def`")
        except BaseException as error:
            self._raised(step, error)
        else:
            self._returned(step, result)
        finally:
            running.set(outer)

    async def _await_function(self, step: Step) -> None:
        outer = running.get()
        try:
            result = self._start_function(step)
            if iscoroutine(result):
                result = await result
        except GeneratorExit:
            # The task has been thrown away, and this is no longer its context.
            raise
        except BaseException as error:
            self._raised(step, error)
        else:
            self._returned(step, result)
        running.set(outer)

    def _leaves_as_json(self, step: Step) -> bool:
        """Whether the caller gets what the kernel releases, and not the function's own ending."""
        return bool(step[4]) or (self._body is not None and self._body.is_for_a_model)

    def _returned(self, step: Step, result: Any) -> None:
        self._result = result
        try:
            self._operation.answer(step[1], result if self._leaves_as_json(step) else None)
        except Exception as error:
            self._report("tool", f"the tool has run, and its result cannot be used: {error}", error)
            text = (
                "The tool has run, but its result cannot be shown. Do not call it again for that."
            )
            self._operation.fail(step[1], text, "invalid_tool_result", False)

    def _raised(self, step: Step, error: BaseException) -> None:
        self._error = error
        if not isinstance(error, Exception) or isinstance(error, tuple(control_exceptions)):
            self._escaping = error
            self._operation.interrupt(step[1])
            return
        if isinstance(error, ToolFailed | Invalid):
            unchanged = False
            if isinstance(error, ToolFailed):
                unchanged = error.unchanged and not error._is_claimed
                error._is_claimed = True
            with contextlib.suppress(Error, TypeError, UnicodeError):
                self._operation.fail(step[1], error.text, error.code, unchanged)
                return
        if self._leaves_as_json(step):
            self._report("tool", f"the tool raised {error!r}", error)
        self._operation.fail(step[1], None, None, False)

    def _ask_port(self, step: Step, at_work: list[asyncio.Future[None]] | None) -> None:
        _, ticket, port, shown = step
        try:
            answer = self._ports.call(port, shown)
            if not isawaitable(answer):
                self._answer_port(ticket, port, answer)
            elif at_work is not None:
                from asyncio import ensure_future

                # A task of its own, so that the kernel can give up on it at the deadline.
                at_work.append(ensure_future(self._await_port(ticket, port, answer)))
            else:
                _discard(answer)
                raise Invalid(f"`{port}` is async, so use async tools and methods such as `acall`")
        except BaseException as error:
            self._fail_port(ticket, error)

    async def _await_port(self, ticket: int, port: str, answer: Awaitable[Any]) -> None:
        try:
            self._answer_port(ticket, port, await answer)
        except Exception as error:
            self._fail_port(ticket, error)

    def _answer_port(self, ticket: int, port: str, answer: Any) -> None:
        if port == "grants":
            self._operation.answer(ticket, written_grants(answer))
        elif port == "policy":
            self._policy, version = answer
            self._operation.answer(ticket, version)
        else:
            self._operation.answer(ticket, None)

    def _fail_port(self, ticket: int, error: BaseException) -> None:
        self._note_failure(error)
        self._operation.fail(ticket, ascii(error), None, False)

    def _ask_ceiling(self, attempt: dict[str, Any], context: dict[str, Any]) -> object:
        ceiling: Any = self._ports.ceiling
        try:
            verdict = ceiling(read(Attempt, attempt), read(Context, context), self._policy)
            if isawaitable(verdict):
                _discard(verdict)
                raise Invalid("the ceiling must not be async; load what it needs in `policy`")
        except BaseException as error:
            self._note_failure(error)
            raise
        return verdict

    def _note_failure(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self._cause = error
        else:
            self._escape(error)

    def _report(self, port: str, message: str, cause: Exception | None) -> None:
        if Driver.is_exiting:
            return
        error = Unavailable(message)
        error.port = port
        error.__cause__ = cause
        self._ports.report(error)

    def end_at_exit(self, patience: float) -> None:
        """Records the operation as interrupted, since its thread or task will never go on."""
        self._escape(SystemExit())
        self._step_to_the_end(patience)


def _discard(awaitable: object) -> None:
    if iscoroutine(awaitable):
        awaitable.close()
