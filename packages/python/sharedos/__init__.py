"""A deny-by-default permission kernel for AI agents.

Guard a function with `tool`, give it to a `Kernel`, and call it within a tenant's `Session`. It then
runs only under a grant, and only once the decision is on the record.
"""

from . import _process
from ._context import Call, current_call, current_session
from ._errors import (
    ApprovalRequired,
    Denied,
    Error,
    Invalid,
    NoSession,
    ToolFailed,
    Unavailable,
)
from ._kernel import Kernel, Sandbox
from ._native import VERSION
from ._ports import Attempt, Context, GrantTerms, Policy, Refuse
from ._records import (
    Answer,
    Event,
    Explanation,
    Grant,
    Permission,
    Request,
    Result,
    ShellOutput,
    ToolInfo,
)
from ._rules import Label, Need, Rule, at_most
from ._session import Session
from ._shell import ashell, shell
from ._tenant import Tenant
from ._tool import tool

__version__ = VERSION

_process.watch()

__all__ = [
    "Answer",
    "ApprovalRequired",
    "Attempt",
    "Call",
    "Context",
    "Denied",
    "Error",
    "Event",
    "Explanation",
    "Grant",
    "GrantTerms",
    "Invalid",
    "Kernel",
    "Label",
    "Need",
    "NoSession",
    "Permission",
    "Policy",
    "Refuse",
    "Request",
    "Result",
    "Rule",
    "Sandbox",
    "Session",
    "ShellOutput",
    "Tenant",
    "ToolFailed",
    "ToolInfo",
    "Unavailable",
    "ashell",
    "at_most",
    "current_call",
    "current_session",
    "shell",
    "tool",
]
