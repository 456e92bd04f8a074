"""Refusing an argument of the wrong type, before it can give a wrong answer."""

import re
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from inspect import isfunction, signature
from typing import Any, ParamSpec, TypeVar

from kistore.errors import UsageError

P = ParamSpec("P")
R = TypeVar("R")


def checked(name: str, value: Any, expected: Any) -> Any:
    """`value` as an `expected`. A 0 or NumPy's False is False, but "no" is not, nor is 2.0 a 2."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    adapter = TypeAdapter(expected, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        return adapter.validate_python(value, strict=isinstance(value, str | bytes | float))
    except ValidationError as error:
        cause = re.sub(r"^\w+ should", "must", error.errors()[0]["msg"])
        raise UsageError(f"{name}: {cause} (found {value!r:.80})") from None


def percentage(flag: str, given: float | str) -> float:
    """As a fraction."""
    try:
        percent = float(str(given).strip().removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent < float("inf"):
        raise UsageError(f'{flag} takes a percentage such as 5 or 5%, not "{given}"')
    return percent / 100


def checking_arguments(cls: type[R]) -> type[R]:
    """For each public method. Its module has `from __future__ import annotations`."""
    for name, member in list(vars(cls).items()):
        if isinstance(member, staticmethod | classmethod) and not name.startswith("_"):
            setattr(cls, name, type(member)(_checking(member.__func__)))
        elif isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, _checking(member))
    return cls


def _checking(method: Callable[P, R]) -> Callable[P, R]:
    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        bound = signature(method).bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            hint = method.__annotations__.get(name, "Any")
            # The rest are checked where they are used, and may be read only once.
            if hint.startswith(("Any", "Iterable", "Mapping")):
                continue
            is_starred = bound.signature.parameters[name].kind.name == "VAR_POSITIONAL"
            for item in value if is_starred else [value]:
                if not _is_plainly(item, hint):
                    valid = checked(name, item, eval(hint, method.__globals__, _public_names()))
                    if type(valid) in (bool, int, float):
                        bound.arguments[name] = valid
        return method(*bound.args, **bound.kwargs)

    return call


def _is_plainly(value: Any, hint: str) -> bool:
    """True of all that the command line passes: loading pydantic would double a query's time."""
    if isinstance(value, list | tuple):
        return "Sequence" in hint and all(_is_plainly(item, hint) for item in value)
    if callable(value):
        return hint.startswith(("Callable", "Progress"))
    words = re.findall(r"\w+", hint.replace("PathLike", "str").replace("Addable", "str"))
    names = ["None"] if value is None else [kind.__name__ for kind in type(value).__mro__]
    return not set(names).isdisjoint(words)


def _public_names() -> dict[str, Any]:
    """The result types, which a module may name without loading."""
    return vars(import_module("kistore._api"))
