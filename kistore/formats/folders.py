"""The files in a folder that `add` reads."""

import os
from collections.abc import Iterator
from pathlib import Path

from kistore.errors import InputError
from kistore.formats.batch import Batch
from kistore.formats.inputs import Input, unreadable

DOCUMENT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
TABLE_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES, ".kipack")


def inputs_in(folder: Path, batch: Batch) -> Iterator[Input]:
    """In order of name. Any other file is reported as skipped, unless it is hidden."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    found = False
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in folders:
            if Path(parent, name).is_symlink():
                batch.skip(Path(parent, name), "a link to a folder; name it to have it read")
        for name in sorted(name for name in files if not name.startswith(".")):
            path = Path(parent, name)
            source = Input(str(path), path)
            if source.suffix in _SUFFIXES and path.is_file():
                found = True
                yield source
            else:
                batch.skip(path, "not a kind of file that add reads")
    if not found:
        raise InputError(f"{folder}: holds no {', '.join(_SUFFIXES)} file")
