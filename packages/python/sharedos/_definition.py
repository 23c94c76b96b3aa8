"""What is known of a guarded function, and how a call of it becomes the arguments that are decided."""

from __future__ import annotations

import copy
import inspect
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._annotations import Schema, annotation_of, revive, schema_of
from ._errors import UNFIT, Invalid

ATTRIBUTE = "__sharedos_tool__"

_IMMUTABLE = frozenset({str, int, float, bool, type(None)})


class Definition:
    """A function as a tool."""

    native: _native.Tool | None = None
    """It is absent for a tool that the kernel carries out itself."""

    def __init__(self, name: str, function: Callable[..., Any], ignore: Iterable[str] = ()) -> None:
        self.name = name
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.signature = inspect.signature(function)
        parameters = list(self.signature.parameters.values())
        self._check(parameters, ignore)

        self._rest = next((it.name for it in parameters if it.kind is it.VAR_KEYWORD), None)
        named = [it for it in parameters if it.name != self._rest]
        self._names = frozenset(it.name for it in named)
        self._positional = [it.name for it in named if it.kind is it.POSITIONAL_OR_KEYWORD]
        scopes = getattr(function, "__qualname__", "").split(".")[:-1]
        is_method = inspect.isfunction(function) and scopes[-1:] not in ([], ["<locals>"])
        self._receiver = [it for it in self._positional[:1] if is_method and it in ("self", "cls")]
        self.ignored = frozenset([*ignore, *self._receiver])
        self._decided = [it for it in named if it.name not in self.ignored]
        self._types = {it.name: annotation_of(it, function) for it in self._decided}

    def _check(self, parameters: list[inspect.Parameter], ignore: Iterable[str]) -> None:
        innermost = inspect.unwrap(self.function)
        if inspect.isgeneratorfunction(innermost) or inspect.isasyncgenfunction(innermost):
            raise self.mistake("a generator would run after its call had ended; return a list")
        for parameter in parameters:
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise self.mistake(f"{parameter.name!r} cannot be passed by name; make it so")
        for name in ignore:
            if name not in self.signature.parameters:
                raise self.mistake(f"`ignore` names {name!r}, which is no parameter of it")

    def mistake(self, problem: str) -> Invalid:
        return Invalid(f"the tool {self.name}: {problem}")

    def schema(self) -> Schema:
        """The JSON Schema of its arguments, from its annotations."""
        properties = {}
        definitions: Schema = {}
        for name, annotation in self._types.items():
            try:
                properties[name] = schema_of(annotation, definitions)
            except Invalid as error:
                remedy = "take text instead, or name it in `ignore` if no model supplies it"
                raise self.mistake(f"for {name!r}, {error}; {remedy}") from None
        schema: Schema = {
            "type": "object",
            "properties": properties,
            "required": [it.name for it in self._decided if it.default is it.empty],
            "additionalProperties": self._rest is not None,
        }
        return {**schema, "$defs": definitions} if definitions else schema

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Each argument by name, with the defaults. Nobody else can change those that are decided."""
        values = dict(zip(self._positional, args))  # noqa: B905
        values.update(kwargs)
        # `Signature.bind` takes longer than the decision, and most calls give every argument once.
        if len(values) != len(args) + len(kwargs) or values.keys() != self._names:
            bound = self.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            values = dict(bound.arguments)
            if self._rest is not None:
                values.update(values.pop(self._rest))
        return self._with_copies(values)

    def _with_copies(self, values: dict[str, Any]) -> dict[str, Any]:
        for name, value in values.items():
            if type(value) not in _IMMUTABLE and name not in self.ignored:
                try:
                    values[name] = copy.deepcopy(value)
                except Exception as error:
                    mistake = self.mistake(f"{name!r} is no plain data: {error}")
                    mistake.code = UNFIT if isinstance(error, RecursionError) else None
                    raise mistake from None
        return values

    def from_model(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A model's arguments as the function takes them, with the defaults."""
        values = {it.name: it.default for it in self._decided if it.default is not it.empty}
        try:
            if supplied := self.ignored.intersection(arguments):
                raise ValueError(f"it takes no argument {min(supplied)!r}")
            for name, value in arguments.items():
                values[name] = revive(self._types.get(name, Any), value)
        except Exception as cause:
            # A validator's ValueError is written for whoever sent the value.
            is_for_the_model = isinstance(cause, ValueError | TypeError)
            error = Invalid(str(cause) if is_for_the_model else "the arguments cannot be read")
            error.code = UNFIT
            raise error from cause
        return self._with_copies(values)

    def decided(self, values: dict[str, Any]) -> dict[str, Any]:
        """Those of a call's arguments that the kernel sees."""
        if not self.ignored:
            return values
        return {name: value for name, value in values.items() if name not in self.ignored}

    def for_a_model(self, guarded: object, may_await: bool) -> Callable[..., Any]:
        """The function behind `guarded`, if it can be called with a model's arguments alone."""
        if self.is_async and not may_await:
            raise self.mistake("it is async, so call it with `acall`")
        if self.function is not getattr(guarded, "__wrapped__", None):
            raise self.mistake("`call` would skip the decorator above `@tool`; move that below it")
        is_bound = bool(self._receiver) and inspect.ismethod(guarded)
        for name in self.ignored.difference(self._receiver if is_bound else ()):
            if self.signature.parameters[name].default is inspect.Parameter.empty:
                raise self.mistake(f"`call` has no value for {name!r}; give it a default")
        function: Callable[..., Any] = self.function
        if is_bound and inspect.ismethod(guarded):
            return types.MethodType(function, guarded.__self__)
        return function


def definition_of(function: object) -> Definition | None:
    """The definition of a function that `tool` has guarded."""
    definition = getattr(function, ATTRIBUTE, None)
    return definition if isinstance(definition, Definition) else None
