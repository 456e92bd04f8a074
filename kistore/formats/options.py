"""What the caller of `add` says of files that do not say it themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, tzinfo
from pathlib import PurePath
from typing import Any

from kistore.errors import UsageError, suggestion


@dataclass(frozen=True)
class Options:
    """A fact that a file states wins over any of these."""

    format: str | None = None
    by: Sequence[str] = ()
    name: str | None = None
    parameters: Sequence[str] = ()
    unit: str | None = None
    hardware: str | None = None
    observed_at: str | None = None
    timezone: str | None = None
    implementation: str | None = None
    baseline: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    project: str | None = None
    repository: str | None = None
    source_commit: str | None = None
    branch: str | None = None
    checkout: str | None = None
    timer: str | None = None
    warmup: int | None = None
    cache_flush: bool | None = None
    cuda_graphs: bool | None = None
    check: str | None = None
    correct: bool | None = None
    max_error: float | None = None


def options_from(given: Mapping[str, Any]) -> Options:
    known = [option.name for option in fields(Options)]
    for name in given:
        if name not in known:
            raise UsageError(f'unknown option "{name}"{suggestion(name, known)}')
    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        if name in ("by", "parameters") and isinstance(value, str):
            values[name] = [value]
        elif isinstance(value, str) and not value.strip():
            values[name] = None  # As from a shell variable that is not set.
        elif isinstance(value, date | tzinfo | PurePath):
            values[name] = str(value)
    return Options(**values)
