"""The tools' arguments: their schemas, and mistakes in the words of whoever calls a tool."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from kistore.errors import UsageError, suggestion
from kistore.manifests.canonical import Json
from kistore.manifests.schema_error import quoted
from kistore.web.agents.paging import written
from kistore.web.api import PARAMETERS


class _Type:
    def __init__(self, words: str, hint: Any) -> None:
        self.words, self.adapter = words, TypeAdapter(hint)


_TEXT = _Type("a string", str)
_TEXTS = _Type("a list of strings", list[str])
_COUNT = _Type("a whole number from 0 to 10^9", Annotated[int, Field(ge=0, le=10**9)])
_LIMIT = _Type("a whole number from 1 to 10^9", Annotated[int, Field(ge=1, le=10**9)])
_PERCENT = _Type("a percentage, such as 5", float | str)
_SERIES = _Type('"series"', Literal["series"])
_DOCUMENT = _Type("an object, a list of objects, or JSON or YAML text", Json | list[Json] | str)

_AS_IN_THE_API = ("ref", "name", "hardware", "objective", "old", "new", "project", "branch")
_ARGUMENTS = {name: (_TEXT, PARAMETERS[name]) for name in _AS_IN_THE_API} | {
    "query": (_TEXT, "Words and filters. Put a value with spaces in double quotes."),
    "refs": (_TEXTS, "The runs' digests, or their prefixes."),
    "by": (_SERIES, "One row for each kernel, at the median of its current runs."),
    "metrics": (_TEXTS, "Further measurements, such as memory."),
    "constraints": (_TEXTS, "Bounds, such as ttft_ms<=450."),
    "threshold": (_PERCENT, PARAMETERS["threshold"]),
    "checkout": (_TEXT, "The folder of the code's repository, for its branches and commit order."),
    "format": (_TEXT, "text (the default), bibtex, csl or markdown."),
    "manifest": (_DOCUMENT, "An object, or its JSON or YAML text. Never a path."),
    "at": (_TEXT, "Read the store as of this commit of its own."),
    "limit": (_LIMIT, "How many to list, up to 200. By default, those that fit a short page."),
    "offset": (_COUNT, PARAMETERS["offset"]),
    "part": (_TEXT, "Page through just this list, as named in an answer's `cut`."),
}
# What is in double quotes is the caller's own text.
_COMMAND_LINE = re.compile(r'"[^"\n]*"|(?<![\w-])--([a-z]+)\b|`kistore ([a-z]+)`')


def schema_of(names: Iterable[str], required: Iterable[str]) -> Json:
    return {
        "type": "object",
        "properties": {
            name: _ARGUMENTS[name][0].adapter.json_schema() | {"description": _ARGUMENTS[name][1]}
            for name in names
        },
        "required": list(required),
        "additionalProperties": False,
    }


def checked_arguments(tool: str, schema: Json, given: Mapping[str, Any]) -> Json:
    """A null is as good as no argument."""
    known = schema["properties"]
    for name in given:
        if name not in known:
            raise UsageError(
                f"{tool} has no argument {quoted(name)}{suggestion(name, known) or '.'} "
                f"It takes {', '.join(known)}."
            )
    valid = {name: _checked(name, value) for name, value in given.items() if value is not None}
    for name in schema["required"]:
        if name not in valid:
            raise UsageError(f"{tool} needs the argument `{name}`. {_ARGUMENTS[name][1]}")
    return valid


def _checked(name: str, value: Any) -> Any:
    expected = _ARGUMENTS[name][0]
    if expected is _TEXTS and isinstance(value, str):
        value = [value]
    try:
        expected.adapter.validate_python(value, strict=True)
    except ValidationError:
        raise UsageError(
            f"`{name}` must be {expected.words} (found {written(value):.80})"
        ) from None
    if expected in (_TEXT, _TEXTS) and "\0" in "".join(value):
        raise UsageError(f"`{name}` must not hold a NUL character")
    return value


def reworded(message: str, tools: Collection[str]) -> str:
    """With arguments in place of flags, and tools in place of commands."""

    def word(found: re.Match[str]) -> str:
        flag, command = found.groups()
        if flag:
            return next(
                (f"`{name}`" for name in (flag, f"{flag}s") if name in _ARGUMENTS), found[0]
            )
        return f"the tool `{command}`" if command in tools else found[0]

    return _COMMAND_LINE.sub(word, message)
