"""From what the user named to a batch: files, folders, standard input, or parsed documents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from kistore.errors import InputError
from kistore.formats import manifests
from kistore.formats.batch import Batch, Origin
from kistore.formats.documents import documents
from kistore.formats.inputs import Input, open_input
from kistore.progress import Progress, tracked

_READ_IN_FOLDERS = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".kipack")


def read_all(given: Iterable[Any], batch: Batch, progress: Progress) -> Batch:
    for number, item in enumerate(given, 1):
        if isinstance(item, Mapping):
            manifests.read_document(dict(item), Origin(f"argument {number}"), batch)
            continue
        name = os.fspath(item)
        for source in _folder(Path(name), batch) if os.path.isdir(name) else [open_input(name)]:
            _read(source, batch, progress)
    return batch


def _read(source: Input, batch: Batch, progress: Progress) -> None:
    if source.is_pack:
        from kistore.formats.pack import read_pack

        read_pack(source, batch)
        return
    for document, origin in tracked(documents(source), progress, "Reading"):
        manifests.read_document(document, origin, batch)


def _folder(folder: Path, batch: Batch) -> Iterator[Input]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    found = False
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in folders:
            if Path(parent, name).is_symlink():
                batch.skip(Path(parent, name), "a link to a folder; name it to have it read")
        for name in sorted(name for name in files if not name.startswith(".")):
            path = Path(parent, name)
            source = Input(str(path), path)
            if source.suffix in _READ_IN_FOLDERS and path.is_file():
                found = True
                yield source
            else:
                batch.skip(path, "not a kind of file that add reads")
    if not found:
        raise InputError(f"{folder}: holds no {', '.join(_READ_IN_FOLDERS)} file")
