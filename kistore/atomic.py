"""Replacing a file whole, on disk, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: Path, mode: int | None = None) -> Iterator[IO[bytes]]:
    from boltons.fileutils import atomic_save

    # A name of its own, so that neither a rival nor a killed writer is in the way.
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with atomic_save(path, part_file=draft.name, file_perms=mode) as file:
            yield file
    finally:
        draft.unlink(missing_ok=True)  # The library leaves it if the disk is full.
