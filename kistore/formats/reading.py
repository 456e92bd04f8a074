"""From what the user named to a batch: files, folders, standard input, or parsed documents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from kistore.errors import InputError
from kistore.formats import registry
from kistore.formats.batch import Batch, Origin
from kistore.formats.context import Reading
from kistore.formats.documents import documents
from kistore.formats.inputs import Input, open_input
from kistore.formats.readers import manifests

_DOCUMENTS = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_TABLES = (".csv", ".tsv")
_READ_IN_FOLDERS = (*_DOCUMENTS, *_TABLES, ".kipack")


def read_all(given: Iterable[Any], reading: Reading) -> Batch:
    if reading.options.format:
        registry.reader(reading.options.format)
    for number, item in enumerate(given, 1):
        if isinstance(item, Mapping):
            manifests.read_document(dict(item), Origin(f"argument {number}"), reading.batch)
        elif os.path.isdir(item):
            _read_folder(Path(item), reading)
        else:
            _read(open_input(os.fspath(item)), reading)
    reading.finish()
    return reading.batch


def _read_folder(folder: Path, reading: Reading) -> None:
    named = reading.options.format
    for name in registry.FOLDERS:
        if name == named or (named is None and registry.reader(name).matches_folder(folder)):
            registry.reader(name).read_folder(folder, reading)
            return
    for number, source in enumerate(inputs_in(folder, reading.batch)):
        reading.progress("Reading files", number, None)
        _read(source, reading)


def _read(source: Input, reading: Reading) -> None:
    if source.is_pack:
        from kistore.formats.pack import read_pack

        read_pack(source, reading.batch)
    elif name := reading.options.format or _table_format(source):
        registry.reader(name).read(source, reading)
    else:
        found = documents(source)
        if (first := next(found, None)) is None:
            raise source.refuse("holds no document")
        if name := _document_format(first[0]) or (
            "manifests" if manifests.has_lines(source) else None
        ):
            del found, first
            registry.reader(name).read(source, reading)
        else:
            manifests.read_documents(chain([first], found), reading)


def _document_format(document: Any) -> str | None:
    if manifests.matches(document):
        return None
    return next((n for n in registry.DOCUMENTS if registry.reader(n).matches(document)), None)


def _table_format(source: Input) -> str | None:
    if source.suffix in _DOCUMENTS or source.head.lstrip()[:1] in "{[":
        return None
    name = next((n for n in registry.TABLES if registry.reader(n).matches(source)), None)
    # The plain reader is the one to say what a table that nothing recognises lacks.
    return name or ("csv" if source.suffix in _TABLES else None)


def inputs_in(folder: Path, batch: Batch) -> Iterator[Input]:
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
