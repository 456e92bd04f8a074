"""Results as JSON."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import orjson

_PLAIN = frozenset({str, int, float, bool, type(None)})


def to_json(value: Any) -> Any:
    """Plain JSON data. Field names become camelCase; the keys of a dict are data, and stay."""
    if value.__class__ in _PLAIN:
        return value
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if names := _names(value.__class__):
        return {key: to_json(getattr(value, name)) for name, key in names}
    return value


def json_bytes(value: Any) -> bytes:
    """`to_json`, written out. Only results pass through Python for speed."""
    return orjson.dumps(value, default=_outermost, option=orjson.OPT_PASSTHROUGH_DATACLASS)


def _outermost(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return {key: getattr(value, name) for name, key in _names(value.__class__)}


@cache
def _names(kind: Any) -> list[tuple[str, str]]:
    return [(f.name, camel(f.name)) for f in fields(kind)] if is_dataclass(kind) else []


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
