"""From what the user named to a batch: files, folders, standard input, or parsed documents."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from kistore.errors import InputError
from kistore.formats import registry
from kistore.formats.batch import Batch, Origin
from kistore.formats.documents import Document, documents
from kistore.formats.folders import DOCUMENT_SUFFIXES, TABLE_SUFFIXES, inputs_in
from kistore.formats.importer import NAMED, Importer
from kistore.formats.inputs import Input, open_input
from kistore.formats.lookalikes import lookalike
from kistore.formats.node import Node
from kistore.formats.options import Options
from kistore.formats.readers import manifests
from kistore.formats.registry import FORMATS

_FILES_A_SHARE, _DEEPEST_MARKER = 16, 5
_OPENS_AS_JSON = re.compile(r"\s*(\[\s*)*\{")


def read_all(given: Iterable[Any], importer: Importer) -> Batch:
    if importer.options.format:
        registry.reader(importer.options.format)  # Refuses an unknown one before any file is read.
    given = list(given)
    importer.known[NAMED] = [Path(item) for item in given if isinstance(item, str | os.PathLike)]
    for number, item in enumerate(given, 1):
        if isinstance(item, Mapping):
            manifests.read_document(dict(item), Origin(f"argument {number}"), importer.batch)
        elif isinstance(item, Input):
            _read(item, importer)
        elif os.path.isdir(item):
            _read_folder(Path(item), importer)
        else:
            _read(open_input(os.fspath(item)), importer)
    importer.finish()
    return importer.batch


def _read_folder(folder: Path, importer: Importer) -> None:
    name = importer.options.format or _folder_format(folder)
    if name and (FORMATS[name].subfolders or FORMATS[name].shape == "folder"):
        registry.reader(name).read_folder(folder, importer)
        return
    importer.share_out(list(inputs_in(folder, importer.batch)), _read, _FILES_A_SHARE)


def _read(source: Input, importer: Importer) -> None:
    if source.is_pack:
        from kistore.formats.pack import read_pack

        read_pack(source, importer.batch)
    elif (
        name := importer.options.format
        or _text_format(source)
        or _table_format(source, importer.options)
    ) is None:
        _read_detected(source, importer)
    elif FORMATS[name].shape == "folder":
        raise source.refuse(f"--format {name} reads a whole folder: name that")
    elif FORMATS[name].shape == "harness":
        _read_results(name, documents(source), importer)
    else:
        registry.reader(name).read(source, importer)


def _read_detected(source: Input, importer: Importer) -> None:
    """The first document tells the format. Where the reader allows, it is not parsed again."""
    try:
        first = next(found := documents(source), None)
    except InputError as error:
        raise lookalike(source, is_unparsed=True) or error from None
    if first is None:
        raise source.refuse("holds no document")
    name = _document_format(first[0])
    is_foreign = not isinstance(first[0], dict | list) or not manifests.matches(first[0])
    if (
        name == "manifests"
        and is_foreign
        and (refusal := lookalike(source, is_unparsed=isinstance(first[0], str)))
    ):
        raise refusal
    if FORMATS[name].shape == "harness":
        _read_results(name, chain([first], found), importer)
    elif name == "manifests" and not manifests.has_lines(source):
        manifests.read_documents(chain([first], found), importer)
    else:
        del found, first  # They may be large, and the reader starts over.
        registry.reader(name).read(source, importer)


def _read_results(name: str, found: Iterable[Document], importer: Importer) -> None:
    reader = registry.reader(name)
    for document, origin in found:
        reader.read_document(Node(document, origin), importer)


def _folder_format(folder: Path) -> str | None:
    for name, known in FORMATS.items():
        if known.subfolders and all(os.path.isdir(folder / each) for each in known.subfolders):
            return name
        patterns = ("*/" * depth + known.marker for depth in range(_DEEPEST_MARKER + 1))
        if known.marker and any(any(folder.glob(pattern)) for pattern in patterns):
            return name
    return None


def _document_format(document: Any) -> str:
    if isinstance(document, dict) and not {"apiVersion", "run"}.isdisjoint(document):
        return "manifests"  # The usual case, for which no other reader is loaded.
    # The manifest reader is also the one to say what a document that nothing recognises lacks.
    return registry.first_match(document, "document", "harness", "either") or "manifests"


def _text_format(source: Input) -> str | None:
    is_all_json = _OPENS_AS_JSON.match(source.head) and source.head.rstrip()[-1:] in "}]"
    if source.suffix in (".jsonl", ".ndjson", ".yaml", ".yml") or is_all_json:
        return None
    name = registry.first_match(source, "text", "either")
    return None if name == "page" and source.suffix in TABLE_SUFFIXES else name


def _table_format(source: Input, options: Options) -> str | None:
    if source.suffix in DOCUMENT_SUFFIXES or source.head.lstrip()[:1] in "{[":
        return None
    from kistore.formats.tables.header import looks_like_a_table

    name = registry.first_match(source, "table")
    if name == "triton" and (options.value or options.ignore):
        return "csv"
    if name or source.suffix in TABLE_SUFFIXES:
        return name or "csv"
    # With no name to go by, it is a table of the user's own if it looks like nothing else.
    return "csv" if looks_like_a_table(source) else None
