"""The `sharedos` command, which comes in the wheel `sharedos-bin`."""

import os
import sys
from importlib.util import find_spec

from ._errors import Unavailable


def path() -> str:
    """Where the command is. `PATH` is never searched, since an agent may have written there."""
    package = find_spec("sharedos_bin")
    if package is None or package.origin is None:
        raise Unavailable("the sharedos command is missing; install the package sharedos-bin")
    return os.path.join(os.path.dirname(package.origin), "sharedos")


def main() -> None:
    """Becomes the command."""
    import signal

    # Python ignores these, and a program that it starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    command = path()
    os.execv(command, [command, *sys.argv[1:]])
