"""The decorator that guards a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from . import _native
from ._blocks import current_session, in_callers_session
from ._definition import ATTRIBUTE, Definition
from ._driver import Body, Driver
from ._errors import Invalid
from ._rules import Need, written
from ._session import Session

_Function = TypeVar("_Function", bound=Callable[..., Any])


def tool(
    name: str,
    needs: Need | Iterable[Need] = (),
    *,
    description: str | None = None,
    read_only: bool = False,
    schema: Mapping[str, object] | None = None,
    ignore: str | Iterable[str] = (),
) -> Callable[[_Function], _Function]:
    """Guards a function, sync or async, and keeps its signature.

    Each call is decided for the current session and recorded before the function runs. Put this
    decorator below a framework's own, directly on the function.

    Args:
        name: What rules and the record call it, such as `shop.refund`.
        needs: What a call needs grants for. Without any, `a.b` needs `call` on `a:/tools/b`.
        description: What a model is told of it. The default is the docstring.
        read_only: Whether it changes nothing.
        schema: The JSON Schema of its arguments. The default comes from the annotations.
        ignore: Parameters that no model supplies, such as a framework's context. The kernel does not
            see them.

    Raises:
        Invalid: A need names no parameter, or a parameter's type is one that JSON cannot hold.
    """
    if not isinstance(name, str):
        raise Invalid('give the tool a name, as in `@tool("shop.refund")`')

    def guard(function: _Function) -> _Function:
        if not (inspect.isroutine(function) or isinstance(function, functools.partial)):
            raise Invalid(f"the tool {name} is no function; put `@tool` below any other decorator")
        definition = Definition(
            name, function, [ignore] if isinstance(ignore, str) else list(ignore)
        )
        native = definition.native = _native.Tool(
            {
                "name": name,
                "description": inspect.getdoc(function) or ""
                if description is None
                else description,
                "needs": written(needs, Need),
                "read_only": read_only,
                "schema": definition.schema() if schema is None else schema,
            }
        )

        def begin(session: Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Driver:
            values = definition.bind(args, kwargs)
            operation = session._native.invoke(native, definition.decided(values))
            return Driver(operation, session._ports, Body(name, function, values, session))

        def guarded(*args: Any, **kwargs: Any) -> Any:
            return begin(current_session(), args, kwargs).run()

        async def aguarded(*args: Any, **kwargs: Any) -> Any:
            return await begin(current_session(), args, kwargs).arun()

        wrapper = functools.wraps(function)(
            in_callers_session(aguarded) if definition.is_async else guarded
        )
        setattr(wrapper, ATTRIBUTE, definition)
        return cast(_Function, wrapper)

    return guard
