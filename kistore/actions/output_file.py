"""Writing a file for the user, so that a failure leaves what was there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from kistore.atomic import atomic_write
from kistore.errors import ReaderGone


def is_stream(path: Path) -> bool:
    """Standard output, a pipe or a device: a rename would destroy it, and no write is undone."""
    return str(path) == "-" or (path.exists() and not path.is_file())


@contextmanager
def _stream(path: Path) -> Iterator[IO[bytes]]:
    try:
        with nullcontext(sys.stdout.buffer) if str(path) == "-" else path.open("wb") as file:
            yield file
            file.flush()
    except BrokenPipeError:
        raise ReaderGone(f"{path}: its reader has closed it") from None


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """- is standard output."""
    if is_stream(path):
        with _stream(path) as file:
            yield file
        return
    try:
        with atomic_write(path) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
