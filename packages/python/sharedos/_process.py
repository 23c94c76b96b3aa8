"""What happens when the process forks or exits."""

import atexit
import os
import threading
import time

from . import _native
from ._driver import Driver, under_way

# Longer than the kernel waits for a store.
_SECONDS_TO_FINISH = 6

# Held across a fork, so that no other thread is halfway through closing a store just then.
_releasing = threading.RLock()


def _before_fork() -> None:
    _releasing.acquire()
    _native.release_process()


def _after_fork_in_child() -> None:
    global _releasing
    _releasing = threading.RLock()
    under_way.clear()


def _at_exit() -> None:
    deadline = time.monotonic() + _SECONDS_TO_FINISH
    for driver in list(under_way):
        driver.end_at_exit(max(0, deadline - time.monotonic()))
    Driver.is_exiting = True
    _native.stop_callbacks()
    with _releasing:
        _native.release_process()


def watch() -> None:
    atexit.register(_at_exit)
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _releasing.release(),
        after_in_child=_after_fork_in_child,
    )
