"""From what the user named to a batch: files, folders, standard input, or parsed documents."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from kistore.formats import registry
from kistore.formats.batch import Batch, Origin
from kistore.formats.context import Reading
from kistore.formats.documents import Document, documents
from kistore.formats.folders import DOCUMENT_SUFFIXES, TABLE_SUFFIXES, inputs_in
from kistore.formats.inputs import Input, open_input
from kistore.formats.node import Node
from kistore.formats.readers import manifests

_OPENS_AS_JSON = re.compile(r"\s*(\[\s*)*\{")


def read_all(given: Iterable[Any], reading: Reading) -> Batch:
    if reading.options.format:
        registry.reader(reading.options.format)  # Refuses an unknown one before any file is read.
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
    name = reading.options.format or _folder_format(folder)
    if name and name in registry.FOLDERS:
        registry.reader(name).read_folder(folder, reading)
        return
    for number, source in enumerate(inputs_in(folder, reading.batch)):
        reading.progress("Reading files", number, None)
        _read(source, reading)


def _read(source: Input, reading: Reading) -> None:
    if source.is_pack:
        from kistore.formats.pack import read_pack

        read_pack(source, reading.batch)
    elif (name := reading.options.format or _page_format(source) or _table_format(source)) is None:
        _read_detected(source, reading)
    elif name in registry.HARNESSES:
        _read_results(name, documents(source), reading)
    else:
        registry.reader(name).read(source, reading)


def _read_detected(source: Input, reading: Reading) -> None:
    """The first document tells the format. Where the reader allows, it is not parsed again."""
    found = documents(source)
    if (first := next(found, None)) is None:
        raise source.refuse("holds no document")
    name = _document_format(first[0])
    if name in registry.HARNESSES:
        _read_results(name, chain([first], found), reading)
    elif name == "manifests" and not manifests.has_lines(source):
        manifests.read_documents(chain([first], found), reading)
    else:
        del found, first  # They may be large, and the reader starts over.
        registry.reader(name).read(source, reading)


def _read_results(name: str, found: Iterable[Document], reading: Reading) -> None:
    reader = registry.reader(name)
    for document, origin in found:
        reader.read_document(Node(document, origin), reading)


def _folder_format(folder: Path) -> str | None:
    for name, marks in registry.FOLDERS.items():
        if all(os.path.isdir(folder / mark) for mark in marks):
            return name
    return None


def _document_format(document: Any) -> str:
    # The manifest reader is also the one to say what a document that nothing recognises lacks.
    return next(
        (n for n in registry.DOCUMENTS if registry.reader(n).matches(document)), "manifests"
    )


def _page_format(source: Input) -> str | None:
    is_data = source.suffix in (".jsonl", ".ndjson", ".yaml", ".yml", *TABLE_SUFFIXES)
    is_all_json = _OPENS_AS_JSON.match(source.head) and source.head.rstrip()[-1:] in "}]"
    if is_data or is_all_json:
        return None
    return "page" if registry.reader("page").matches(source) else None


def _table_format(source: Input) -> str | None:
    if source.suffix in DOCUMENT_SUFFIXES or source.head.lstrip()[:1] in "{[":
        return None
    name = next((n for n in registry.TABLES if registry.reader(n).matches(source)), None)
    # The plain reader is the one to say what a table that nothing recognises lacks.
    return name or ("csv" if source.suffix in TABLE_SUFFIXES else None)
