"""Which `with` block the running code is in.

A context variable alone cannot tell. A generator shares the context of whoever iterates it, so a
block that it has entered would otherwise hold for that code too, and for other generators.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ._errors import NoSession

if TYPE_CHECKING:
    from ._session import Session

_CONTEXTLIB = contextlib.contextmanager.__code__.co_filename
_GENERATORS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR

_Async = TypeVar("_Async", bound=Callable[..., Coroutine[Any, Any, Any]])


class Block:
    """One `with session:`, and the frame that it stands in."""

    __slots__ = ("frame", "is_in_generator", "is_over", "runner", "session")

    def __init__(self, session: Session, frame: FrameType) -> None:
        self.session = session
        self.frame: FrameType | None = frame
        self.is_in_generator = bool(frame.f_code.co_flags & _GENERATORS)
        self.runner = _runner() if self.is_in_generator else None
        self.is_over = False


# Innermost first, and whether any of them is in a generator.
_entered: ContextVar[tuple[tuple[Block, ...], bool]] = ContextVar("sharedos", default=((), False))
# A generator can be closed in another context than the one that it entered.
_in_generators: dict[tuple[FrameType, Session], Block] = {}


def enter(session: Session, frame: FrameType) -> None:
    block = Block(session, _with_statement(frame))
    if block.is_in_generator and block.frame is not None:
        _in_generators[block.frame, session] = block
    _set((block, *_entered.get()[0]))


def leave(session: Session, frame: FrameType) -> None:
    blocks = _entered.get()[0]
    block = _in_generators.pop((_with_statement(frame), session), None)
    if block is not None:
        block.is_over = True
    else:
        block = next((it for it in blocks if it.session is session), None)
    if block is not None:
        block.frame = None
        _set(tuple(it for it in blocks if it is not block))


def _set(blocks: tuple[Block, ...]) -> None:
    _entered.set((blocks, any(it.is_in_generator for it in blocks)))


def _with_statement(frame: FrameType) -> FrameType:
    """`contextlib` enters a block for its caller, also through a generator of the program's."""
    while (caller := frame.f_back) is not None and _CONTEXTLIB in (
        frame.f_code.co_filename,
        caller.f_code.co_filename if frame.f_code.co_flags & _GENERATORS else None,
    ):
        frame = caller
    return frame


def current_session() -> Session:
    """The session of the innermost `with` block."""
    blocks, has_generators = _entered.get()
    if has_generators:
        return _among_generators(blocks).session
    if not blocks:
        raise NoSession(
            "there is no session here; call tools inside `with tenant.session(actor, id):`, and "
            "start a thread with `contextvars.copy_context().run` to take the session along"
        )
    return blocks[0].session


def in_callers_session(function: _Async) -> _Async:
    """`function`, run in the session in which it is called, and not that in which it is awaited.

    Calls are often made in several sessions, and then gathered in another.
    """

    async def within(session: Session, args: Any, kwargs: Any) -> Any:
        with session:
            return await function(*args, **kwargs)

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return within(current_session(), args, kwargs)
        except NoSession:
            return function(*args, **kwargs)

    functools.update_wrapper(call, function)
    # Frameworks ask `inspect.iscoroutinefunction`, which before 3.12 reads only this flag.
    if sys.version_info >= (3, 12):
        inspect.markcoroutinefunction(call)
    else:
        call.__code__ = call.__code__.replace(
            co_flags=call.__code__.co_flags | inspect.CO_COROUTINE
        )
    return cast(_Async, call)


def _among_generators(blocks: tuple[Block, ...]) -> Block:
    for frame in _own_stack():
        for block in blocks:
            if block.frame is frame:
                return block
    # This is a task or a thread that was started in the block, or code between a generator's items.
    last = blocks[0]
    is_between_items = last.runner == _runner()
    if last.is_over or (is_between_items and any(it.session is not last.session for it in blocks)):
        raise NoSession(
            "a generator has yielded inside `with session:`, so it is not clear whose call this "
            "is; enter the session again around the call"
        )
    return last


def _task() -> Any:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    return asyncio and loop and asyncio.current_task(loop)


def _runner() -> int:
    task = _task()
    return id(task) if task else threading.get_ident()


def _own_stack() -> Iterator[FrameType]:
    """The frames of this thread, or within an event loop those of this task."""
    task = _task()
    first = task and getattr(task.get_coro(), "cr_frame", None)
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = None if frame is first else frame.f_back
