"""Writing a file or a folder for the user, so that a failure leaves what was there."""

import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO

from kistore.atomic import atomic_write
from kistore.errors import ReaderGone, UsageError

# Of the strangers in a folder, for a file to name.
_LOOKED_AT = 100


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


@contextmanager
def replacing_folder(path: Path, ours: Callable[[Path], Collection[Path]]) -> Iterator[Path]:
    """An empty folder to fill, which takes the place of `path` once it is whole.

    `ours` gives the files of a folder that were written so before. One with others is refused.
    """
    target = Path(os.path.realpath(path))
    if str(path) == "-" or (target.exists() and not target.is_dir()):
        raise UsageError(f"this format is written to a folder, and {path} is not one")
    if target == Path.cwd():
        raise UsageError(f"{path} is the current folder: name a new one for the export")
    _refuse_others(path, ours)
    hidden = f".{target.name}.{os.urandom(4).hex()}"
    draft, old = target.with_name(f"{hidden}.new"), target.with_name(f"{hidden}.old")
    try:
        draft.mkdir(parents=True)
        yield draft
        _refuse_others(path, ours)  # Filling it may have taken minutes.
        if target.exists():
            shutil.copymode(target, draft)
            target.rename(old)
        draft.rename(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        for spare in (draft, old):
            shutil.rmtree(spare, ignore_errors=True)


def _refuse_others(folder: Path, ours: Callable[[Path], Collection[Path]]) -> None:
    files = ours(folder)
    known = {*files, *(parent for file in files for parent in file.parents)}
    others = (f for f in folder.rglob("*") if f not in known or f.is_symlink())
    if other := min(islice(others, _LOOKED_AT), key=Path.is_dir, default=None):
        raise UsageError(
            f"{other} is not as an export wrote it, so {folder} is left alone: "
            "name a new or empty folder"
        )
