"""Finding and checking the folder of an export, on this machine or wherever Spark can read."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import orjson
from pydantic import ValidationError
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from kistore.errors import FileError
from kistore.query.dataset import DESCRIPTION, LAYOUT, TABLES, Description

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://")
_WILDCARD = re.compile(r"[][{}*?\\]")
_REMEDY = "write it with `kistore export --format dataset -o FOLDER`"


class Export(NamedTuple):
    """`address` is as Spark reads it."""

    name: str
    address: str
    description: Description

    def files_of(self, table: str) -> list[str]:
        """Only those that it lists: a stray file must not count, nor a lost one go unnoticed."""
        listed = self.description.files
        return [f"{self.address}/{file}" for file in listed if file.startswith(f"{table}/")]


def export_at(session: SparkSession, folder: str | os.PathLike[str]) -> Export:
    name = os.fspath(folder)
    local = None if _ADDRESS.match(name) else Path(name).resolve()
    address = _WILDCARD.sub(r"\\\g<0>", f"file://{local}" if local else name.rstrip("/"))
    if "\\" in address and ":" in address.partition("://")[2].partition("/")[2]:
        raise FileError(name, "Spark cannot read a path with both a colon and one of []{}*?\\")
    try:
        if local:
            text = (local / DESCRIPTION).read_text(encoding="utf-8", errors="replace")
        else:
            found = session.read.text(f"{address}/{DESCRIPTION}", wholetext=True).collect()
            text = "".join(row.value for row in found)
    except (FileNotFoundError, NotADirectoryError, AnalysisException):
        raise FileError(name, f"it has no {DESCRIPTION}, so it is no export: {_REMEDY}") from None
    except OSError as error:
        raise FileError(name, error.strerror or str(error)) from None
    export = Export(name, address, _description(name, text))
    if not all(map(export.files_of, TABLES)):
        raise FileError(name, f"its {DESCRIPTION} is damaged: {_REMEDY}")
    for file, size in export.description.files.items():
        if local and not ((local / file).is_file() and (local / file).stat().st_size == size):
            raise FileError(name, f"{file} is missing or has changed: {_REMEDY}")
    return export


def _description(name: str, text: str) -> Description:
    try:
        if (layout := orjson.loads(text)["layout"]) == LAYOUT:
            return Description.model_validate_json(text)
    except (orjson.JSONDecodeError, KeyError, TypeError, ValidationError):
        raise FileError(name, f"its {DESCRIPTION} is damaged: {_REMEDY}") from None
    raise FileError(name, f"its layout is {layout!r}, and this kistore reads {LAYOUT}: {_REMEDY}")
