"""What the caller of `add` says of files that do not say it themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, tzinfo
from pathlib import PurePath
from typing import Any

from kistore.arguments import checked
from kistore.errors import UsageError, suggestion
from kistore.manifests.units import Direction


@dataclass(frozen=True)
class Options:
    """A fact that a file states wins over any of these."""

    format: str | None = None
    by: Sequence[str] = ()
    name: str | None = None
    parameters: Sequence[str] = ()
    value: Sequence[str] = ()
    ignore: Sequence[str] = ()
    unit: str | None = None
    direction: Direction | None = None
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
    precision: str | None = None
    model: str | None = None
    gpus: int | None = None
    dataset: str | None = None

    def __getattribute__(self, name: str) -> Any:
        """An option is read only where a file lacks the fact, so this tells which had effect."""
        known = object.__getattribute__(self, "__dict__")
        if name in known:
            known.setdefault(_HEEDED, set()).add(name)
        return object.__getattribute__(self, name)


_HEEDED = "heeded options"


def heeded(options: Options) -> set[str]:
    found: set[str] = vars(options).setdefault(_HEEDED, set())
    return found


def given_in(options: Options) -> dict[str, Any]:
    """Those that are set. Asking so does not count as heeding them."""
    return {n: v for n, v in vars(options).items() if n != _HEEDED and v not in (None, (), [], {})}


def as_flags(given: Mapping[str, Any]) -> list[str]:
    """As the command line takes them."""
    words = []
    for name, value in given.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(
                f"--{flag}" if value else "--incorrect" if name == "correct" else f"--no-{flag}"
            )
        elif isinstance(value, Mapping):
            words += [word for key in value for word in (f"--{flag}", f"{key}={value[key]}")]
        elif name == "by":
            words += [word for item in value for word in ("--by", item)]
        else:
            words += [
                f"--{flag}",
                ",".join(value) if isinstance(value, list | tuple) else str(value),
            ]
    return words


def options_from(given: Mapping[str, Any]) -> Options:
    types = {option.name: option.type for option in fields(Options)}
    values = {}
    for name, value in given.items():
        if name not in types:
            raise UsageError(f'unknown option "{name}"{suggestion(name, types)}')
        if isinstance(value, date | tzinfo | PurePath):
            value = str(value)
        # A blank is as from a shell variable that is not set.
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        is_one_of_many = name in ("by", "parameters", "value", "ignore") and isinstance(value, str)
        values[name] = checked(name, [value] if is_one_of_many else value, types[name])
    return Options(**values)
