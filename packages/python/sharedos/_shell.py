"""The sandbox as a guarded function, to hand to a framework like any other."""

from __future__ import annotations

from typing import Any

from ._blocks import current_session, in_callers_session
from ._definition import ATTRIBUTE, Definition


def shell(
    command: str, cwd: str | None = None, stdin: str | None = None, timeout: int | None = None
) -> dict[str, Any]:
    """Run a shell command in a sandbox. It can read, change and connect to only what you were granted.

    Args:
        command: What to give to `sh -c`.
        cwd: The folder to start in, relative to the root of the files.
        stdin: Text for its standard input.
        timeout: After how many seconds to end it; 120 by default.
    """
    output: dict[str, Any] = current_session()._shell(command, cwd, stdin, timeout).run()
    return output


@in_callers_session
async def ashell(
    command: str, cwd: str | None = None, stdin: str | None = None, timeout: int | None = None
) -> dict[str, Any]:
    output: dict[str, Any] = await current_session()._shell(command, cwd, stdin, timeout).arun()
    return output


ashell.__doc__ = shell.__doc__
for _function in (shell, ashell):
    setattr(_function, ATTRIBUTE, Definition("shell.run", _function))
