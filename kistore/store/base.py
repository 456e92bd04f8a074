"""What every part of `Store` stands on: its repository, and access to it for one call."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from kistore.actions.access import Access
from kistore.errors import StoreError, UsageError
from kistore.progress import Progress, no_progress
from kistore.query.judge import Judge
from kistore.storage.git import open_repository
from kistore.storage.objects import Objects

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Addable = PathLike | Mapping[str, Any]


def python_warning(message: str) -> None:
    warnings.warn(message, stacklevel=2)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise StoreError(f"{where}{error.strerror or error}") from error
    except MemoryError:
        raise StoreError("there is not enough memory for this: take less at a time") from None


def flat(inputs: Sequence[Any]) -> list[Any]:
    return [one for item in inputs for one in (item if isinstance(item, list | tuple) else [item])]


def refuse_negative(**numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < 0:
            raise UsageError(f"the {name} cannot be negative")


class Base:
    def __init__(
        self,
        path: PathLike | None = None,
        *,
        warn: Callable[[str], None] = python_warning,
        progress: Progress = no_progress,
    ) -> None:
        named = path if path is not None else os.environ.get("KISTORE_DIR") or None
        with disk_errors():
            self._repo = open_repository(None if named is None else Path(named))
        self._warn, self._progress = warn, progress

    @property
    def path(self) -> Path:
        """The work tree's root, or a bare repository's folder."""
        return self._repo.directory

    @contextmanager
    def _access(self) -> Iterator[Access]:
        with disk_errors(), Objects(self._repo.refreshed()) as objects:
            access = Access(objects, self._warn, self._progress)
            access.tidy()
            yield access

    def _ask(self, question: Callable[[Judge], T], at: str | None, *, searches: bool = False) -> T:
        with self._access() as access:
            return access.ask(question, at, searches=searches)
