"""Waiting in an event loop until an operation has another step."""

from __future__ import annotations

import asyncio
import itertools
from weakref import WeakKeyDictionary, ref

from . import _native


class _Listener:
    """Hears the operations of one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.bell = _native.Bell()
        self.numbers = itertools.count()
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.bell.fileno(), self.wake)

    def wake(self) -> None:
        for number in self.bell.take():
            future = self.waiting.pop(number, None)
            if future is not None and not future.done():
                future.set_result(None)


# A loop keeps its listener alive, and that keeps the tasks that wait.
_listeners: WeakKeyDictionary[asyncio.AbstractEventLoop, ref[_Listener]] = WeakKeyDictionary()


def woken(operation: _native.Operation) -> asyncio.Future[None]:
    """A future that is done once `operation` has another step."""
    loop = asyncio.get_running_loop()
    listener = _listeners[loop]() if loop in _listeners else None
    if listener is None:
        listener = _Listener(loop)
        _listeners[loop] = ref(listener)
    number = next(listener.numbers)
    future = listener.waiting[number] = loop.create_future()
    operation.when_woken(listener.bell, number)
    return future
