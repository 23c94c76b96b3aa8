"""What is known of a guarded function, and how a call of it becomes the arguments that are decided."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._annotations import Schema, annotation_of, revive, schema_of
from ._errors import Invalid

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
        self._receiver = [name for name in self._positional[:1] if name in ("self", "cls")]
        self.ignored = frozenset([*ignore, *self._receiver])
        self._decided = [it for it in named if it.name not in self.ignored]
        self._types = {it.name: annotation_of(it, function) for it in self._decided}

    def _check(self, parameters: list[inspect.Parameter], ignore: Iterable[str]) -> None:
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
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
                    raise self.mistake(f"{name!r} is no plain data: {error}") from None
        return values

    def from_model(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A model's arguments as the function takes them, with the defaults."""
        if supplied := self.ignored.intersection(arguments):
            raise ValueError(f"it takes no argument {min(supplied)!r}")
        values = {it.name: it.default for it in self._decided if it.default is not it.empty}
        for name, value in arguments.items():
            values[name] = revive(self._types.get(name, Any), value)
        return self._with_copies(values)

    def decided(self, values: dict[str, Any]) -> dict[str, Any]:
        """Those of a call's arguments that the kernel sees."""
        if not self.ignored:
            return values
        return {name: value for name, value in values.items() if name not in self.ignored}

    def function_of(self, guarded: object) -> Callable[..., Any]:
        """The function behind `guarded`, bound to the same object if that is a method."""
        if self._receiver and inspect.ismethod(guarded):
            bound: Callable[..., Any] = self.function.__get__(guarded.__self__)
            return bound
        return self.function


def definition_of(function: object) -> Definition | None:
    """The definition of a function that `tool` has guarded."""
    definition = getattr(function, ATTRIBUTE, None)
    return definition if isinstance(definition, Definition) else None
